package cli

import (
	"encoding/pem"
	"fmt"

	"github.com/spf13/cobra"

	"caudal/internal/certs"
	"caudal/internal/node"
)

// The container image has no other program that could print a file.
func newCACommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "ca",
		Short: "Print the certificate that clients of the node in --data-dir must trust",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, err := node.ReadInfo(g.dataDir)
			if err != nil {
				return fmt.Errorf("find the node in data folder %s: %w", g.dataDir, err)
			}
			chain, err := certs.ReadPEM(info.CAFile)
			if err != nil {
				return fmt.Errorf("read the CA file: %w", err)
			}
			// An operator's own file may hold the key too.
			var text []byte
			for block, rest := pem.Decode(chain); block != nil; block, rest = pem.Decode(rest) {
				if block.Type == "CERTIFICATE" {
					text = append(text, pem.EncodeToMemory(block)...)
				}
			}
			return g.show(cmd.OutOrStdout(), map[string]string{"pem": string(text)}, string(text))
		},
	}
}
