package cli

import "github.com/spf13/cobra"

func newAuditCommands(r *remote) []*cobra.Command { return nil }
