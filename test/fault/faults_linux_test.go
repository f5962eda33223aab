package fault

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"caudal/test/harness"
)

// A fault strikes node a, perhaps with b and c, and is over when it returns.
type fault struct {
	name   string
	strike func(s *site, a, b, c int) error
}

// An outage leaves a majority. It begins, and returns what ends it.
type outage struct {
	name  string
	begin func(s *site, a, b, c int) (end func() error, err error)
}

var (
	kill = outage{"kill", func(s *site, a, _, _ int) (func() error, error) {
		return s.nodes[a].Restart, s.nodes[a].Kill()
	}}
	pause = outage{"pause", func(s *site, a, _, _ int) (func() error, error) {
		return func() error { return s.nodes[a].Signal(syscall.SIGCONT) }, s.nodes[a].Signal(syscall.SIGSTOP)
	}}
	isolate    = cutting("isolate", func(a, b, c int) []int { return []int{a, b, b, a, a, c, c, a} })
	mute       = cutting("cut all that a node sends", func(a, b, c int) []int { return []int{a, b, a, c} })
	deafen     = cutting("cut all that a node receives", func(a, b, c int) []int { return []int{b, a, c, a} })
	cutLink    = cutting("cut one link", func(a, b, _ int) []int { return []int{a, b, b, a} })
	cutOneWay  = cutting("cut one link one way", func(a, b, _ int) []int { return []int{a, b} })
	cutAllWays = cutting("cut every link", func(a, b, c int) []int { return []int{a, b, b, c, c, a} })
)

// cutting makes an outage of routes, which are pairs of a sender and a receiver.
func cutting(name string, routes func(a, b, c int) []int) outage {
	return outage{name, func(s *site, a, b, c int) (func() error, error) {
		for route := range slices.Chunk(routes(a, b, c), 2) {
			s.network.Cut(route[0], route[1])
		}
		reset := s.rng.IntN(2) == 0
		return func() error { s.network.Heal(reset); return nil }, nil
	}}
}

func (o outage) endingAfter(name string, wait func(*site) error) fault {
	return fault{o.name + name, func(s *site, a, b, c int) error {
		end, err := o.begin(s, a, b, c)
		return errors.Join(err, wait(s), end())
	}}
}

// brief ends before, while or after the others notice it.
func (o outage) brief() fault {
	return o.endingAfter(", briefly", func(s *site) error {
		rest(s.ctx, s.upTo(2*time.Second))
		return nil
	})
}

// lasting strikes a leader, and ends only when every client has got on in spite of it.
func (o outage) lasting() fault {
	return o.lastingUntil(func(s *site) error { return s.progress(1) })
}

// lastingBetweenTwo is for a cut that leaves both its nodes their majority, and so what they
// lead. A transaction waits if its coordinator is on one and a partition on the other.
func (o outage) lastingBetweenTwo() fault {
	return o.lastingUntil(func(s *site) error { return s.progressOf(1, false) })
}

func (o outage) lastingUntil(wait func(*site) error) fault {
	f := o.endingAfter("", wait)
	return fault{f.name, func(s *site, a, b, c int) error {
		order := []int{a, b, c}
		if err := s.leaderFirst(order); err != nil {
			return err
		}
		if order[0] != a {
			s.t.Log("instead:", order)
		}
		return f.strike(s, order[0], order[1], order[2])
	}}
}

var lostReplies = fault{"lose replies", func(s *site, _, _, _ int) error {
	s.loseReplies()
	return nil
}}

// crashDuringPause takes the majority away. The paused node wakes believing what it did, before the other is back or after.
var crashDuringPause = fault{"crash during a pause", func(s *site, a, b, _ int) error {
	err := s.nodes[a].Signal(syscall.SIGSTOP)
	rest(s.ctx, s.upTo(1500*time.Millisecond))
	err = errors.Join(err, s.nodes[b].Kill())
	woken := make(chan error)
	time.AfterFunc(s.upTo(time.Second), func() { woken <- s.nodes[a].Signal(syscall.SIGCONT) })
	rest(s.ctx, s.upTo(time.Second))
	return errors.Join(err, s.nodes[b].Restart(), <-woken)
}}

// killAll is a power cut for a volatile build.
var killAll = fault{"kill all", func(s *site, _, _, _ int) error {
	return errors.Join(harness.KillAll(s.nodes...), harness.RestartAll(s.nodes...))
}}

// wipe leaves the latest events on c alone, and gives the empty a and the lagging b time to elect a leader without them.
var wipe = fault{"wipe", func(s *site, a, b, c int) error {
	if err := s.awaitWhole(s.ctx); err != nil {
		return err
	}
	if err := errors.Join(s.nodes[b].Kill(), s.progress(1), harness.KillAll(s.nodes[a], s.nodes[c]), os.RemoveAll(s.nodes[a].DataDir)); err != nil {
		return err
	}
	started := make(chan error)
	go func() { started <- harness.RestartAll(s.nodes[a], s.nodes[b]) }()
	rest(s.ctx, 2*time.Second)
	// Another fault before a is rebuilt could take the majority away.
	return errors.Join(s.nodes[c].Restart(), <-started, s.awaitWhole(s.ctx))
}}

// rollingRestart goes on as soon as a node is ready, as an orchestrator does.
var rollingRestart = fault{"rolling restart", func(s *site, a, b, c int) error {
	for _, node := range []*harness.Process{s.nodes[a], s.nodes[b], s.nodes[c]} {
		if err := node.Restart(); err != nil {
			return err
		}
		if err := await(s.ctx, 5*progressPoll, func() error { return ready(node) }); err != nil {
			return err
		}
	}
	return nil
}}

func ready(node *harness.Process) error {
	reply, err := http.Get("http://" + node.Listeners["http"] + "/ready")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return errors.New("/ready answers " + reply.Status)
	}
	return nil
}

// suffer strikes with each fault once, or until -campaign has passed, in the
// seed's order. After each, every client must get on. It stops at the first error.
func (s *site) suffer(faults ...fault) error {
	defer func() { s.t.Logf("faults: %v", s.struck) }()
	if err := s.progress(1); err != nil {
		return err
	}
	for began, round := time.Now(), 0; round == 0 || time.Since(began) < *campaignLength; round++ {
		for _, i := range s.rng.Perm(len(faults)) {
			f, order := faults[i], s.rng.Perm(nodes)
			s.t.Logf("%s %s %v", time.Now().Format(time.StampMilli), f.name, order)
			s.struck[f.name]++
			s.troubled.Store(true)
			err := f.strike(s, order[0], order[1], order[2])
			if s.troubled.Store(false); err != nil {
				return err
			}
			if err := s.progress(1); err != nil {
				return err
			}
		}
	}
	return nil
}
