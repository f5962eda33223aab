package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"caudal/internal/load"
)

const (
	// diskBudget bounds the events that all servers hold at one time. A round
	// that reaches its share ends early.
	diskBudget = 24e9
	// backlogPerSecond makes a drain last about as long as the other rounds.
	backlogPerSecond = 700e6
)

// roundLimit gives a share to each binary, to Kafka and to the disk. The slower peers need less than one together.
func (s settings) roundLimit() load.Limit {
	return load.Limit{Time: s.round, Bytes: diskBudget / int64((len(s.builds)+3)*(s.rounds+1)*s.nodes)}
}

func (s settings) backlog() int64 {
	return int64(min(s.round.Seconds()*backlogPerSecond, diskBudget/float64(len(s.builds)+3)) / float64(s.nodes))
}

// A lane is one of the things that take turns: mostly a workload's topic and clients on one server.
type lane struct {
	// Generator is nil unless the server has topics.
	*load.Generator
	name   string
	server *server
	run    func(context.Context, load.Limit) (load.Result, error)
	verify func(context.Context) error
	// close returns once the files are gone, so that no later round pays for that.
	close func(context.Context) error
	// warm lanes need no round that does not count.
	warm bool
}

// newTopic is new each time, since a Kafka that someone else runs may hold leftovers.
func newTopic(w load.Workload) string { return "bench-" + w.Name + "-" + rand.Text()[:8] }

// open makes a lane that lasts until the trial ends. What the target leaves out is the usual, on the plain port.
func (c *contest) open(ctx context.Context, name string, s *server, w load.Workload, t load.Target) (*lane, error) {
	if t.Topic, t.Backlog = newTopic(w), cmp.Or(t.Backlog, c.backlog()); t.Endpoint == nil {
		t.Endpoint = s.endpoint(false)
	}
	g, err := load.Open(ctx, t, w)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l := &lane{Generator: g, name: name, server: s, run: g.Run, verify: g.Verify}
	l.close = func(ctx context.Context) error {
		if c.disposable {
			g.Abandon()
			return nil
		}
		if err := g.Close(); err != nil || ctx.Err() != nil || s.awaitDeletion == nil {
			return err
		}
		return s.awaitDeletion(ctx, t.Topic)
	}
	c.lanes = append(c.lanes, l)
	return l, nil
}

// openSolo is open on a server of the lane's own.
func (c *contest) openSolo(ctx context.Context, name string, nodes int, w load.Workload, extra ...string) (*lane, error) {
	s, err := c.solo(ctx, nodes, extra...)
	if err != nil {
		return nil, err
	}
	return c.open(ctx, name, s, w, load.Target{})
}

func (c *contest) closeLanes(ctx context.Context) (err error) {
	for _, l := range c.lanes {
		err = errors.Join(err, l.close(ctx))
	}
	c.lanes = nil
	return err
}

// takeTurns gives each lane its rounds, and shows those that count to record.
func (c *contest) takeTurns(ctx context.Context, name string, lanes []*lane, limit load.Limit, record func(*lane, sample)) error {
	if err := c.awaitCalmDisk(ctx); err != nil {
		return err
	}
	for number := range c.rounds + 1 {
		for _, l := range lanes {
			limit := limit
			// Round 0 connects the clients and opens the partitions' files, and does not count.
			if number == 0 && l.warm {
				continue
			} else if number == 0 {
				limit.Time /= 2
			}
			s, err := l.round(ctx, limit)
			if err != nil {
				return fmt.Errorf("%s, round %d: %w", l.name, number, err)
			}
			log.Printf("%s: round %d, %s: %d events in %v", name, number, l.name, s.Events, s.Elapsed.Round(time.Millisecond))
			if c.peaks[l.name] = max(c.peaks[l.name], s.server.peak); number > 0 {
				record(l, s)
			}
		}
	}
	for _, l := range lanes {
		if l.server.profileURL != "" {
			if err := c.profile(ctx, l, name, limit); err != nil {
				return fmt.Errorf("profile %s: %w", l.name, err)
			}
		}
	}
	return nil
}

// A sample is one round in one lane.
type sample struct {
	load.Result
	// server has the CPU and disk traffic of the round alone.
	server    usage
	clientCPU time.Duration
	// idle is the time for which the machine's cores had nothing to run.
	idle time.Duration
	// elections are counted on a cluster only.
	elections int64
}

func (s sample) eventsPerSecond() float64 { return float64(s.Events) / s.Elapsed.Seconds() }
func (s sample) mbPerSecond() float64     { return float64(s.Bytes) / 1e6 / s.Elapsed.Seconds() }
func (s sample) cpuPerEvent() float64     { return s.server.cpu.Seconds() * 1e6 / float64(s.Events) }
func (s sample) cpuPerGB() float64        { return s.server.cpu.Seconds() * 1e9 / float64(s.Bytes) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
func megabytes(bytes int64) float64        { return float64(bytes) / 1e6 }

func (l *lane) round(ctx context.Context, limit load.Limit) (s sample, err error) {
	runtime.GC()
	epochsBefore, epochsErr := l.epochs(ctx)
	if err := errors.Join(epochsErr, syncDisks(ctx)); err != nil {
		return s, err
	}
	before, err := l.server.beginRound()
	if err != nil {
		return s, err
	}
	clientBefore, idleBefore, clockErr := machineTimes()
	if s.Result, err = l.run(ctx, limit); err != nil {
		return s, err
	}
	client, idle, err := machineTimes()
	s.clientCPU, s.idle = client-clientBefore, idle-idleBefore
	// What a server does just after its last acknowledgement is part of the round's cost.
	if err := errors.Join(clockErr, err, syncDisks(ctx)); err != nil {
		return s, err
	}
	if s.server, err = l.server.endRound(before); err != nil {
		return s, err
	}
	epochs, err := l.epochs(ctx)
	s.elections = epochs - epochsBefore
	return s, errors.Join(err, l.verify(ctx))
}

func (l *lane) epochs(ctx context.Context) (int64, error) {
	if len(l.server.pids) <= 1 {
		return 0, nil
	}
	return l.Epochs(ctx)
}

// machineTimes are the generator's CPU, and the idle time of all cores.
func machineTimes() (own, idle time.Duration, _ error) {
	own, ownErr := cpuTime(os.Getpid())
	idle, idleErr := idleTime()
	return own, idle, errors.Join(ownErr, idleErr)
}
