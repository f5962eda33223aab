package cli

import "github.com/spf13/cobra"

func newBackupCommands(*remote) []*cobra.Command { return nil }
