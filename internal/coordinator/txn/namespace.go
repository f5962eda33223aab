package txn

import (
	"context"

	"caudal/internal/coordinator"
)

// Forget removes the ids that one shard has of a deleted namespace. Their transactions
// get no markers, since its topics and groups go too.
func (s *Service) Forget(ctx context.Context, shard int32, namespace string) error {
	return coordinator.Forget(ctx, s.options.Cluster, s.runtime.Shards()[shard], namespace, (*machine).forgetNamespace)
}

func (m *machine) forgetNamespace(st *step, namespace string) (done bool) {
	for id, t := range m.transactions {
		if st.IsLarge() {
			return false
		}
		if id.Namespace == namespace {
			m.discard(st, t)
		}
	}
	return true
}

func (m *machine) discard(st *step, t *transaction) {
	for _, w := range t.waiters {
		w.fail(st, ErrWrongProducer)
	}
	m.alarms.Delete(t)
	delete(m.transactions, t.id)
	if m.counts[t.id.Namespace]--; m.counts[t.id.Namespace] == 0 {
		delete(m.counts, t.id.Namespace)
	}
	st.Delete(statusKey(t.id))
}
