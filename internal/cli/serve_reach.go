package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"caudal/internal/node"
)

// reachSettings are the flags that say where connectors and mirrors may go.
type reachSettings struct{ folders, hosts []string }

func (s *reachSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.folders, "allow-folder", nil, "`[NAMESPACE=]DIR` whose files connectors may read and write; repeatable")
	flags.StringSliceVar(&s.hosts, "allow-host", nil,
		"`[NAMESPACE=]HOST[:PORT]` that connectors and mirrors may connect to: a name, *.domain, an IP address or a range; repeatable")
}

func (s *reachSettings) apply(config *node.Config) error {
	return errors.Join(allowEach("allow-folder", s.folders, config.Reach.AllowFolder), allowEach("allow-host", s.hosts, config.Reach.AllowHost))
}

func allowEach(flag string, entries []string, allow func(namespace, what string) error) error {
	for _, entry := range entries {
		var err error
		namespace, what := "", strings.TrimSpace(entry)
		// An equals sign after a slash is part of a folder's name.
		if before, after, found := strings.Cut(what, "="); found && !strings.ContainsAny(before, `/\`) {
			namespace, err = parseNamespace(strings.TrimSpace(before))
			what = strings.TrimSpace(after)
		}
		if err == nil {
			err = allow(namespace, what)
		}
		if err != nil {
			return fmt.Errorf("bad value %q for %s: %w", entry, flag, err)
		}
	}
	return nil
}
