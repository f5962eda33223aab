package cli

import "github.com/spf13/cobra"

func newSchemaCommands(r *remote) []*cobra.Command { return nil }
