package cli

import (
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type unitSettings struct{}

func (s *unitSettings) addFlags(flags *pflag.FlagSet) {}

func (s *unitSettings) apply(config *node.Config) error { return nil }
