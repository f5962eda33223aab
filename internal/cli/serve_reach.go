package cli

import (
	"github.com/spf13/pflag"

	"caudal/internal/node"
)

type reachSettings struct{}

func (s *reachSettings) addFlags(*pflag.FlagSet) {}

func (s *reachSettings) apply(*node.Config) error { return nil }
