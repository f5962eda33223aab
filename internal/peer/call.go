package peer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Calls share one stream to each node, and are answered in any order. A request
// is the call's name and then its own bytes.

// A handler gives the reply's payload. Unless nil, written is called when that is free again.
type handler func(ctx context.Context, request []byte) (reply []byte, written func(), err error)

type reply struct {
	data []byte
	err  error
}

type replyBox chan reply

func (b replyBox) receive(data []byte, err error) { b <- reply{data, err} }

// call hands over the reply.
func (r *Router) call(ctx context.Context, node int32, name string, request []byte) ([]byte, error) {
	box := make(replyBox, 1)
	l, id := r.calls.send(node, kbin.AppendString(nil, name), request, box)
	select {
	case got := <-box:
		return got.data, got.err
	case <-ctx.Done():
		r.calls.take(l, id)
		l.put(frame{kind: cancelFrame, id: id})
		return nil, interrupted(ctx.Err())
	}
}

// serveCalls runs each call on a goroutine of its own. The calling node's own
// limits on its clients bound their number.
func (r *Router) serveCalls(_ int32, conn net.Conn) {
	if greet(conn) != nil {
		return
	}
	var (
		handlers sync.WaitGroup
		cancels  sync.Map // by id
	)
	defer handlers.Wait()
	served, stop := context.WithCancel(context.Background())
	defer stop()
	out := newOutbox()
	// The caller learns of a broken stream by itself.
	_ = out.converse(conn, func(in *bufio.Reader) error {
		for {
			f, err := readFrame(in)
			if err != nil {
				return err
			}
			if f.kind == cancelFrame {
				if cancel, ok := cancels.Load(f.id); ok {
					cancel.(context.CancelFunc)()
				}
				continue
			}
			ctx, cancel := context.WithCancel(served)
			cancels.Store(f.id, cancel)
			handlers.Go(func() {
				defer cancel()
				defer cancels.Delete(f.id)
				out.put(r.answer(ctx, f))
			})
		}
	})
}

func (r *Router) answer(ctx context.Context, request frame) frame {
	in := kbin.Reader{Src: request.head}
	name := in.String()
	handle, ok := r.handlers.Load(name)
	if !ok {
		return failure(request.id, fmt.Errorf("%w (%s)", errUnknownCall, name))
	}
	data, written, err := handle.(handler)(ctx, in.Src)
	if err != nil {
		return failure(request.id, err)
	}
	return frame{kind: replyFrame, id: request.id, body: data, written: written}
}

// handleGob serves a call whose messages are Go values. Unlike JSON, gob keeps
// a client's strings as they are, even if they are not UTF-8.
func handleGob[Q, R any](r *Router, name string, handle func(context.Context, Q) R) {
	r.handlers.Store(name, handler(func(ctx context.Context, request []byte) ([]byte, func(), error) {
		var q Q
		if err := gob.NewDecoder(bytes.NewReader(request)).Decode(&q); err != nil {
			return nil, nil, fmt.Errorf("%w: %w", errMalformed, err)
		}
		var reply bytes.Buffer
		err := gob.NewEncoder(&reply).Encode(handle(ctx, q))
		return reply.Bytes(), nil, err
	}))
}

func callGob[R, Q any](ctx context.Context, r *Router, node int32, name string, q Q) (result R, _ error) {
	var request bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(q); err != nil {
		return result, err
	}
	reply, err := r.call(ctx, node, name, request.Bytes())
	if err != nil {
		return result, err
	}
	if err := gob.NewDecoder(bytes.NewReader(reply)).Decode(&result); err != nil {
		return result, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return result, nil
}
