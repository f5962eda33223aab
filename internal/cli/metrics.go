package cli

import "github.com/spf13/cobra"

func newMetricsCommands(r *remote) []*cobra.Command { return nil }
