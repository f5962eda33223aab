package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type captureSettings struct{ destinations []string }

func (s *captureSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.destinations, "capture-destination", nil,
		"`NAME=LOCATION` that topics may be captured to: a folder, azure+https://HOST?secret-file=FILE or s3+https://HOST/BUCKET?key-id=ID&secret-file=FILE; repeatable")
}

// apply splits at semicolons, since a variable cannot be repeated.
func (s *captureSettings) apply(config *node.Config) error {
	for text := range strings.SplitSeq(strings.Join(s.destinations, ";"), ";") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if err := config.Capture.AddDestination(text); err != nil {
			return err
		}
	}
	return nil
}
