package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/amqp"
	"caudal/internal/endpoint/send"
)

// Hub is a topic that Event Hubs clients must find from the start.
type Hub struct {
	Name           string
	Partitions     int32
	ConsumerGroups []string
}

// createHubs adds what is missing of Config.Hubs. It removes nothing, since the data outlasts the list.
func (n *Node) createHubs(ctx context.Context) error {
	for _, hub := range n.config.Hubs {
		if err := n.createHub(ctx, hub); err != nil {
			return fmt.Errorf("create the hub %s: %w", hub.Name, err)
		}
	}
	return nil
}

func (n *Node) createHub(ctx context.Context, hub Hub) error {
	root := n.broker.ServiceSession(n.cluster.View().Namespace(cluster.DefaultNamespace), "hubs")
	name := root.Spelling(hub.Name)
	t, err := root.Topic(broker.TopicRef{Name: name})
	if errors.Is(err, cluster.ErrUnknownTopic) {
		t, err = root.CreateHub(ctx, name, hub.Partitions)
	}
	if errors.Is(err, cluster.ErrTopicExists) { // Another node has the same list.
		t, err = root.Topic(broker.TopicRef{Name: name})
	}
	switch {
	case err != nil:
	case len(t.Partitions) < int(hub.Partitions):
		_, err = root.GrowTopic(ctx, name, broker.Growth{Total: hub.Partitions})
	case len(t.Partitions) > int(hub.Partitions):
		n.config.Logger.Warn("the hub keeps the partitions that it has", "hub", name, "has", len(t.Partitions), "listed", hub.Partitions)
	}
	for i := 0; i < len(hub.ConsumerGroups) && err == nil; i++ {
		_, err = root.PutConsumerGroup(ctx, name, hub.ConsumerGroups[i])
	}
	return err
}

// otherPorts are what an AMQP port tells of.
func (n *Node) otherPorts(tls bool) amqp.Ports {
	kafka, _ := n.findPort(Kafka, tls)
	web, _ := n.findPort(HTTP, tls)
	return amqp.Ports{Kafka: uint16(kafka.AdvertisedPort), HTTP: uint16(web.AdvertisedPort)}
}

// hubRoutes are the paths of Event Hubs on the HTTP ports.
func (n *Node) hubRoutes(amqpServer *amqp.Server) map[string]http.Handler {
	webSocket := amqpServer.WebSocket(n.gate.Own)
	// The .NET SDK adds the slash.
	routes := map[string]http.Handler{"GET " + amqp.WebSocketPath: webSocket, "GET " + amqp.WebSocketPath + "/{$}": webSocket}
	for _, pattern := range send.Patterns {
		routes[pattern] = &send.Handler{Broker: n.broker, Budget: amqpServer.Budget, Gate: n.gate, Logger: n.config.Logger}
	}
	return routes
}
