package peer

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/replica"
)

var errEarlierFailed = fmt.Errorf("%w: the batch was not sent, to keep it in order with another", replica.ErrNotLeader)

// Producer keeps one client's appends in order in each partition, wherever its
// leader goes. The zero value is ready, and holds nothing between appends.
type Producer struct {
	mu    sync.Mutex
	lanes map[address]*lane
	busy  atomic.Bool // there are lanes
}

// A courier takes appends to leaders.
type courier interface {
	route(address) (route, error)
	// deliver never blocks. It may tell a.Done before it returns.
	deliver(at address, to route, a *partition.Append)
}

// A lane is a producer's unfinished appends to one partition.
//
// All that are on their way have the same route. One that was refused is sent
// again, with those behind it, once they have all come back. After any other
// failure the client has to repeat it, so those behind it fail too.
type lane struct {
	producer *Producer
	courier  courier
	address  address

	// The rest is guarded by the producer's mutex.
	route    route
	away     int       // sent and not answered
	held     []*parcel // to be sent, in order
	refused  []*parcel
	count    uint64 // numbers the parcels
	accepted uint64 // the highest number that a leader took
	failed   bool   // since held was last empty

	sending, resting bool
	pause            time.Duration
}

// A parcel stands in as an append's Done until the outcome is final.
type parcel struct {
	*partition.Append
	done   interface{ Done() }
	lane   *lane
	number uint64
	giveUp time.Time
}

// Append starts a on its way to the leader, and never blocks. Calls from one
// goroutine keep their order. It borrows a until a.Done is told.
func (r *Router) Append(p *Producer, t *cluster.Topic, index int32, a *partition.Append, reach Reach) {
	placement := t.Partitions[index]
	a.Fence = 0
	if reach == HereOnly || len(placement.Replicas) == 1 && !placement.Moving() && !p.busy.Load() {
		if local := r.cluster.Partition(placement); local != nil {
			local.Append(a)
			return
		}
	}
	if reach == HereOnly {
		fail(a, replica.ErrNotLeader)
		return
	}
	p.append(r, address{t.ID, index}, a)
}

func (p *Producer) append(c courier, at address, a *partition.Append) {
	p.mu.Lock()
	l := p.lanes[at]
	if l == nil {
		if p.lanes == nil {
			p.lanes = map[address]*lane{}
		}
		l = &lane{producer: p, courier: c, address: at}
		p.lanes[at] = l
		p.busy.Store(true)
	}
	l.count++
	next := &parcel{Append: a, done: a.Done, lane: l, number: l.count, giveUp: time.Now().Add(patience)}
	a.Done, a.Err = next, nil
	l.held = append(l.held, next)
	l.sendHeld()
	p.mu.Unlock()
}

// sendHeld sends what may go now. It lets go of the mutex for each delivery.
func (l *lane) sendHeld() {
	if l.sending {
		return
	}
	l.sending = true
	for len(l.held) > 0 && len(l.refused) == 0 && !l.failed && !l.resting {
		to, err := l.courier.route(l.address)
		if err != nil || l.away > 0 && to != l.route {
			break
		}
		next := l.held[0]
		l.held[0] = nil
		l.held, l.route = l.held[1:], to
		l.away++
		l.producer.mu.Unlock()
		l.courier.deliver(l.address, to, next.Append)
		l.producer.mu.Lock()
	}
	l.sending = false
	l.settle()
}

// settle acts once nothing is on its way: it ends the lane, or plans the next attempt.
func (l *lane) settle() {
	switch p := l.producer; {
	case l.away > 0 || l.sending || l.resting:
	case len(l.held)+len(l.refused) == 0:
		delete(p.lanes, l.address)
		p.busy.Store(len(p.lanes) > 0)
	default:
		l.resting, l.pause = true, min(max(2*l.pause, shortestPause), longestPause)
		time.AfterFunc(l.pause, l.resume)
	}
}

func (l *lane) resume() {
	l.producer.mu.Lock()
	defer l.producer.mu.Unlock()
	slices.SortFunc(l.refused, func(a, b *parcel) int { return cmp.Compare(a.number, b.number) })
	l.held, l.refused = append(l.refused, l.held...), nil
	if err := l.hopeless(); err != nil {
		abandoned := l.held
		l.held, l.failed = nil, false
		l.producer.mu.Unlock()
		for _, p := range abandoned {
			p.Append.Done = p.done
			fail(p.Append, err)
		}
		l.producer.mu.Lock()
	}
	l.resting = false
	l.sendHeld()
}

// hopeless says why the held appends are not to be sent.
func (l *lane) hopeless() error {
	first := l.held[0]
	if l.failed || first.number < l.accepted {
		return errEarlierFailed
	}
	_, err := l.courier.route(l.address)
	switch {
	case err != nil && !wasRefused(err):
		return err
	case time.Now().After(first.giveUp):
		return cmp.Or(err, first.Err, replica.ErrNotLeader)
	}
	return nil
}

// Done is told by a partition or a link.
func (p *parcel) Done() {
	l, refused := p.lane, wasRefused(p.Err)
	l.producer.mu.Lock()
	l.away--
	switch {
	case refused:
		l.refused = append(l.refused, p)
	case p.Err == nil:
		l.accepted, l.pause = max(l.accepted, p.number), 0
	case len(l.held)+len(l.refused)+l.away > 0:
		l.failed = true
	}
	l.settle()
	l.producer.mu.Unlock()
	if !refused {
		p.Append.Done = p.done
		p.done.Done()
	}
}
