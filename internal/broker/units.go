package broker

// UnitOptions configure throughput units and the usage report.
type UnitOptions struct{}

type meters struct{}

// sessionMeter is a session's own part of the meters.
type sessionMeter struct{}

func (b *Broker) openMeters(UnitOptions) {}
func (b *Broker) closeMeters()           {}

// CountCaptured adds what capture has archived to a topic's figures.
func (b *Broker) CountCaptured(namespace, topic string, events, bytes int64) {}
