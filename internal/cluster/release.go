package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// namespacesCall is answered by the releases that read the commands of namespaces and services.
var namespacesCall call[struct{}, struct{}] = "cluster.reads-namespaces"

// mirrorsCall is answered by the releases that also read the commands of mirrors and pairs.
var mirrorsCall call[struct{}, struct{}] = "cluster.reads-mirrors"

// proof is the call that every node must answer before the command is proposed, or "".
func (c command) proof() call[struct{}, struct{}] {
	switch {
	case c.isNewerThanSecondRelease():
		return mirrorsCall
	case c.isNewerThanFirstRelease():
		return namespacesCall
	}
	return ""
}

// isNewerThanSecondRelease reports whether a node of the second release could not decode the command.
// A mirror's partitions get new commands and foreign markers too, but only after one of these.
func (c command) isNewerThanSecondRelease() bool {
	switch op := c.operation().(type) {
	case *putMirror, *deleteMirror, *adoptTopic, *setPair:
		return true
	case *createTopic:
		return op.Origin != nil
	}
	return false
}

// isNewerThanFirstRelease reports whether a node of the first release could not apply the command as this one does.
func (c command) isNewerThanFirstRelease() bool {
	switch op := c.operation().(type) {
	case *createInternal, *createNamespace, *updateNamespace, *deleteNamespace, *releaseName, *setCertificate, *revokePublisher:
		return true
	case *createTopic:
		return slices.ContainsFunc(op.Settings, isNewSetting)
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
func (c *Cluster) awaitUpgrade(ctx context.Context, proof call[struct{}, struct{}]) error {
	for deadline := time.Now().Add(electionPatience); ; {
		if err := c.checkUpgraded(ctx, proof); err == nil || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, 5*resendPause); err != nil {
			return err
		}
	}
}

// checkUpgraded takes a node that is down to be upgrading. One that is not will keep the command until it has.
func (c *Cluster) checkUpgraded(ctx context.Context, proof call[struct{}, struct{}]) error {
	for _, n := range c.Live() {
		if _, err := proof.ask(ctx, c, n.ID, struct{}{}); err != nil && c.network.Peer(n.ID).Up {
			return unavailable(fmt.Sprintf("node %d must be upgraded first, or does not answer: %v", n.ID, err))
		}
	}
	return nil
}
