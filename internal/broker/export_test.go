package broker

import "context"

// SyncWith replaces how the broker catches up with the metadata's leader.
func (b *Broker) SyncWith(sync func(context.Context) error) {
	turn := <-b.confirmer.lastBegan
	b.confirmer.sync = sync
	b.confirmer.lastBegan <- turn
}
