package cli

import "github.com/spf13/cobra"

func newBenchCommands(*remote) []*cobra.Command { return nil }
