package replica

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"caudal/internal/storage"
)

const (
	pullAgainAfter = 2 * time.Second
	// What has been collected waits this long for another leader's image.
	rebuildLifetime = time.Minute
)

// rebuild is a follower's side of a snapshot. Raft sees the leader's message only
// once the image's batches have been pulled and are durable.
type rebuild struct {
	message *raftpb.Message
	files   *storage.Rebuild
	// movedAt is when the leader was last heard to offer or send.
	pulledAt, movedAt time.Time
}

func (r *Replica) offered(m *raftpb.Message) {
	status := r.node.BasicStatus()
	if m.Snapshot == nil || m.Term < status.Term {
		return
	}
	if m.Snapshot.Metadata.Index <= status.Commit {
		r.step(*m)
		return
	}
	image, err := storage.ImageOf(m.Snapshot)
	if err != nil {
		r.host.options.Logger.Error("cannot read a leader's image", "replica", r.id, "error", err)
		return
	}
	r.rebuild = &rebuild{message: m, files: r.log.Rebuild(image), movedAt: r.host.now}
	r.host.wake(r)
	r.pull()
}

// pull asks for the next batches, or installs the image if there are none.
func (r *Replica) pull() {
	b := r.rebuild
	if b == nil || b.files.Writing() {
		return
	}
	if m := b.message; !b.files.Complete() {
		b.pulledAt = r.host.now
		r.send(&raftpb.Message{
			Type: msgPull, To: m.From, Term: m.Term,
			Index: m.Snapshot.Metadata.Index, LogTerm: b.files.Rewrites(), Commit: uint64(b.files.Next()),
		})
		return
	}
	// A lost leader's message would bind the replica to it again. The files wait for the next one's.
	if r.host.isUp(ID(b.message.From)) && b.message.Term >= r.node.BasicStatus().Term {
		r.step(*b.message)
		// The log takes the files before anything can replace them.
		r.settle()
		r.endRebuild()
	}
}

func (r *Replica) takeChunk(m *raftpb.Message) {
	b := r.rebuild
	if b == nil || m.Term != b.message.Term || m.Index != b.message.Snapshot.Metadata.Index || m.LogTerm != b.files.Rewrites() {
		return
	}
	if b.files.Writing() || m.Commit != uint64(b.files.Next()) || !r.hasRoomFor(len(m.Context)) {
		return
	}
	b.movedAt = r.host.now
	if err := b.files.Extend(m.Context, r.pull); err != nil {
		r.host.options.Logger.Error("cannot rebuild a replica", "error", err)
	}
}

// tickRebuild reports whether one is in progress.
func (r *Replica) tickRebuild() bool {
	b := r.rebuild
	if b == nil {
		return false
	}
	status, m := r.node.BasicStatus(), b.message
	orphaned := status.Term > m.Term || status.Lead != m.From
	if status.Commit >= m.Snapshot.Metadata.Index || (orphaned && r.host.now.Sub(b.movedAt) > rebuildLifetime) {
		r.endRebuild()
	} else if r.host.now.Sub(b.pulledAt) >= pullAgainAfter {
		r.pull()
	}
	return r.rebuild != nil
}

func (r *Replica) endRebuild() {
	r.rebuild = nil
	r.log.AbandonRebuild()
}
