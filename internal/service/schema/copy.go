package schema

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"caudal/internal/coordinator/ledger"
)

// Copy is a registry on its way to a pair's secondary.
type Copy struct {
	Revision uint64   `json:"revision"`
	LastID   int32    `json:"last_id"`
	Settings Settings `json:"settings,omitzero"`
	// Keys are all of its records, and Changed those that the receiver may not have.
	Keys    []string                   `json:"keys"`
	Changed map[string]json.RawMessage `json:"changed"`
}

// records gives a state's entries by key, without the head.
func (s *state) records() map[string]any {
	all := make(map[string]any, len(s.schemas)+len(s.subjects)+len(s.groups))
	for id, schema := range s.schemas {
		all[schemaKey(id)] = schema
	}
	for name, sub := range s.subjects {
		all[subjectPrefix+name] = sub
	}
	for name, group := range s.groups {
		all[groupPrefix+name] = group
	}
	return all
}

// Export returns what has changed in a namespace's registry after a revision, which is 0 for
// all of it. It returns nil if nothing has.
func (s *Service) Export(ctx context.Context, namespace string, since uint64) (*Copy, error) {
	store, err := s.store(namespace)
	for err == nil {
		var now *state
		if now, err = store.fresh(ctx); err != nil || since > 0 && now.revision == since {
			break
		}
		if since > now.revision { // A recovery of the cluster has lost commits.
			since = 0
		}
		var page ledger.Page
		if page, err = s.ledger.ReadAll(ctx, store.book, ledger.Query{Since: since}); err != nil {
			break
		}
		// Every commit sets the head, which is read last.
		if n := len(page.Entries); n > 0 && page.Entries[n-1].Version != now.revision {
			continue
		}
		c := &Copy{now.revision, now.head.LastID, now.head.Settings, slices.Collect(maps.Keys(now.records())), map[string]json.RawMessage{}}
		for _, e := range page.Entries {
			if e.Key != headKey {
				c.Changed[e.Key] = e.Value
			}
		}
		return c, nil
	}
	return nil, err
}

// Import makes a namespace's registry the one that was exported, ids included. Each
// of its commits is made only if allowed passes after the registry was read for it.
func (s *Service) Import(ctx context.Context, namespace string, c *Copy, allowed func() error) (changed bool, _ error) {
	store, err := s.store(namespace)
	if err != nil {
		return false, err
	}
	// Schemas sort before the subjects that name them.
	pending := slices.Sorted(maps.Keys(c.Changed))
	for last := false; !last; {
		taken := 0
		made, err := store.change(ctx, func(e *edit) (err error) {
			if err = allowed(); err == nil {
				taken, last, err = e.take(c, pending)
			}
			return err
		})
		if changed = changed || made != nil; err != nil {
			return changed, err
		}
		pending = pending[taken:]
	}
	return changed, nil
}

// take plans as much of a copy as fits into one commit.
func (e *edit) take(c *Copy, pending []string) (taken int, last bool, _ error) {
	have, room := e.records(), ledger.MaxCommit/2
	e.newHead.LastID, e.newHead.Settings = c.LastID, c.Settings
	for i, key := range pending {
		value := c.Changed[key]
		stored, err := json.Marshal(have[key])
		if err != nil {
			return 0, false, err
		}
		if bytes.Equal(stored, value) {
			continue
		}
		// A record that does not load would make the whole registry unreadable.
		if err := emptyState().load(ledger.Entry{Key: key, Value: value}); err != nil {
			return 0, false, err
		}
		if room -= len(key) + len(value); room < 0 && len(e.put) > 0 {
			return i, false, nil
		}
		e.put[key] = value
	}
	for _, key := range c.Keys {
		delete(have, key)
	}
	// Subjects go before the schemas that they name.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(have))) {
		if room -= len(key); room < 0 {
			return len(pending), false, nil
		}
		e.remove = append(e.remove, key)
	}
	return len(pending), true, nil
}

// removesSchema reports what only an import does, and what no copy of the book can follow in steps.
func (e *edit) removesSchema() bool {
	return slices.ContainsFunc(e.remove, func(key string) bool { return strings.HasPrefix(key, schemaPrefix) })
}

// InUse reports whether a namespace's registry has a subject or a group.
func (s *Service) InUse(ctx context.Context, namespace string) (bool, error) {
	store, err := s.store(namespace)
	if err != nil {
		return false, err
	}
	now, err := store.fresh(ctx)
	return err == nil && len(now.subjects)+len(now.groups) > 0, err
}
