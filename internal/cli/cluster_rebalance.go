package cli

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

func newClusterRebalanceCommand(r *remote) *cobra.Command {
	var body admin.Rebalancing
	var noWait bool
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out copies and leaders, and show the progress",
		Long: `Even out copies and leaders, and show the progress.

The cluster does this by itself while all nodes are up. The command hands each
partition to its preferred leader at once, and waits until nothing moves.
Partitions that were placed by hand stay where they are, unless --unpin is given.`,
		Args: takes(),
		RunE: r.operate(func(o operator, _ []string) error {
			if err := o.call(http.MethodPost, "/rebalance", body, nil); err != nil {
				return fmt.Errorf("rebalance: %w", err)
			}
			s, err := o.follow(func(s cluster.Status) (bool, error) {
				if noWait || s.Settled || s.Moving+s.Queued > 0 || s.NotPreferred == 0 {
					return noWait || s.Settled, nil
				}
				// The moves have changed who should lead.
				return false, o.call(http.MethodPost, "/rebalance", admin.Rebalancing{}, nil)
			})
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.State != cluster.NodeUp }); i >= 0 {
				warn(o.cmd, "node %d is %s, so the load may stay uneven until it returns or is replaced", s.Nodes[i].ID, s.Nodes[i].State)
			}
			return r.show(o.cmd.OutOrStdout(), s, describeStatus(s))
		}),
	}
	cmd.Flags().BoolVar(&body.Unpin, "unpin", false, "let the cluster move partitions that were placed by hand, from now on")
	addNoWait(cmd, &noWait)
	return cmd
}
