package cli

import (
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type tenancySettings struct{}

func (s *tenancySettings) addFlags(flags *pflag.FlagSet) {}

func (s *tenancySettings) apply(config *node.Config) error { return nil }
