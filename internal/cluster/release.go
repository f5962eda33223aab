package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// namespacesCall is answered by the releases that read the commands of namespaces and services.
var namespacesCall call[struct{}, struct{}] = "cluster.reads-namespaces"

// isNewerThanFirstRelease reports whether a node of the first release could not apply the command as this one does.
func (c command) isNewerThanFirstRelease() bool {
	switch op := c.operation().(type) {
	case *createInternal, *createNamespace, *updateNamespace, *deleteNamespace, *releaseName, *setCertificate, *revokePublisher:
		return true
	case *putMirror, *deleteMirror, *adoptTopic, *setPair:
		return true // A mirror's partitions get new commands and foreign markers too, but only after one of these.
	case *createTopic:
		return op.Origin != nil || slices.ContainsFunc(op.Settings, isNewSetting)
	case *alterTopic:
		return slices.ContainsFunc(op.Changes, isNewSetting)
	case *putConsumerGroup:
		return op.Annotate
	case *claimProducers:
		return op.First != 0
	}
	return false
}

func isNewSetting(c ConfigChange) bool { return !slices.Contains(logSettings, findSetting(c.Name)) }

// awaitUpgrade keeps such a command out of the log during a rolling upgrade. The node's own
// services propose them too, at a time that nobody chooses.
func (c *Cluster) awaitUpgrade(ctx context.Context) error {
	for deadline := time.Now().Add(electionPatience); ; {
		if err := c.checkUpgraded(ctx); err == nil || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, 5*resendPause); err != nil {
			return err
		}
	}
}

// checkUpgraded takes a node that is down to be upgrading. One that is not will keep the command until it has.
func (c *Cluster) checkUpgraded(ctx context.Context) error {
	for _, n := range c.Live() {
		if _, err := namespacesCall.ask(ctx, c, n.ID, struct{}{}); err != nil && c.network.Peer(n.ID).Up {
			return unavailable(fmt.Sprintf("node %d must be upgraded first, or does not answer: %v", n.ID, err))
		}
	}
	return nil
}
