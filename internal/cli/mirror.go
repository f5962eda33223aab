package cli

import "github.com/spf13/cobra"

func newMirrorCommands(*remote) []*cobra.Command { return nil }
