package broker

import "context"

// SyncWith replaces how the broker catches up with the metadata's leader.
func (b *Broker) SyncWith(sync func(context.Context) error) {
	for _, c := range []*confirmer{b.confirmer, b.sideConfirmer} {
		turn := <-c.lastBegan
		c.sync = sync
		c.lastBegan <- turn
	}
}
