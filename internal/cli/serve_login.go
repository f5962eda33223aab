package cli

import (
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type loginSettings struct{}

func (s *loginSettings) addFlags(flags *pflag.FlagSet) {}

func (s *loginSettings) apply(config *node.Config) error { return nil }
