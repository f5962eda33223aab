package cli

import "github.com/spf13/cobra"

func newManagementCommands(r *remote) []*cobra.Command { return nil }
