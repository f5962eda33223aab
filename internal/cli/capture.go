package cli

import "github.com/spf13/cobra"

func newCaptureCommands(r *remote) []*cobra.Command { return nil }
