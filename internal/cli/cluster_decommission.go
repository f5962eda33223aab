package cli

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

type decommissioned struct {
	NodeID int32 `json:"node_id"`
	// State is leaving, removed or staying.
	State  string `json:"state"`
	DryRun bool   `json:"dry_run"`
}

func newClusterDecommissionCommand(r *remote) *cobra.Command {
	var body admin.Decommissioning
	var noWait bool
	cmd := &cobra.Command{
		Use:   "decommission NODE",
		Short: "Move everything off a node, and remove it",
		Long: `Move everything off a node, and remove it.

The node may be up or down. One that is up stops by itself at the end. Its id is
never used again, and its data folder starts no node any more.`,
		Example: "  caudal cluster decommission 4",
		Args:    takes("NODE"),
		RunE: r.operate(func(o operator, args []string) error {
			id, err := parseNodeID(args[0])
			if err != nil {
				return err
			}
			if err := o.call(http.MethodPost, fmt.Sprintf("/nodes/%d/decommission", id), body, nil); err != nil {
				return fmt.Errorf("decommission node %d: %w", id, err)
			}
			show := func(state, format string, args ...any) error {
				return r.show(o.cmd.OutOrStdout(), decommissioned{id, state, body.DryRun}, fmt.Sprintf(format, args...))
			}
			switch {
			case body.Cancel:
				return show("staying", "%s node %d in the cluster.\n", tense(body.DryRun, "Kept", "keep"), id)
			case body.DryRun || noWait:
				return show("leaving", "%s to move everything off node %d.\n", tense(body.DryRun, "Began", "begin"), id)
			}
			if _, err := o.follow(func(s cluster.Status) (bool, error) { return hasLeft(s, id) }); err != nil {
				return err
			}
			return show("removed", "Removed node %d.\n", id)
		}),
	}
	cmd.Flags().BoolVar(&body.Force, "force", false, "go on though only two nodes remain, which tolerate no failure")
	cmd.Flags().BoolVar(&body.Cancel, "cancel", false, "keep a node that is being decommissioned")
	addNoWait(cmd, &noWait)
	addDryRun(cmd, &body.DryRun)
	return cmd
}

func hasLeft(s cluster.Status, id int32) (bool, error) {
	i := slices.IndexFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.ID == id })
	if i >= 0 && !s.Nodes[i].Leaving {
		return false, fmt.Errorf("the decommission of node %d was cancelled", id)
	}
	return i < 0, nil
}

func addNoWait(cmd *cobra.Command, noWait *bool) {
	cmd.Flags().BoolVar(noWait, "no-wait", false, "return once it has begun; 'caudal cluster status' shows the progress")
}
