package broker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/replica/transport"
)

const (
	storageInterval = 30 * time.Second
	storageTimeout  = 5 * time.Second
	storageCall     = "broker.stored-bytes"

	vacateTimeout = 30 * time.Second
	vacatePause   = time.Second
)

// tenants is the upkeep of namespaces. It has a timer only while one has an SKU or is being deleted.
type tenants struct {
	// full has, by name, the namespaces that store more than their SKU allows. It is nil if none does.
	full atomic.Pointer[map[string]*cluster.Namespace]

	stop    context.CancelFunc
	running sync.WaitGroup
}

func (b *Broker) openTenants() {
	transport.Handle(b.cluster.Network(), storageCall, func(context.Context, int32, struct{}) (map[cluster.ID]int64, error) {
		return b.bytesLedHere(), nil
	})
	var ctx context.Context
	ctx, b.tenants.stop = context.WithCancel(context.Background())
	b.tenants.running.Go(func() { b.tendNamespaces(ctx) })
}

func (b *Broker) closeTenants() {
	b.tenants.stop()
	b.tenants.running.Wait()
}

func (b *Broker) tendNamespaces(ctx context.Context) {
	changed := make(chan struct{}, 1)
	b.cluster.Watch(changed)
	defer b.cluster.Unwatch(changed)
	var measure, vacate <-chan time.Time
	var seen *cluster.View
	for {
		view := b.cluster.View()
		if measure == nil && view != seen && hasSKU(view) {
			measure = time.After(storageInterval)
		}
		if seen = view; vacate == nil && len(view.Vacating) > 0 {
			vacate = time.After(vacatePause)
		}
		select {
		case <-changed:
		case <-measure:
			measure, seen = nil, nil
			b.judgeStorage(b.storedBytes(ctx))
		case <-vacate:
			vacate = nil
			b.finishDeletions(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// finishDeletions takes up those that a crash or a lost leader has cut short.
func (b *Broker) finishDeletions(ctx context.Context) {
	if b.Controller() != b.NodeID() {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, vacateTimeout)
	defer cancel()
	for _, v := range b.cluster.View().Vacating {
		if err := b.vacate(attempt, v.Name); err != nil && ctx.Err() == nil {
			b.logger.Warn("cannot drop a deleted namespace's groups and transactions yet", "namespace", v.Name, "error", err)
		}
	}
}

// vacate frees a name, if a deleted namespace still holds it.
func (b *Broker) vacate(ctx context.Context, name string) error {
	for _, v := range b.cluster.View().Vacating {
		if v.Name == name {
			if err := b.forgetNamespace(ctx, name); err != nil {
				return fmt.Errorf("finish deleting the namespace %s: %w", name, err)
			}
			return b.cluster.ReleaseName(ctx, v)
		}
	}
	return nil
}

func hasSKU(view *cluster.View) bool {
	for n := range view.AllNamespaces() {
		if n.SKU != "" {
			return true
		}
	}
	return false
}

// storedBytes counts one copy of each partition, by namespace. It leaves out a node that
// does not answer, so that a fault can only make the limit more lenient.
func (b *Broker) storedBytes(ctx context.Context) map[cluster.ID]int64 {
	ctx, cancel := context.WithTimeout(ctx, storageTimeout)
	defer cancel()
	total := b.bytesLedHere()
	for _, node := range b.LiveNodes() {
		if node.ID == b.NodeID() {
			continue
		}
		there, _ := transport.Call[struct{}, map[cluster.ID]int64](ctx, b.cluster.Network(), node.ID, storageCall, struct{}{})
		for id, bytes := range there {
			total[id] += bytes
		}
	}
	return total
}

func (b *Broker) bytesLedHere() map[cluster.ID]int64 {
	view, bytes := b.cluster.View(), map[cluster.ID]int64{}
	for n := range view.AllNamespaces() {
		if n.SKU == "" {
			continue
		}
		for t := range view.Topics(n.Name) {
			for _, placement := range t.Partitions {
				if p := b.cluster.Partition(placement); p != nil && p.Status().Leading {
					bytes[n.ID] += p.Bytes()
				}
			}
		}
	}
	return bytes
}

func (b *Broker) judgeStorage(stored map[cluster.ID]int64) {
	full := map[string]*cluster.Namespace{}
	for n := range b.cluster.View().AllNamespaces() {
		if most := n.Limits().StorageBytes; most > 0 && stored[n.ID] > most {
			full[n.Name] = n
		}
	}
	if len(full) == 0 {
		b.tenants.full.Store(nil)
		return
	}
	b.tenants.full.Store(&full)
}

// checkStorage refuses events while the topic's namespace stores more than its SKU allows.
func (b *Broker) checkStorage(t *cluster.Topic) error {
	full := b.tenants.full.Load()
	if full == nil || (*full)[t.Namespace] == nil {
		return nil
	}
	// More units, or a successor of the same name, need not wait for the next measurement.
	was, n := (*full)[t.Namespace], b.cluster.View().Namespace(t.Namespace)
	if most := n.Limits().StorageBytes; most == 0 || n.ID != was.ID || most > was.Limits().StorageBytes {
		return nil
	}
	return fmt.Errorf("%w: the namespace stores more than the %d GiB that the %s SKU allows at its units", cluster.ErrLimit, n.Limits().StorageBytes>>30, n.SKU)
}
