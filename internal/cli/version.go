package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"caudal/internal/node"
)

func newVersionCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			built := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{node.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return g.show(cmd.OutOrStdout(), built, fmt.Sprintf("caudal %s (%s, %s)\n", built.Version, built.Go, built.Platform))
		},
	}
}
