package cli

import "github.com/spf13/cobra"

func newConnectorCommands(*remote) []*cobra.Command { return nil }
