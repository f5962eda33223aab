package cluster

import (
	"context"
	"fmt"
	"time"
)

// namespacesCall is answered by the releases that read the commands of namespaces and services.
var namespacesCall call[struct{}, struct{}] = "cluster.reads-namespaces"

// isNewerThanFirstRelease reports whether a node of the first release would stop at the command.
func (c command) isNewerThanFirstRelease() bool {
	return c.CreateInternal != nil || c.CreateNamespace != nil || c.UpdateNamespace != nil || c.SetCertificate != nil || c.RevokePublisher != nil
}

// awaitUpgrade keeps such a command out of the log during a rolling upgrade. The node's own
// services propose them too, at a time that nobody chooses. A node that is down is taken
// to be upgrading, and one that is not will keep the command until it has.
func (c *Cluster) awaitUpgrade(ctx context.Context) error {
	deadline := time.Now().Add(electionPatience)
	for _, n := range c.View().Nodes {
		for c.network.Peer(n.ID).Up {
			_, err := namespacesCall.ask(ctx, c, n.ID, struct{}{})
			if err == nil {
				break
			}
			if time.Now().After(deadline) {
				return unavailable(fmt.Sprintf("node %d must be upgraded first, or does not answer: %v", n.ID, err))
			}
			if err := sleep(ctx, 5*resendPause); err != nil {
				return err
			}
		}
	}
	return nil
}
