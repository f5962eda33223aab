package node

import (
	"caudal/internal/endpoint/admin"
	"caudal/internal/service/pair"
)

func (n *Node) openPairs() {
	ports := pair.Ports{HTTP: HTTPS, Kafka: KafkaTLS, TLS: true, CA: n.identity.AuthorityPEM()}
	_, secureHTTP := n.findPort(HTTP, true)
	if _, secureKafka := n.findPort(Kafka, true); !secureHTTP || !secureKafka {
		ports = pair.Ports{HTTP: HTTP, Kafka: Kafka}
	}
	n.pairs = pair.Open(pair.Options{
		Broker: n.broker, Mirrors: n.mirrors, Schemas: n.schemas, Reach: n.config.Reach, Ports: ports, Logger: n.config.Logger,
	})
	n.onClose(func() error { n.pairs.Close(); return nil })
	n.mount(admin.PartnerRoutes(admin.Options{Gate: n.gate, Pairs: n.pairs, Logger: n.config.Logger}))
}
