package transport

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"
)

const longestRedial = time.Second

// beat is what a node says of itself.
type beat struct {
	// Hears is the boot id of the receiver, if the sender hears it.
	Hears    string `json:"hears,omitempty"`
	Draining bool   `json:"draining,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

// keepOpen runs use on a stream to the node, and on a new one whenever that has ended.
func (l *link) keepOpen(path string, use func(ctx context.Context, conn net.Conn)) {
	for pause := time.Duration(0); l.ctx.Err() == nil; {
		session := l.currentSession()
		conn, err := l.open(session, path)
		if session.Err() == nil {
			l.noteTrouble(err)
		}
		if err == nil {
			began := time.Now()
			l.use(session, conn, use)
			if time.Since(began) > beatInterval {
				pause = 0
			}
		}
		// A node that calls in is worth trying sooner.
		if l.heard() {
			pause = min(pause, beatInterval)
		}
		select {
		case <-time.After(pause):
		case <-session.Done():
		}
		pause = min(2*pause+beatInterval/10, longestRedial)
	}
}

// use also ends when the other side closes, which is how a killed process is noticed at once.
func (l *link) use(session context.Context, conn net.Conn, use func(ctx context.Context, conn net.Conn)) {
	ctx, cancel := context.WithCancel(session)
	defer cancel()
	defer closeWith(ctx, conn)()
	l.network.running.Go(func() {
		_, _ = io.Copy(io.Discard, conn) // Nothing comes back but the end.
		cancel()
	})
	use(ctx, conn)
}

// noteTrouble logs the refusals that only a person can mend. A removal is none: the cluster tells of that.
func (l *link) noteTrouble(err error) {
	l.update(func() {
		for _, lasting := range []error{ErrWrongSecret, ErrOtherCluster} {
			if errors.Is(err, lasting) && !errors.Is(l.trouble, lasting) {
				l.network.options.Logger.Error("cannot talk to a node", "node", l.node, "address", l.peer.Load().Address, "reason", err)
			}
		}
		l.trouble = err
	})
}

func (l *link) heard() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.missed < missedBeats
}

func (l *link) sendBeats(ctx context.Context, conn net.Conn) {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for encoder := json.NewEncoder(conn); encoder.Encode(l.ownBeat()) == nil; {
		select {
		case <-ticker.C:
		case <-l.news:
		case <-ctx.Done():
			return
		}
	}
}

func (l *link) ownBeat() (b beat) {
	l.network.mu.RLock()
	b.Draining = l.network.draining
	l.network.mu.RUnlock()
	if err := l.host.Health(time.Now()); err != nil {
		b.Problem = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.missed < missedBeats {
		b.Hears = l.boot
	}
	return b
}

// hear takes in the node's heartbeats.
func (l *link) hear(conn net.Conn) {
	l.mu.Lock()
	boot := l.boot
	l.mu.Unlock()
	for decoder := json.NewDecoder(conn); conn.SetReadDeadline(time.Now().Add(idleLimit)) == nil; {
		var b beat
		if decoder.Decode(&b) != nil {
			return
		}
		l.mu.Lock()
		if boot != l.boot {
			l.mu.Unlock()
			return
		}
		if l.missed >= missedBeats {
			signal(l.news)
		}
		if l.missed >= missedBeats || b != l.beat {
			signal(l.changed)
		}
		l.missed, l.beat = 0, b
		l.mu.Unlock()
	}
}
