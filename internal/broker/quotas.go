package broker

type quotas struct{}

func (b *Broker) openQuotas() {}
