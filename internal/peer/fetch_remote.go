package peer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"caudal/internal/memory"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/replica/transport"
)

// A fetch waits at another node without asking for events, and reads afterwards
// without waiting. So a long poll holds memory on neither node.
const (
	awaitCall = "await"
	readCall  = "read"

	// maxRemoteBytes bounds what one fetch takes from other nodes, apart from a first batch from each.
	maxRemoteBytes = 4 << 20
)

// remoteReads groups by node the reads that other nodes serve.
func (f *fetching) remoteReads() map[int32][]*Read {
	byNode := map[int32][]*Read{}
	for i := range f.Reads {
		if r := &f.Reads[i]; r.source.node != 0 && !r.final {
			byNode[r.source.node] = append(byNode[r.source.node], r)
		}
	}
	return byNode
}

// awaitRemote signals when any other node has enough for the fetch, or an error.
func (f *fetching) awaitRemote(ctx context.Context) (_ <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ready, router := make(chan struct{}, 1), f.Router
	var calls sync.WaitGroup
	for node, reads := range f.remoteReads() {
		request := encodeFetch(reads, Fetch{MaxBytes: f.MaxBytes, MinBytes: f.MinBytes, Wait: f.Wait, Uncommitted: f.Uncommitted})
		calls.Go(func() {
			_, _ = router.call(ctx, node, awaitCall, request) // the read that follows meets the same error
			signal(ready)
		})
	}
	return ready, func() {
		cancel()
		calls.Wait()
	}
}

// readRemote settles the reads that other nodes serve.
func (f *fetching) readRemote(ctx context.Context) {
	byNode, room, router := f.remoteReads(), max(min(f.MaxBytes, maxRemoteBytes), 0), f.Router
	terms := Fetch{MaxBytes: room / max(len(byNode), 1), Uncommitted: f.Uncommitted}
	var err error
	if f.Lease != nil {
		err = interrupted(f.Lease.Grow(ctx, room))
	}
	var calls sync.WaitGroup
	for node, reads := range byNode {
		calls.Go(func() {
			err := err
			if err == nil {
				err = router.readFrom(ctx, node, reads, terms)
			}
			for _, r := range reads {
				if r.final = true; err != nil {
					r.Got, r.remote = Got{Err: err}, nil
				}
			}
		})
	}
	calls.Wait()
	if f.Lease != nil {
		held := 0
		for i := range f.Reads {
			held += len(f.Reads[i].remote)
		}
		f.Lease.Shrink(held)
	}
}

func (r *Router) readFrom(ctx context.Context, node int32, reads []*Read, terms Fetch) error {
	reply, err := r.call(ctx, node, readCall, encodeFetch(reads, terms))
	if err != nil {
		return err
	}
	in := kbin.Reader{Src: reply}
	for _, read := range reads {
		read.Got = Got{Err: transport.DecodeError(in.VarintBytes())}
		read.Status.Epoch, read.Status.Start, read.Status.End = record.Epoch(in.Varlong()), record.Offset(in.Varlong()), record.Offset(in.Varlong())
		read.Diverged, read.DivergedEpoch, read.DivergedEnd = in.Bool(), record.Epoch(in.Varlong()), record.Offset(in.Varlong())
		read.Status.Stable = record.Offset(in.Varlong())
		for n := in.VarintArrayLen(); n > 0 && in.Ok(); n-- {
			read.Aborted = append(read.Aborted, partition.Aborted{
				ProducerID: in.Varlong(), First: record.Offset(in.Varlong()), Last: record.Offset(in.Varlong()),
			})
		}
		read.remote = in.VarintBytes()
	}
	if in.Complete() != nil {
		return errMalformed
	}
	return nil
}

func (r *Router) serveAwait(ctx context.Context, request []byte) ([]byte, func(), error) {
	f, err := decodeFetch(request)
	if err == nil {
		r.Fetch(ctx, f, (*byID)(r), HereOnly)
	}
	return nil, nil, err
}

func (r *Router) serveRead(ctx context.Context, request []byte) ([]byte, func(), error) {
	f, err := decodeFetch(request)
	if err != nil {
		return nil, nil, err
	}
	r.Fetch(ctx, f, (*byID)(r), HereOnly)
	const usualHeadBytes, usualAbortedBytes = 56, 16
	size := usualHeadBytes * len(f.Reads)
	for i := range f.Reads {
		size += f.Reads[i].Events.Len() + usualAbortedBytes*len(f.Reads[i].Aborted)
	}
	lease := r.replyBudget.Lease()
	if err := lease.Grow(ctx, size); err != nil {
		return nil, nil, err
	}
	reply := memory.Get(size)[:0]
	for i := range f.Reads {
		read := &f.Reads[i]
		longer, err := appendGot(reply, &read.Got)
		if err != nil {
			longer, _ = appendGot(reply, &Got{Err: err}) // it has no events to fail on
		}
		reply = longer
	}
	return reply, func() {
		memory.Put(reply)
		lease.Shrink(0)
	}, nil
}

func appendGot(b []byte, got *Got) ([]byte, error) {
	b = kbin.AppendVarintBytes(b, encodeError(got.Err))
	b = appendNumbers(b, int64(got.Status.Epoch), int64(got.Status.Start), int64(got.Status.End))
	b = appendNumbers(kbin.AppendBool(b, got.Diverged), int64(got.DivergedEpoch), int64(got.DivergedEnd))
	b = kbin.AppendVarint(appendNumbers(b, int64(got.Status.Stable)), int32(len(got.Aborted)))
	for _, a := range got.Aborted {
		b = appendNumbers(b, a.ProducerID, int64(a.First), int64(a.Last))
	}
	size := got.Events.Len()
	b = slices.Grow(kbin.AppendVarint(b, int32(size)), size)
	return b[:len(b)+size], got.Events.Fill(b[len(b):len(b)+size], 0)
}

func encodeFetch(reads []*Read, terms Fetch) []byte {
	b := kbin.AppendBool(appendNumbers(nil, int64(terms.MaxBytes), int64(terms.MinBytes), int64(terms.Wait)), terms.Uncommitted)
	for _, r := range reads {
		b = kbin.AppendUuid(b, r.source.topic)
		b = appendNumbers(b, int64(r.Partition), int64(r.Offset), int64(r.MaxBytes), int64(r.Epoch), int64(r.LastEpoch))
	}
	return b
}

func decodeFetch(request []byte) (*Fetch, error) {
	in := kbin.Reader{Src: request}
	f := &Fetch{MaxBytes: int(in.Varlong()), MinBytes: int(in.Varlong()), Wait: time.Duration(in.Varlong()), Uncommitted: in.Bool()}
	for len(in.Src) > 0 {
		f.Reads = append(f.Reads, Read{Topic: TopicRef{ID: in.Uuid()}, Partition: int32(in.Varlong()), Want: Want{
			record.Offset(in.Varlong()), int(in.Varlong()), record.Epoch(in.Varlong()), record.Epoch(in.Varlong()),
		}})
	}
	if !in.Ok() {
		return nil, errMalformed
	}
	return f, nil
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = kbin.AppendVarlong(b, n)
	}
	return b
}
