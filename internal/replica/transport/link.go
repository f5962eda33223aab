package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/replica"
)

const (
	beatInterval = 100 * time.Millisecond
	// Checks are counted, not time, so that a node that was itself held up does not blame its peers.
	missedBeats = 12
	// A peer that the metadata does not list is forgotten after this many.
	forgetAfter = 100
)

// link is all that goes on between this node and another.
type link struct {
	network *Network
	host    *replica.Host
	node    int32
	client  *http.Transport
	ctx     context.Context
	stop    context.CancelFunc

	// peer is published by watch alone.
	peer atomic.Pointer[Peer]
	// changed wakes watch, and news the sender of heartbeats.
	changed, news chan struct{}
	outbox        outbox
	inbox         inbox

	mu sync.Mutex
	// listed is the metadata's address for the node, and told its own.
	listed, told string
	boot         string
	// missed counts the checks since the node was last heard.
	missed int
	beat   beat
	// trouble is why the node cannot be reached, or nil.
	trouble error
	// carrying means that Raft's stream to the node is open. opened counts such streams.
	carrying bool
	opened   int
	// session ends when the node goes down.
	session    context.Context
	endSession context.CancelFunc
}

// startLink is called with the network's mutex held.
func (n *Network) startLink(node int32, address string) *link {
	l := &link{
		network: n, host: n.host, node: node, client: n.newClient(), missed: missedBeats,
		changed: make(chan struct{}, 1), news: make(chan struct{}, 1),
	}
	l.outbox.filled = make(chan struct{}, 1)
	l.ctx, l.stop = context.WithCancel(n.ctx)
	l.session, l.endSession = context.WithCancel(l.ctx)
	l.peer.Store(&Peer{Node: node, Address: address, Since: time.Now(), Problem: "it has not been heard from"})
	n.running.Go(l.watch)
	n.running.Go(func() { l.keepOpen(beatPath, l.sendBeats) })
	n.running.Go(func() { l.keepOpen(raftPath, l.carry) })
	return l
}

// update changes the link's state, and has watch look at it.
func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	signal(l.changed)
}

func (l *link) list(address string) {
	l.update(func() {
		if address != l.listed && address != "" && l.missed >= missedBeats {
			l.told = ""
		}
		l.listed = address
	})
}

// introduce takes in who calls. Two processes must not act as one node, so a new
// one is admitted only once the old has fallen silent.
func (l *link) introduce(address, boot string) (err error) {
	l.update(func() {
		switch {
		case boot == l.boot:
		case l.missed < missedBeats && address != l.told:
			err = fmt.Errorf("node %d is already running at %s", l.node, l.told)
			return
		default:
			l.boot, l.beat, l.missed = boot, beat{}, missedBeats
			// What was opened for its last run leads nowhere. Nothing has been opened for a first.
			if l.told != "" {
				l.renewSession()
			}
		}
		l.told = address
	})
	return err
}

func (l *link) renewSession() {
	l.endSession()
	l.session, l.endSession = context.WithCancel(l.ctx)
}

func (l *link) currentSession() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}

// whileUp returns a context that also ends when the node goes down.
func (l *link) whileUp(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(l.currentSession(), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// problemLocked says why the node is not up, or is nil.
func (l *link) problemLocked() error {
	switch {
	case l.ctx.Err() != nil:
		return ErrRemoved
	case l.trouble != nil && (l.missed >= missedBeats || !l.carrying):
		return l.trouble
	case l.missed >= missedBeats:
		return errors.New("its heartbeats have stopped")
	case l.beat.Problem != "":
		return errors.New(l.beat.Problem)
	case l.beat.Hears != l.network.boot:
		return errors.New("it does not hear this node")
	case !l.carrying:
		return errors.New("there is no connection to it")
	}
	return l.host.Health(time.Now())
}

// watch decides whether the node is up, and tells the host in order.
func (l *link) watch() {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	var boot string
	var opened int
	for l.ctx.Err() == nil {
		tick := false
		select {
		case <-ticker.C:
			tick = true
		case <-l.changed:
		case <-l.ctx.Done():
		}
		l.mu.Lock()
		if tick {
			if l.missed++; l.missed == missedBeats {
				signal(l.news)
			}
		}
		was, now := *l.peer.Load(), Peer{Node: l.node, Address: cmp.Or(l.told, l.listed), Up: true, Draining: l.beat.Draining}
		if problem := l.problemLocked(); problem != nil {
			now.Up, now.Draining, now.Problem = false, false, problem.Error()
		}
		restarted, reopened := boot != l.boot, opened != l.opened
		boot, opened = l.boot, l.opened
		if was.Up && !now.Up {
			l.renewSession()
		}
		forget := l.listed == "" && l.missed > missedBeats+forgetAfter
		l.mu.Unlock()
		l.publish(was, now, restarted, reopened)
		if forget {
			l.stop()
		}
	}
	l.publish(*l.peer.Load(), Peer{Node: l.node, Problem: ErrRemoved.Error()}, false, false)
	l.client.CloseIdleConnections()
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	delete(l.network.links, l.node)
}

func (l *link) publish(was, now Peer, restarted, reopened bool) {
	if was.Up && (!now.Up || restarted) {
		l.host.PeerDown(l.node)
		l.client.CloseIdleConnections()
	}
	if now.Draining != was.Draining {
		l.host.PeerDraining(l.node, now.Draining)
	}
	if now.Up && (!was.Up || restarted || reopened) {
		l.host.PeerUp(l.node)
	}
	if now.Since = was.Since; now == was {
		return
	}
	switch logger := l.network.options.Logger; {
	case now.Up != was.Up && now.Up:
		now.Since = time.Now()
		logger.Info("a node is up", "node", l.node, "address", now.Address)
	case now.Up != was.Up:
		if now.Since = time.Now(); l.ctx.Err() == nil {
			logger.Warn("a node is down", "node", l.node, "reason", now.Problem)
		}
	}
	l.peer.Store(&now)
	l.network.notify()
}
