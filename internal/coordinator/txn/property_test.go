package txn

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"caudal/internal/coordinator"
	"caudal/internal/record"
)

// Clients of both protocols share one id. Any of their requests, and any marker,
// may arrive late, twice or never, while leaders change and transactions time out.
func TestNoTransactionHangsTearsOrLeaksIntoTheNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{world: newWorld(), t: t, given: map[Producer]*client{}, decisions: map[numbered]bool{}}
		s.mark = s.sendMarkers
		s.startClient(t)
		if rapid.Bool().Draw(t, "few epochs are left") {
			s.skipEpochs(spentEpoch - 5)
			s.startClient(t)
		}
		faults := []func(*rapid.T){
			s.loseLeader, s.repeat, s.recover, s.startClient,
			func(*rapid.T) { s.compact() },
			func(t *rapid.T) { s.wait(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
		}
		// Each round is a transaction, unless a fault comes between its steps.
		steps := []func(*rapid.T){s.write, s.write, s.repeat, s.finish, func(*rapid.T) { s.finishEffects() }}
		for range rapid.IntRange(4, 16).Draw(t, "rounds") {
			for _, next := range steps {
				if rapid.IntRange(0, 3).Draw(t, "fault") == 3 {
					faults[rapid.IntRange(0, len(faults)-1).Draw(t, "kind")](t)
					s.checkLog(t)
				}
				next(t)
			}
		}
		s.settle()
		for _, message := range slices.Clone(s.messages) {
			message()
		}
		s.settle()
		s.checkOutcomes()
	})
}

type simulation struct {
	*world
	t          *rapid.T
	clients    []*client
	attempts   []*attempt
	partitions [3]partitionModel
	messages   []func() // all that were ever sent
	given      map[Producer]*client
	decisions  map[numbered]bool
}

type numbered struct{ producer, serial int64 }

type client struct {
	secondVersion bool
	producer      Producer
	attempt       *attempt // nil while it has no epoch to write in
}

// An attempt is a transaction as its client sees it.
type attempt struct {
	client             *client
	writes             []*write
	ending, commit, ok bool
}

type write struct{ stored, committed bool }

// partitionModel applies a partition's rules to each producer id.
type partitionModel map[int64]*standing

type standing struct {
	epoch int16
	ended int64
	open  []*write
}

func (p *partitionModel) of(id int64) *standing {
	if *p == nil {
		*p = partitionModel{}
	}
	if (*p)[id] == nil {
		(*p)[id] = &standing{}
	}
	return (*p)[id]
}

// send delivers most messages at once.
func (s *simulation) send(t *rapid.T, message func()) {
	s.messages = append(s.messages, message)
	if rapid.IntRange(0, 4).Draw(t, "delay") < 4 {
		message()
	}
}

func (s *simulation) repeat(t *rapid.T) {
	s.messages[len(s.messages)-1-rapid.IntRange(0, len(s.messages)-1).Draw(t, "age")]()
}

func (s *simulation) client(t *rapid.T) *client {
	return s.clients[len(s.clients)-1-min(len(s.clients)-1, rapid.IntRange(0, 5).Draw(t, "client")/5)]
}

func (s *simulation) adopt(c *client, p Producer) {
	if holder := s.given[p]; holder != nil && holder != c || p.Epoch == spentEpoch {
		s.t.Fatalf("%v must not be given out", p)
	}
	s.given[p] = c
	c.producer, c.attempt = p, &attempt{client: c}
	s.attempts = append(s.attempts, c.attempt)
}

func (s *simulation) startClient(t *rapid.T) {
	c := &client{secondVersion: rapid.IntRange(0, 3).Draw(t, "version") < 3, producer: NoProducer}
	s.clients = append(s.clients, c)
	request := s.initRequest(c)
	s.messages = append(s.messages, request)
	request()
}

func (s *simulation) recover(t *rapid.T) {
	c := s.client(t)
	c.attempt = nil
	s.send(t, s.initRequest(c))
}

func (s *simulation) initRequest(c *client) func() {
	current := c.producer
	return func() {
		s.init(InitRequest{10 * time.Second, current, false}, func(p Producer, err error) {
			if err == nil && c.attempt == nil && c.producer == current {
				s.adopt(c, p)
			}
		})
	}
}

func (s *simulation) write(t *rapid.T) {
	c := s.client(t)
	if c.attempt == nil || c.attempt.ending {
		return
	}
	w, p, index := &write{}, c.producer, rapid.Int32Range(0, 2).Draw(t, "partition")
	c.attempt.writes = append(c.attempt.writes, w)
	r := EnrollRequest{Producer: p, Participants: []Participant{partitionOf(index)}}
	if !c.secondVersion {
		add := r
		s.send(t, func() { s.enroll(add, func(Enrollment, error) {}) })
		r.VerifyOnly = true
	}
	late := rapid.IntRange(0, 4).Draw(t, "delay after the coordinator") == 4
	s.send(t, func() {
		s.enroll(r, func(e Enrollment, err error) {
			if err != nil || len(e.Missing) > 0 {
				return
			}
			store := func() {
				if at := s.partitions[index].of(p.ID); !w.stored && p.Epoch >= at.epoch && e.Serial > at.ended {
					w.stored, at.epoch, at.open = true, p.Epoch, append(at.open, w)
				}
			}
			if s.messages = append(s.messages, store); !late {
				store()
			}
		})
	})
}

func (s *simulation) finish(t *rapid.T) {
	c := s.client(t)
	a := c.attempt
	if a == nil {
		return
	}
	if !a.ending {
		a.ending = true
		a.commit = !slices.ContainsFunc(a.writes, func(w *write) bool { return !w.stored }) && len(a.writes) > 0 && rapid.IntRange(0, 2).Draw(t, "abort") < 2
	}
	r, heard := EndRequest{c.producer, a.commit, c.secondVersion}, rapid.IntRange(0, 4).Draw(t, "lose the reply") < 4
	s.send(t, func() {
		s.end(r, func(p Producer, err error) {
			if a.ok = a.ok || err == nil; err == nil && heard && c.attempt == a {
				s.adopt(c, p)
			}
		})
	})
}

// sendMarkers keeps each marker, to arrive again.
func (s *simulation) sendMarkers(e Ending) {
	m := e.Marker
	if commit, known := s.decisions[numbered{m.ProducerID, m.Serial}]; known && commit != m.Commit {
		s.t.Fatalf("%+v reverses a decision", m)
	}
	s.decisions[numbered{m.ProducerID, m.Serial}] = m.Commit
	for _, p := range e.Participants {
		store := func() { s.partitions[p.Index].of(m.ProducerID).take(m) }
		s.messages = append(s.messages, store)
		store()
	}
}

func (at *standing) take(m record.Marker) {
	if m.Serial <= at.ended {
		return
	}
	for _, w := range at.open {
		w.committed = m.Commit
	}
	*at = standing{epoch: max(at.epoch, m.ProducerEpoch), ended: m.Serial}
}

func (s *simulation) loseLeader(t *rapid.T) {
	if rapid.Bool().Draw(t, "after its markers") {
		for _, e := range s.effects {
			e.Do(context.Background(), s.epoch)
		}
	}
	s.failOver()
}

func (s *simulation) settle() {
	for s.wait(time.Minute); len(s.effects) > 0; s.wait(time.Minute) {
		s.finishEffects()
	}
}

func (s *simulation) checkLog(t *rapid.T) {
	live := slices.Collect(s.machine.Live())
	for _, log := range [][]coordinator.Record{s.log, reversed(live)} {
		if loaded := slices.Collect(s.load(log).Live()); !reflect.DeepEqual(loaded, live) {
			t.Fatalf("the log gives %x, and the machine has %x", loaded, live)
		}
	}
}

func reversed(records []coordinator.Record) []coordinator.Record {
	records = slices.Clone(records)
	slices.Reverse(records)
	return records
}

func (s *simulation) checkOutcomes() {
	for i, p := range s.partitions {
		for id, at := range p {
			if len(at.open) > 0 {
				s.t.Fatalf("producer %d has a transaction hanging in partition %d", id, i)
			}
		}
	}
	for i, a := range s.attempts {
		if !a.client.secondVersion {
			continue // the classic protocol cannot tell a late request from a new one
		}
		for _, w := range a.writes {
			switch {
			case w.committed && !a.commit:
				s.t.Fatalf("transaction %d has committed unasked", i)
			case w.committed != a.writes[0].committed:
				s.t.Fatalf("transaction %d is torn", i)
			case a.ok && a.commit && !w.committed:
				s.t.Fatalf("transaction %d is lost", i)
			}
		}
	}
}
