package broker

import "caudal/internal/cluster"

type tenants struct{}

func (b *Broker) openTenants()  {}
func (b *Broker) closeTenants() {}

func (b *Broker) checkStorage(*cluster.Topic) error { return nil }
