package partition

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"caudal/internal/replica"
	"caudal/internal/storage"
)

const choreInterval = time.Second

// Spec describes a partition that this node holds.
type Spec struct {
	Replica replica.Spec
	Config  Config
}

// Set holds a node's partitions, enforces their retention, and compacts them.
type Set struct {
	host   *replica.Host
	logger *slog.Logger

	// changing orders Ensure and Remove.
	changing sync.Mutex
	mu       sync.RWMutex
	open     map[replica.ID]*Partition
	// all lists open, and compacted those of them that are. all is nil after a change.
	all, compacted []*Partition

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// NewSet starts an empty set. Close it before the host.
func NewSet(host *replica.Host, logger *slog.Logger) *Set {
	ctx, stop := context.WithCancel(context.Background())
	s := &Set{host: host, logger: logger, open: map[replica.ID]*Partition{}, stop: stop}
	s.stopped.Go(func() { repeat(ctx, s.doChores) })
	s.stopped.Go(func() { repeat(ctx, s.clean) })
	return s
}

// Close stops retention and compaction.
func (s *Set) Close() {
	s.stop()
	s.stopped.Wait()
}

// Get returns an open partition, or nil.
func (s *Set) Get(id replica.ID) *Partition {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.open[id]
}

// Ensure opens or reconfigures partitions, and waits until those that need no
// other replica lead. The end of ctx ends only the wait.
func (s *Set) Ensure(ctx context.Context, specs []Spec) error {
	opened, err := s.openMissing(specs)
	for _, p := range opened {
		if err == nil && !p.Status().Leading {
			if err = p.replica.AwaitLeader(ctx); errors.Is(err, replica.ErrNotLeader) {
				err = nil
			}
		}
	}
	return err
}

// openMissing returns the new partitions that are meant to have one replica.
func (s *Set) openMissing(specs []Spec) ([]*Partition, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	var opened []*Partition
	var openings []replica.Opening
	for _, spec := range specs {
		if p := s.Get(spec.Replica.ID); p != nil {
			p.configure(spec.Config)
			if !p.plan.Equal(spec.Replica.Plan) {
				p.plan = spec.Replica.Plan
				p.replica.SetPlan(p.plan)
			}
			continue
		}
		p := &Partition{id: spec.Replica.ID, plan: spec.Replica.Plan}
		p.config.Store(&spec.Config)
		spec.Replica.Essential = spec.Config.Essential
		opened = append(opened, p)
		openings = append(openings, replica.Opening{Spec: spec.Replica, Machine: (*machine)(p)})
	}
	if len(openings) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.all = nil
		return nil, nil
	}
	replicas, err := s.host.OpenAll(openings)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range replicas {
		p := opened[i]
		p.replica = r
		s.open[p.id] = p
	}
	s.all = nil
	return slices.DeleteFunc(opened[:len(replicas)], func(p *Partition) bool { return len(p.plan.Voters) > 1 }), err
}

// Remove deletes partitions and their files, whether they are open or not.
func (s *Set) Remove(ids []replica.ID) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.mu.Lock()
	for _, id := range ids {
		delete(s.open, id)
	}
	s.all = nil
	s.mu.Unlock()
	s.host.Remove(ids)
}

func (s *Set) list() (all, compacted []*Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = slices.Collect(maps.Values(s.open))
		s.compacted = slices.DeleteFunc(slices.Clone(s.all), func(p *Partition) bool { return !p.config.Load().Compaction.Enabled })
	}
	return s.all, s.compacted
}

func repeat(ctx context.Context, task func(context.Context, time.Time)) {
	ticker := time.NewTicker(choreInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			task(ctx, time.Now())
		case <-ctx.Done():
			return
		}
	}
}

// clean compacts one partition at a time, which bounds its memory and its share of the disk.
func (s *Set) clean(ctx context.Context, _ time.Time) {
	_, compacted := s.list()
	for _, p := range compacted {
		// The passes before may have taken long, and a tombstone's time must count from this one.
		if err := p.clean(ctx, time.Now(), maxPassKeys); err != nil {
			s.logger.Error("cannot compact a partition; will try again", "replica", p.id, "error", err)
		}
	}
}

// doChores proposes for all partitions at once, so that they share journal rounds.
// A group that cannot commit holds up only its own chores.
func (s *Set) doChores(ctx context.Context, now time.Time) {
	all, _ := s.list()
	for _, p := range all {
		if ctx.Err() != nil {
			return
		}
		if p.choresInFlight.Load() > 0 {
			continue
		}
		commands, err := p.chores(now)
		if err != nil && !errors.Is(err, ErrOutOfRange) {
			s.logger.Error("retention cannot read a partition", "replica", p.id, "error", err)
		}
		for _, c := range commands {
			p.choresInFlight.Add(1)
			p.replica.Submit(step{
				func(replica.Proposing) ([]byte, error) { return storage.CommandData(c), nil },
				func(error) { p.choresInFlight.Add(-1) }, // After a failure, the next check proposes it again.
			})
		}
	}
}
