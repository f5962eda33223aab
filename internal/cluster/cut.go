package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

const (
	cutAttempts = 4
	// Each attempt waits this long for every partition to have a leader.
	cutPatience = 3 * time.Second
)

// Cut is the metadata and every partition at one instant, as a loss of power on all nodes would
// have left them. No node applies anything between the last one's freezing and the first one's
// thawing, so whatever is in the cut has all that was acknowledged before it there too.
//
// The nodes keep its files until Close. One goroutine uses it.
type Cut struct {
	Time time.Time
	View *View
	// Authority is that of Options.
	Authority []byte

	conns map[int32]cutConn
	// copies has each group's, with the one that the cut shows first.
	copies map[uint64][]replica.Still
	buffer []byte
	stop   func() bool
}

// Cut pauses all nodes for a moment. The end of ctx ends the cut.
func (c *Cluster) Cut(ctx context.Context) (_ *Cut, err error) {
	authority, err := c.options.Authority()
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		c.preferably(ctx, cutPatience, func() bool { return c.checkLeaders() == nil })
		cut := &Cut{Authority: authority, conns: map[int32]cutConn{}, copies: map[uint64][]replica.Still{}}
		if err = c.checkLeaders(); err == nil {
			err = c.take(ctx, cut)
		}
		if err == nil {
			return cut, nil
		}
		if cut.Close(); errors.Is(err, errCutting) || attempt == cutAttempts || sleep(ctx, time.Duration(attempt)*seekPause) != nil {
			return nil, unavailable(err.Error())
		}
	}
}

// checkLeaders spares the cluster a pause that could only fail.
func (c *Cluster) checkLeaders() error {
	if c.Controller() == NoNode {
		return ErrNoController
	}
	view := c.View()
	for ref, p := range view.placements() {
		if c.host.Leadership(p.Group).Leader == 0 {
			return fmt.Errorf("%s has no leader", view.label(ref))
		}
	}
	return nil
}

func (v *View) label(ref PartitionRef) string {
	t := v.TopicByID(ref.Topic)
	return fmt.Sprintf("partition %d of %s/%s", ref.Partition, cmp.Or(t.Namespace, "(internal)"), t.Name)
}

func (c *Cluster) take(ctx context.Context, cut *Cut) error {
	var nodes []int32
	// In order of id, so that of two cuts one gets all nodes.
	for _, n := range c.Live() {
		conn, err := c.openCut(ctx, n.ID)
		if err != nil {
			return fmt.Errorf("node %d must be upgraded first, or does not answer: %w", n.ID, err)
		}
		cut.conns[n.ID], nodes = newCutConn(conn), append(nodes, n.ID)
		if err := cut.receive(n.ID, new(cutReply)); err != nil {
			return err
		}
	}
	cut.stop = context.AfterFunc(ctx, cut.hangUp)
	// The first round freezes, and the second thaws.
	for range 2 {
		cut.Time = time.Now().UTC()
		for _, r := range askEach(nodes, func(node int32) (reply cutReply, err error) {
			if err = cut.conns[node].out.Encode(cutRequest{}); err == nil {
				err = cut.receive(node, &reply)
			}
			return reply, err
		}) {
			if r.err != nil {
				return r.err
			}
			for _, s := range r.value.Stills {
				cut.copies[s.Group] = append(cut.copies[s.Group], s)
			}
		}
	}
	return cut.choose(c.node)
}

func (c *Cluster) openCut(ctx context.Context, node int32) (net.Conn, error) {
	if node != c.node {
		return c.network.OpenStream(ctx, node, cutStream)
	}
	near, far := net.Pipe()
	go func() {
		c.serveCut(node, far)
		_ = far.Close() // A pipe's Close cannot fail.
	}()
	return near, nil
}

func (cut *Cut) receive(node int32, reply *cutReply) error {
	if err := cmp.Or(cut.conns[node].in.Decode(reply), transport.DecodeError(reply.Err)); err != nil {
		return fmt.Errorf("node %d: %w", node, err)
	}
	return nil
}

// choose puts each group's most complete copy first.
func (cut *Cut) choose(self int32) error {
	for _, copies := range cut.copies {
		slices.SortFunc(copies, func(a, b replica.Still) int {
			return cmp.Or(cmp.Compare(b.Image.Index, a.Image.Index), trueFirst(!a.Damaged, !b.Damaged), trueFirst(a.ID.Node() == self, b.ID.Node() == self))
		})
	}
	if !isVouchedFor(cut.copies[metadataGroup]) {
		return ErrNoController
	}
	view, unread, err := readSnapshot(cut.Metadata().State)
	if err == nil && len(unread) > 0 {
		err = errors.New("the metadata has changes that a node must be upgraded to read")
	}
	if cut.View = view; err != nil {
		return err
	}
	for ref, p := range view.placements() {
		if !isVouchedFor(cut.copies[p.Group]) {
			return fmt.Errorf("%s has no leader", view.label(ref))
		}
	}
	return nil
}

// isVouchedFor reports whether one of the copies led, and a majority knew of no later term.
// Then no node outside the cut can have acknowledged more.
func isVouchedFor(copies []replica.Still) bool {
	return slices.ContainsFunc(copies, func(leader replica.Still) bool {
		voters := leader.Image.Members.Voters
		loyal := countFunc(copies, func(s replica.Still) bool { return s.Term <= leader.Term && slices.Contains(voters, uint64(s.ID)) })
		return leader.Serving && 2*loyal > len(voters)
	})
}

// Metadata is the image that View comes from.
func (cut *Cut) Metadata() *storage.Image { return cut.copies[metadataGroup][0].Image }

// Partitions yields each one's image.
func (cut *Cut) Partitions() iter.Seq2[PartitionRef, *storage.Image] {
	return func(yield func(PartitionRef, *storage.Image) bool) {
		for ref, p := range cut.View.placements() {
			if !yield(ref, cut.copies[p.Group][0].Image) {
				return
			}
		}
	}
}

// Read lends a partition's batches, many at a time. Where a copy fails it goes on with another,
// unless compaction has made them differ. After an error the cut is of no more use.
func (cut *Cut) Read(ref PartitionRef, take func(batches []byte) error) error {
	p, _ := cut.View.placement(ref)
	copies := cut.copies[p.Group]
	image, from := copies[0].Image, copies[0].Image.Start
	var failures []error
	for i := 0; i < len(copies) && from < image.End; i++ {
		s := copies[i]
		if i > 0 && (image.Cleaning.Rewrites > 0 || s.Image.Cleaning.Rewrites > 0 || s.Image.Start > from) {
			continue
		}
		failure, err := cut.readFrom(s.ID, &from, image.End, take)
		if err != nil {
			return err
		}
		failures = append(failures, failure)
	}
	if from < image.End {
		return fmt.Errorf("read %s: %w", cut.View.label(ref), errors.Join(failures...))
	}
	return nil
}

// readFrom tells a copy's failure from that of take.
func (cut *Cut) readFrom(id replica.ID, from *record.Offset, end record.Offset, take func([]byte) error) (failure, err error) {
	if err := cut.conns[id.Node()].out.Encode(cutRequest{id, *from, end}); err != nil {
		return fmt.Errorf("node %d: %w", id.Node(), err), nil
	}
	for {
		reply := cutReply{Batches: cut.buffer[:0]}
		if failure := cut.receive(id.Node(), &reply); failure != nil || len(reply.Batches) == 0 {
			return failure, nil
		}
		if err := take(reply.Batches); err != nil {
			return nil, err
		}
		cut.buffer, *from = reply.Batches, reply.Next
	}
}

// Close lets the nodes' retention and compaction go on.
func (cut *Cut) Close() {
	if cut.stop != nil {
		cut.stop()
	}
	cut.hangUp()
}

func (cut *Cut) hangUp() {
	for _, conn := range cut.conns {
		_ = conn.Close() // Nothing that was sent matters any more.
	}
}
