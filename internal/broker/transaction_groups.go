package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// A group's shard remembers every marker for a day, even if the group does not exist, and can refuse none.
// So the refusal must come when the group is added. To spare other transactions that question,
// a shard says in its answer to a marker whether the namespace is crowded, and is asked only then.

// namespaceShard is a namespace's part of one shard of the groups.
type namespaceShard struct {
	namespace string
	shard     int32
}

func (b *Broker) namespaceShardOf(id group.ID) namespaceShard {
	_, shard := b.home(id)
	return namespaceShard{id.Namespace, shard}
}

// endGroupTransaction gives a marker to a group, which need not exist. It may be repeated.
func (b *Broker) endGroupTransaction(ctx context.Context, namespace, name string, m record.Marker) error {
	id := group.ID{Namespace: namespace, Name: name}
	room, err := b.groups.endTransaction.callWithin(ctx, b, peer.Anywhere, id, m)
	if room.Crowded {
		b.crowded.Store(b.namespaceShardOf(id), none{})
	}
	return err
}

// enroll runs at the id's coordinator, which is the node that sends its markers.
func (b *Broker) enroll(ctx context.Context, id txn.ID, r txn.EnrollRequest) (txn.Enrollment, error) {
	for _, p := range r.Participants {
		// A service has one group for each id, and must not stop for what clients do.
		if p.IsGroup() && !r.VerifyOnly && !strings.HasPrefix(id.Name, ownIDs) {
			if err := b.checkRoom(ctx, group.ID{Namespace: id.Namespace, Name: p.Group}); err != nil {
				return txn.Enrollment{}, err
			}
		}
	}
	return b.transactions.service.Enroll(ctx, id, r)
}

func (b *Broker) checkRoom(ctx context.Context, id group.ID) error {
	at := b.namespaceShardOf(id)
	if _, crowded := b.crowded.Load(at); !crowded {
		return nil
	}
	room, err := b.groups.checkRoom.callWithin(ctx, b, peer.Anywhere, id, none{})
	switch {
	case err == nil && !room.Crowded:
		b.crowded.Delete(at)
	case err != nil && !errors.Is(err, group.ErrTooMany):
		// It must not pass for this node's own loss of leadership, on which the caller would ask again at once.
		return fmt.Errorf("%w: ask the group's coordinator for room: %s", coordinator.ErrUnavailable, err.Error())
	}
	return err
}
