package cli

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
	"github.com/tailscale/hujson"

	"caudal/internal/node"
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

// applyFile fills the flags from a YAML or JSON file, and the hubs from the emulator's part of it.
func applyFile(flags *pflag.FlagSet, path string, hubs *[]node.Hub) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	k := koanf.New("\x00") // no key is a path
	if err := k.Load(rawbytes.Provider(jsonAsYAML(data)), yaml.Parser()); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	settings, spelling := k.Raw(), make(map[*pflag.Flag]string)
	if *hubs, err = takeEmulatorHubs(settings); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		flag := findSetting(flags, key)
		if flag == nil || flag.Name == "config" {
			return fmt.Errorf("unknown setting %q in %s", key, path)
		}
		if other, seen := spelling[flag]; seen {
			return fmt.Errorf("%s sets both %q and %q, which are one setting", path, other, key)
		}
		spelling[flag] = key
		values, err := flagValues(flag, settings[key])
		if err != nil {
			return fmt.Errorf("bad value for %s in %s: %w", key, path, err)
		}
		if err := fill(flag, key+" in "+path, values...); err != nil {
			return err
		}
	}
	return nil
}

// jsonAsYAML rids JSON of what .NET's readers take and YAML misreads: comments
// and some escapes. Lines keep their numbers, and what is not JSON stays as it is.
func jsonAsYAML(data []byte) []byte {
	document, err := hujson.Parse(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return data
	}
	document.Standardize()
	for value := range document.All() {
		if text, ok := value.Value.(hujson.Literal); ok && text.Kind() == '"' {
			value.Value = hujson.String(text.String())
		}
	}
	return document.Pack()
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

// flagValues spells a value from the file as the command line would.
func flagValues(flag *pflag.Flag, value any) (values []string, err error) {
	_, repeatable := flag.Value.(pflag.SliceValue)
	switch value := value.(type) {
	case nil:
		return nil, errors.New("it is empty")
	case string:
		return []string{value}, nil
	case []any:
		for _, item := range value {
			values = append(values, fmt.Sprint(item))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			values = append(values, fmt.Sprintf("%s=%v", name, value[name]))
		}
	default:
		if flag.Value.Type() == "string" {
			// YAML has already turned a folder named 1.10 into the number 1.1.
			return nil, errors.New("it must be text; put it in quotes")
		}
		return []string{fmt.Sprint(value)}, nil
	}
	if !repeatable {
		return nil, errors.New("it takes a single value")
	}
	return values, nil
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
