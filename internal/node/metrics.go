package node

import (
	"caudal/internal/endpoint/metrics"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/monitor"
	"caudal/internal/service/usage"
)

func (n *Node) openMetrics() {
	c := n.config
	recorder := usage.Open(usage.Options{
		Cluster: n.cluster, Ledger: n.broker.Ledger(), Prices: c.Units.Prices, Currency: c.Units.Currency, Logger: c.Logger,
	})
	n.monitor = monitor.Open(monitor.Options{
		Broker: n.broker, Captures: n.capture.Statuses, Connectors: n.connect.Figures, Mirrors: n.mirrors.Statuses, Usage: recorder,
	})
	n.onClose(func() error {
		n.monitor.Close()
		recorder.Close()
		return nil
	})
	n.mount(web.Routes{metrics.Pattern: metrics.New(metrics.Options{
		Gate: n.gate, Monitor: n.monitor, Pairs: n.pairs, Budget: n.budget, Version: Version(), Logger: c.Logger,
	})})
}
