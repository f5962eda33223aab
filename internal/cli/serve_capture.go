package cli

import (
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type captureSettings struct{}

func (s *captureSettings) addFlags(flags *pflag.FlagSet) {}

func (s *captureSettings) apply(config *node.Config) error { return nil }
