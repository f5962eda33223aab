// Package schema is the schema registry: one store for each namespace, kept in a book of the ledger.
//
// A node works on its own copy of a book, which it brings up to date before it
// answers. A change is planned on that copy, with no lock of the ledger held, and
// commits only if the book has not moved meanwhile. A namespace that uses no
// schemas costs nothing, and nothing runs between requests.
package schema

import (
	"context"
	"fmt"
	"sync"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

// Limits on a namespace's registry. An SKU has its own for bytes, and may have lower ones for the rest.
const (
	MaxVersions          = 20_000 // of all subjects, and also the number of subjects
	MaxVersionsOfSubject = 10_000
	MaxGroups            = 1000
	MaxBytes             = 128 << 20
)

// Service reaches every namespace's registry from this node.
type Service struct {
	cluster *cluster.Cluster
	ledger  *ledger.Ledger
	stores  sync.Map // *store by the namespace's id
	parser  *parser
}

// Open also has the broker check events against their topics' schemas.
func Open(b *broker.Broker) *Service {
	s := &Service{cluster: b.Cluster(), ledger: b.Ledger(), parser: newParser()}
	b.CheckBatchesWith(s.checkBatch)
	return s
}

func (s *Service) store(namespace string) (*store, error) {
	view := s.cluster.View()
	n := view.Namespace(namespace)
	if n == nil {
		return nil, fmt.Errorf("%w: %q", cluster.ErrUnknownNamespace, namespace)
	}
	found, ok := s.stores.Load(n.ID)
	if !ok {
		for id := range s.stores.Range {
			if !view.Has(id.(cluster.ID)) {
				s.stores.Delete(id)
			}
		}
		found, _ = s.stores.LoadOrStore(n.ID, newStore(s.ledger, n.ID))
	}
	return found.(*store), nil
}

// Registry is a namespace's registry, as far as a session may use it. It authorizes each call and audits each change.
type Registry struct {
	service *Service
	session *broker.Session
}

// For returns the registry of the session's namespace.
func (s *Service) For(session *broker.Session) Registry { return Registry{s, session} }

// MayRead reports why the session may not read schemas.
func (r Registry) MayRead() error { return r.session.Authorize(access.ReadSchemas, "") }

func (r Registry) open(op access.Operation) (*store, error) {
	if err := r.session.Authorize(op, ""); err != nil {
		return nil, err
	}
	return r.service.store(r.session.Namespace())
}

// read sees every change that had returned, on any node.
func (r Registry) read(ctx context.Context) (*state, error) {
	store, err := r.open(access.ReadSchemas)
	if err != nil {
		return nil, err
	}
	return store.fresh(ctx)
}

// change makes the edit that plan fills in, and audits it unless it is empty. plan may be called again.
func (r Registry) change(ctx context.Context, op access.Operation, what string, plan func(*edit) error) error {
	store, err := r.open(op)
	if err != nil {
		return err
	}
	made, err := store.change(ctx, plan)
	if made != nil {
		r.session.Audit(what, made.details...)
	}
	if err != nil {
		return err
	}
	// A failover that has begun meanwhile may have copied the registry already.
	return r.session.ConfirmPrimary()
}

func (r Registry) limits() cluster.Limits {
	return r.service.cluster.View().Namespace(r.session.Namespace()).Limits()
}
