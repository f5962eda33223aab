package connect

import (
	"sync/atomic"

	"caudal/internal/service/connect/api"
)

// counts are what this node's tasks of one connector have done since the node started.
type counts struct{ records, filtered, deadLetters, retries, failures atomic.Int64 }

// tally is what one transaction adds to them.
type tally struct{ records, filtered, deadLetters int64 }

// add empties the tally.
func (c *counts) add(t *tally) {
	c.records.Add(t.records)
	c.filtered.Add(t.filtered)
	c.deadLetters.Add(t.deadLetters)
	*t = tally{}
}

func (s *Service) countsOf(r ref) *counts {
	found, _ := s.counts.LoadOrStore(r, new(counts))
	return found.(*counts)
}

func (s *Service) pruneCounts(c *catalog) {
	for r := range s.counts.Range {
		if c.definitions[r.(ref)] == nil {
			s.counts.Delete(r)
		}
	}
}

// Figures waits for no other node, so it may be a moment behind.
func (s *Service) Figures() (all []api.Figures) {
	c, leads := s.store.known.Load(), s.store.leads()
	if c == nil {
		return nil
	}
	for r, d := range c.definitions {
		n := s.namespace(r.Owner)
		found, ran := s.counts.Load(r)
		if n == nil || !ran && !leads {
			continue
		}
		f := api.Figures{Namespace: n.Name, Connector: r.Name, Ran: ran}
		if ran {
			own := found.(*counts)
			f.Records, f.Filtered, f.DeadLetters = own.records.Load(), own.filtered.Load(), own.deadLetters.Load()
			f.Retries, f.Failures = own.retries.Load(), own.failures.Load()
		}
		if leads {
			f.States = map[api.State]int{}
			for _, task := range s.status(c, d).Tasks {
				if f.States[task.State]++; task.State == api.Running && task.Trace != "" {
					f.Retrying++
				}
			}
		}
		all = append(all, f)
	}
	return all
}
