package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	"caudal/internal/endpoint/admin"
	"caudal/internal/endpoint/amqp"
	"caudal/internal/endpoint/kafka"
	"caudal/internal/endpoint/socket"
)

// drainTimeout is how long an endpoint's clients get to take their last
// answers. With the hand-over, both rounds of draining stay within Docker's 10 s of grace.
const drainTimeout = 3 * time.Second

// serve hands each port to its endpoint.
func (n *Node) serve() error {
	c := n.config
	amqpServer := amqp.NewServer(amqp.Options{Broker: n.broker, Budget: n.budget, Logger: c.Logger})
	probes := admin.NewProbeServer(admin.Options{Health: n.Err, Ready: n.notReady, Logger: c.Logger})
	kafkaServer := kafka.NewServer(kafka.Options{Broker: n.broker, Budget: n.budget, Logger: c.Logger, InitialRebalanceDelay: c.InitialRebalanceDelay})
	httpServer := admin.NewServer(admin.Options{
		Broker: n.broker, Node: n.describe(), Gate: n.gate, Endpoint: n.endpoint(), Routes: n.hubRoutes(amqpServer),
		Services: n.routes, Schemas: n.schemas, Capture: n.capture, Monitor: n.monitor, Budget: n.budget,
		Mirrors: n.mirrors, Pairs: n.pairs,
		Health: n.Err, Ready: n.notReady, KeyRenewed: n.refreshInfo, Logger: c.Logger,
	})

	var serving sync.WaitGroup
	n.onClose(func() error { serving.Wait(); return nil })
	// HTTP closes last, so that /ready can tell of the drain.
	n.drainOnClose(map[string]shutdown{HTTP: httpServer.Shutdown, Health: probes.Shutdown})
	n.drainOnClose(map[string]shutdown{Kafka: kafkaServer.Shutdown, AMQP: amqpServer.Shutdown})

	hosted := n.identity.Hosting(n.namespaceCertificate)
	for _, p := range n.ports {
		if p.Protocol == Cluster {
			continue
		}
		l := p.socket
		if p.Protocol != Health { // A crowd of clients must not get the node restarted.
			l = socket.SparingDescriptors(l, c.Logger)
		}
		l, secure := socket.BehindProxies(l, c.TrustedProxies), n.serverTLS(p, hosted)
		serving.Go(func() {
			var err error
			switch p.Protocol {
			case HTTP:
				err = httpServer.Serve(l, secure)
			case Health:
				err = probes.Serve(l, secure)
			case AMQP:
				err = amqpServer.Serve(l, secure, n.otherPorts(p.TLS))
			default:
				err = kafkaServer.Serve(l, kafka.Listener{
					Name: p.Name, Host: p.AdvertisedHost, Port: p.AdvertisedPort, TLS: secure, SingleEndpoint: p.SingleEndpoint,
				})
			}
			if err != nil && !n.stopping.Load() {
				c.Logger.Error("a listener has stopped", "listener", p.Name, "error", err)
				err = fmt.Errorf("listener %s has stopped: %w", p.Name, err)
				n.listenerErr.Store(&err)
			}
		})
	}
	return nil
}

type shutdown func(context.Context) error

// drainOnClose shuts endpoints down, side by side, when the node closes. A client that
// is too slow for that loses only its connection, so the node's stop is still clean.
func (n *Node) drainOnClose(byProtocol map[string]shutdown) {
	n.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		var draining sync.WaitGroup
		for protocol, shutdown := range byProtocol {
			draining.Go(func() {
				if err := shutdown(ctx); err != nil {
					n.config.Logger.Warn("closed connections that did not drain", "protocol", protocol, "error", err)
				}
			})
		}
		draining.Wait()
		return nil
	})
}

func (n *Node) describe() admin.Node {
	described := admin.Node{ID: n.cluster.Self(), ClusterID: n.broker.ClusterID(), Version: Version(), Dev: n.config.Dev}
	for _, p := range n.ports {
		described.Listeners = append(described.Listeners, admin.Listener{
			Name: p.Name, Protocol: p.Protocol, TLS: p.TLS, Advertised: p.Advertised(),
		})
	}
	return described
}
