package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The flags are the one list of settings. Variables and the configuration
// file only supply values for flags that have none yet, so all three are
// parsed and checked by the same code.

const variablePrefix = "CAUDAL_"

// clientSettings are the flags of the other commands that have variables.
var clientSettings = []string{"json", "data-dir", "connection-string", "ca-file", "timeout", "namespace-name", "partner-connection-string"}

// foreignVariable matches a NAME=value that is not meant for the server: the
// test suites', and those that Kubernetes sets for a Service named caudal or
// caudal-something.
var foreignVariable = regexp.MustCompile(
	`^CAUDAL_(TEST_|(\w+_)?(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)|PORT=(tcp|udp|sctp)://))`)

func variableName(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyClientVariables gives the flags in clientSettings their variables' values.
// It leaves Changed alone, which tells that a flag was on the command line.
func applyClientVariables(flags *pflag.FlagSet) error {
	for _, name := range clientSettings {
		flag, value := flags.Lookup(name), os.Getenv(variableName(name))
		if flag == nil || flag.Changed || value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("bad value %q for %s: %w", value, variableName(name), err)
		}
	}
	return nil
}

// applyVariables fills the flags from the CAUDAL_* variables in environ.
func applyVariables(flags *pflag.FlagSet, environ []string) error {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		key, ours := strings.CutPrefix(name, variablePrefix)
		if !ours || foreignVariable.MatchString(entry) {
			continue
		}
		flag := findSetting(flags, key)
		switch {
		case flag == nil && slices.ContainsFunc(clientSettings, func(s string) bool { return variableName(s) == name }):
		case flag == nil:
			return fmt.Errorf("unknown setting %s in the environment", name)
		case value != "":
			if err := fill(flag, name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// findSetting ignores case and separators: data-dir, DATA_DIR and dataDir are one.
func findSetting(flags *pflag.FlagSet, key string) (found *pflag.Flag) {
	bare := strings.NewReplacer("-", "", "_", "").Replace
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" && strings.EqualFold(bare(flag.Name), bare(key)) {
			found = flag
		}
	})
	return found
}

// fill sets a flag unless a source that ranks higher has.
func fill(flag *pflag.Flag, source string, values ...string) error {
	if flag.Changed {
		return nil
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("bad value %q for %s: %w", value, source, err)
		}
	}
	flag.Changed = true
	return nil
}
