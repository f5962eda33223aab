package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"caudal/internal/replica"
)

var errHalfRecovered = errors.New("a recovery was cut short, and the metadata takes no changes; run it again")

// Recovery gives up on nodes, and on the copies that rebuilt nodes have lost.
type Recovery struct {
	// Lost are the nodes that will never return. Every other member must be up.
	Lost   []int32 `json:"lost"`
	DryRun bool    `json:"dry_run,omitempty"`
}

// Recovered tells what a recovery did, or would do. Its JSON is that of the admin API.
type Recovered struct {
	Removed []int32 `json:"removed"`
	// MetadataFrom is the node whose metadata the cluster goes on from, if that had
	// no majority. The latest changes to topics and keys may then be missing.
	MetadataFrom int32 `json:"metadata_from,omitempty"`
	// Partitions are those that had no majority.
	Partitions []RecoveredPartition `json:"partitions"`
	DryRun     bool                 `json:"dry_run"`
}

// RecoveredPartition is a partition that goes on from one copy, or from none.
type RecoveredPartition struct {
	TopicName
	Partition int32 `json:"partition"`
	// From is the node with the most complete copy. With NoNode, the partition starts again empty.
	From int32 `json:"from"`
	// End is the offset up to which that copy is known to be whole.
	End int64 `json:"end_offset"`
	// Complete means that no majority could have acknowledged an event without a survivor.
	Complete bool `json:"complete"`
}

// copyAge is how far a replica's log reaches.
type copyAge struct {
	ID        replica.ID   `json:"id"`
	LastTerm  uint64       `json:"last_term"`
	LastIndex uint64       `json:"last_index"`
	Voters    []replica.ID `json:"voters,omitempty"`
	End       int64        `json:"end,omitempty"`
	Damaged   bool         `json:"damaged,omitempty"`
}

func ageOf(id replica.ID, r *replica.Replica, faulty map[replica.ID]harm) copyAge {
	report := r.Report()
	_, damaged := faulty[id]
	return copyAge{ID: id, LastTerm: report.LastTerm, LastIndex: report.LastIndex, Voters: report.Voters, Damaged: damaged}
}

// compareAges is Raft's own order, so the greatest log holds whatever any of the others has committed.
func compareAges(a, b copyAge) int {
	return cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex),
		trueFirst(a.Damaged, b.Damaged), cmp.Compare(len(a.Voters), len(b.Voters)), cmp.Compare(b.ID, a.ID))
}

// survey is what a survivor knows.
type survey struct {
	Metadata copyAge `json:"metadata"`
	Up       []int32 `json:"up"`
}

func (c *Cluster) survey(context.Context, struct{}) (survey, error) {
	metadata := c.metadata.Load()
	return survey{ageOf(metadata.id, metadata.Replica, c.faults.all()), c.network.Up()}, c.Err()
}

// Recover goes on without the majorities that are lost for good. Unlike all else
// here it can lose acknowledged events, so nothing calls it but a person.
func (c *Cluster) Recover(ctx context.Context, r Recovery) (Recovered, error) {
	copies, err := c.surveySurvivors(ctx, r.Lost)
	if err != nil {
		return Recovered{}, err
	}
	keeper := c.Controller()
	if keeper == NoNode {
		keeper = slices.MaxFunc(copies, compareAges).ID.Node()
	}
	return recoverCall.ask(ctx, c, keeper, r)
}

// surveySurvivors returns their copies of the metadata, if they agree that the lost nodes are down.
func (c *Cluster) surveySurvivors(ctx context.Context, lost []int32) (copies []copyAge, err error) {
	view := c.View()
	if unknown := without(lost, view.nodeIDs()); len(unknown) > 0 {
		return nil, fmt.Errorf("%w: %d; the cluster has %v", ErrUnknownNode, unknown[0], view.nodeIDs())
	}
	if slices.Contains(lost, c.node) {
		return nil, fmt.Errorf("%w: node %d is up", ErrUnsafe, c.node)
	}
	for _, r := range askEach(without(view.nodeIDs(), lost), func(id int32) (survey, error) { return surveyCall.ask(ctx, c, id, struct{}{}) }) {
		if r.err != nil {
			return nil, fmt.Errorf("%w: node %d may hold events that no other has; start it, or name it as lost (%s)", ErrUnsafe, r.from, r.err.Error())
		}
		if i := slices.IndexFunc(lost, func(id int32) bool { return slices.Contains(r.value.Up, id) }); i >= 0 {
			return nil, fmt.Errorf("%w: node %d is up; a node that works leaves by being decommissioned", ErrUnsafe, lost[i])
		}
		if unknown := without(r.value.Up, view.nodeIDs()); len(unknown) > 0 {
			return nil, fmt.Errorf("%w: node %d has missed the latest changes of members; run the command on node %d", ErrUnsafe, c.node, slices.Max(unknown))
		}
		copies = append(copies, r.value.Metadata)
	}
	return copies, nil
}

// recoverHere runs on the metadata's leader, or else on its most complete survivor.
func (c *Cluster) recoverHere(ctx context.Context, r Recovery) (Recovered, error) {
	select {
	case c.recovering <- struct{}{}:
		defer func() { <-c.recovering }()
	default:
		return Recovered{}, fmt.Errorf("%w: another one is running", ErrUnsafe)
	}
	copies, err := c.surveySurvivors(ctx, r.Lost)
	if err != nil {
		return Recovered{}, err
	}
	metadata, best := c.metadata.Load(), slices.MaxFunc(copies, compareAges)
	intact := func(id replica.ID) bool {
		return slices.ContainsFunc(copies, func(a copyAge) bool { return a.ID == id && !a.Damaged })
	}
	x := &expel{Nodes: slices.Compact(slices.Sorted(slices.Values(r.Lost))), Keeper: c.node}
	result := Recovered{Removed: append([]int32{}, x.Nodes...), DryRun: r.DryRun}
	if 2*countFunc(best.Voters, intact) <= len(best.Voters) {
		if best.ID != metadata.id {
			return Recovered{}, fmt.Errorf("%w: the metadata is still changing; try again", ErrUnsafe)
		}
		result.MetadataFrom = c.node
	}
	if result.MetadataFrom != 0 && !r.DryRun {
		// There is no way back from here, so a caller that leaves must not stop it.
		ctx = c.running
		if err := c.seizeMetadata(ctx, x.Nodes); err != nil {
			return Recovered{}, err
		}
	}
	if result.MetadataFrom == 0 || !r.DryRun {
		if err := c.Sync(ctx); err != nil {
			return Recovered{}, err
		}
	}
	view := c.View()
	if x.Salvages, result.Partitions, err = c.planSalvages(ctx, view, x.Nodes); err != nil || r.DryRun {
		return result, err
	}
	// This also finishes a recovery that was cut short after it had seized the metadata.
	if x.Forced, x.Version = c.halfRecovered(), c.metadataVersion()+1; x.Forced {
		x.Skip = leap
	}
	if _, err := c.change(ctx, command{Expel: x}, false); err != nil {
		return Recovered{}, err
	}
	c.logger.Warn("recovered the cluster", "removed", x.Nodes, "metadata_forced", x.Forced, "partitions", len(x.Salvages))
	if x.Forced {
		c.awaitRenewals(ctx)
	}
	return result, nil
}

// metadataVersion is the newest plan that the metadata's group is known to have been given.
func (c *Cluster) metadataVersion() uint64 {
	return max(c.host.Leadership(metadataGroup).Settled, c.seized.Load())
}

// halfRecovered reports, at the metadata's leader, that it has been seized and that
// the lost nodes are not expelled yet.
func (c *Cluster) halfRecovered() bool { return c.metadataVersion() > c.View().Quorum.Version }

// waitsForRecovery reports whether the metadata's leader must put an operation off.
func (c *Cluster) waitsForRecovery(op operation) bool {
	switch op.(type) {
	case *expel, *deleteTopic: // A node may need room before it can tell what it holds.
		return false
	case *admit:
		// A wiped node that has been waiting would get back the id that is about to be expelled.
		if len(c.recovering) > 0 {
			return true
		}
	}
	// The lost metadata may have given out the next ids.
	return c.halfRecovered()
}

// awaitRenewals gives the other survivors time to fetch the metadata anew. A
// partition that is placed on one before that counts as lost there.
func (c *Cluster) awaitRenewals(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, formingPatience)
	defer cancel()
	for _, id := range c.View().nodeIDs() {
		for {
			s, err := surveyCall.ask(ctx, c, id, struct{}{})
			if member, _ := c.View().Member(id); err != nil || s.Metadata.ID == member.Metadata || sleep(ctx, resendPause) != nil {
				break
			}
		}
	}
}

// seizeMetadata makes this node's copy the only voter.
func (c *Cluster) seizeMetadata(ctx context.Context, lost []int32) error {
	c.network.Ban(lost)
	metadata := c.metadata.Load()
	// Until the lost nodes are expelled, no plan that names them may overtake this one.
	version := max(c.View().Quorum.Version, c.metadataVersion()) + leap
	c.seized.Store(version)
	metadata.SetPlan(replica.Plan{Version: version, Voters: []replica.ID{metadata.id}, Sole: metadata.id})
	ctx, cancel := context.WithTimeout(ctx, formingPatience)
	defer cancel()
	if err := c.until(ctx, func() bool { return c.host.Leadership(metadataGroup).Settled >= version }); err != nil {
		return fmt.Errorf("take over the metadata: %w", err)
	}
	return nil
}

func countFunc[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		n += oneIf(holds(item))
	}
	return n
}
