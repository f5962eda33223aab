package cluster

import (
	"errors"
	"fmt"
	"slices"

	"caudal/internal/partition"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

// Restoration makes a Cut's images the store of a new cluster's first node. The cluster has a new id,
// so that no node of the old one can take it for its own.
type Restoration struct {
	// View is the metadata that it will have.
	View *View

	store    *storage.Draft
	metadata *storage.Image
	done     map[PartitionRef]bool
}

// BeginRestore writes nothing yet. The folder holds no store, and the caller has locked it.
func BeginRestore(disk vfs.FS, dir string, metadata *storage.Image) (*Restoration, error) {
	view, unread, err := readSnapshot(metadata.State)
	if err != nil || len(unread) > 0 || !view.founded() {
		return nil, errors.Join(errors.New("this release cannot read its metadata, which may be from a newer one"), err)
	}
	r := view.revise()
	h := &r.header
	h.ClusterID, h.Nodes, h.Quorum = newID(), []Node{{ID: firstNode, Metadata: firstMetadata}}, quorum{1, []int32{firstNode}}
	h.NextNode = firstNode + 1
	if h.NextProducer > 0 {
		h.NextProducer += leap
	}
	for ref := range view.placements() {
		r.set(ref, h.newPlacement([]int32{firstNode}))
	}
	// Its id is no longer the cluster's, and so must be stored.
	first := *view.Namespace(DefaultNamespace)
	first.Revision = max(first.Revision, 1)
	r.policy.namespace = &first
	view.apply(r.edit)
	if err := view.deposePairs(); err != nil {
		return nil, err
	}

	image := *metadata
	image.State = (&machine{state: view}).Snapshot()
	return &Restoration{View: view, store: storage.NewDraft(disk, dir), metadata: &image, done: map[PartitionRef]bool{}}, nil
}

// Partition begins one, and ends the one before it. Extend then takes its batches.
func (r *Restoration) Partition(ref PartitionRef, image *storage.Image) error {
	p, known := r.View.placement(ref)
	if !known || r.done[ref] {
		return fmt.Errorf("partition %d of the topic %s is unknown, or comes twice", ref.Partition, ref.Topic)
	}
	r.done[ref] = true
	if err := partition.CheckState(image.State); err != nil {
		return fmt.Errorf("%s: %w", r.View.label(ref), err)
	}
	return r.store.Add(p.Replicas[0], p.Group, image, image.Term+storage.TermLeap, r.View.TopicByID(ref.Topic).partitionConfig().Rolling())
}

// Extend stores a run of batches.
func (r *Restoration) Extend(batches []byte) error { return r.store.Extend(batches) }

// Finish makes the store one that a node can open.
func (r *Restoration) Finish() error {
	for ref := range r.View.placements() {
		if !r.done[ref] {
			return fmt.Errorf("%s is missing", r.View.label(ref))
		}
	}
	if err := r.store.Add(firstMetadata, metadataGroup, r.metadata, r.metadata.Term, partition.Config{}.Rolling()); err != nil {
		return err
	}
	return r.store.Finish()
}

// Census counts what a view holds, without the internal topics.
type Census struct {
	Namespaces int `json:"namespaces"`
	Topics     int `json:"topics"`
	Partitions int `json:"partitions"`
	// Factor is the most copies that a topic names, or 0.
	Factor int `json:"largest_replication_factor"`
}

// Census visits every topic.
func (v *View) Census() Census {
	c := Census{Namespaces: len(slices.Collect(v.AllNamespaces())), Partitions: v.partitions}
	for t := range v.topics.all() {
		c.Topics += oneIf(t.Namespace != internalNamespace)
		c.Factor = max(c.Factor, int(t.RequestedFactor))
	}
	return c
}
