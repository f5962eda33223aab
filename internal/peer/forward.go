package peer

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/cluster"
	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
)

// Appends have a stream of their own to each node, which proposes them in the
// order of their arrival. A request is the topic's id, the partition, the leader
// epoch, the transaction's serial and the batch. A reply is the offset, the
// append time, the log's start and the error.
const (
	appendHeadSize = 32
	// appendSilence ends a stream that is stuck although its node seems well.
	appendSilence = 30 * time.Second
)

// address names a partition on every node.
type address struct {
	topic cluster.ID
	index int32
}

// route is a leader and its epoch. No other takes what was sent for it.
type route struct {
	node  int32
	epoch record.Epoch
}

func (r *Router) placement(at address) (cluster.Placement, error) {
	t, err := (*byID)(r).Find(TopicRef{ID: at.topic}, at.index)
	if err != nil {
		return cluster.Placement{}, err
	}
	return t.Partitions[at.index], nil
}

func (r *Router) route(at address) (route, error) {
	placement, err := r.placement(at)
	if err != nil {
		return route{}, cluster.ErrUnknownTopic // the caller has seen it here, so it is deleted
	}
	leader := r.cluster.Leader(placement)
	if leader.Node == cluster.NoNode {
		return route{}, replica.ErrNoLeader
	}
	return route{leader.Node, leader.Epoch}, nil
}

func (r *Router) deliver(at address, to route, a *partition.Append) {
	a.Fence = to.epoch
	if to.node == r.self {
		r.appendHere(at, a)
		return
	}
	head := kbin.AppendUuid(make([]byte, 0, appendHeadSize), at.topic)
	head = kbin.AppendInt64(kbin.AppendInt32(kbin.AppendInt32(head, at.index), int32(to.epoch)), a.Transaction)
	r.appends.send(to.node, head, a.Batch, (*forwarded)(a))
}

func (r *Router) appendHere(at address, a *partition.Append) {
	if placement, err := r.placement(at); err == nil {
		if local := r.cluster.Partition(placement); local != nil {
			local.Append(a)
			return
		}
	}
	fail(a, replica.ErrNotLeader)
}

func fail(a *partition.Append, err error) {
	a.Offset, a.AppendTime, a.Start, a.Err = -1, record.NoTimestamp, -1, err
	a.Done.Done()
}

// forwarded is an Append that waits for another node.
type forwarded partition.Append

func (a *forwarded) receive(reply []byte, err error) {
	if err == nil {
		in := kbin.Reader{Src: reply}
		a.Offset, a.AppendTime, a.Start = record.Offset(in.Varlong()), in.Varlong(), record.Offset(in.Varlong())
		if a.Err = transport.DecodeError(in.Src); in.Ok() {
			a.Done.Done()
			return
		}
		err = errMalformed
	}
	fail((*partition.Append)(a), err)
}

// An intake is the append stream that a node has open to this one.
type intake struct {
	stop  context.CancelFunc
	ended chan struct{}
}

func (r *Router) serveAppends(from int32, conn net.Conn) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	ended := make(chan struct{})
	defer close(ended)
	// What is left on the node's last stream must not follow what this one brings.
	if last, ok := r.intakes.Swap(from, intake{stop, ended}); ok {
		last.(intake).stop()
		<-last.(intake).ended
	}
	if greet(conn) != nil {
		return
	}
	out := newOutbox()
	// The sender learns of a broken stream by itself.
	_ = out.converse(conn, func(in *bufio.Reader) error {
		for {
			if err := r.takeAppend(ctx, in, out); err != nil {
				return err
			}
		}
	})
}

// arrival is an append from another node.
type arrival struct {
	partition.Append
	id    uint64
	lease memory.Lease
	out   *outbox
}

func (r *Router) takeAppend(ctx context.Context, in *bufio.Reader, out *outbox) error {
	_, id, size, err := readHeader(in)
	if err != nil {
		return err
	}
	if size < appendHeadSize {
		return errMalformed
	}
	var head [appendHeadSize]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return err
	}
	fields := kbin.Reader{Src: head[:]}
	at := address{fields.Uuid(), fields.Int32()}
	a := &arrival{id: id, lease: r.appendBudget.Lease(), out: out}
	a.Append.Done, a.Fence, a.Transaction = a, record.Epoch(fields.Int32()), fields.Int64()
	if err := a.lease.Grow(ctx, size); err != nil {
		return err
	}
	a.Batch = memory.Get(size - appendHeadSize)
	if _, err := io.ReadFull(in, a.Batch); err != nil {
		a.lease.Shrink(0)
		return err
	}
	// The first node has checked the records, so the checksum is enough.
	if err := a.Batch.Verify(); err != nil {
		fail(&a.Append, err)
	} else {
		r.appendHere(at, &a.Append)
	}
	return nil
}

func (a *arrival) Done() {
	if a.Err == nil {
		memory.Put(a.Batch)
	}
	a.lease.Shrink(0)
	reply := appendNumbers(nil, int64(a.Offset), a.AppendTime, int64(a.Start))
	a.out.put(frame{kind: replyFrame, id: a.id, head: reply, body: encodeError(a.Err)})
}
