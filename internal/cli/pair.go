package cli

import "github.com/spf13/cobra"

func newPairCommands(*remote) []*cobra.Command { return nil }
