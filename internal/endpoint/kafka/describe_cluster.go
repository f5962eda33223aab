package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
)

// The kinds of endpoint that a client can ask for (KIP-919).
const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

var (
	errWantsController = errors.New("there are no controller endpoints: connect as to a broker")
	errEndpointType    = errors.New("unknown endpoint type")
)

// describeCluster serves versions 0 to 2. Version 1 adds the endpoint's type,
// and 2 fenced brokers, which are the nodes that are down.
func describeCluster(_ context.Context, c *client, req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.Version >= 1 && req.EndpointType != brokerEndpoint {
		err := errEndpointType
		if req.EndpointType == controllerEndpoint {
			err = errWantsController
		}
		resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
		return resp
	}
	reachable := c.brokers()
	resp.ClusterID, resp.ControllerID = c.session.ClusterID(), c.controller(reachable)
	for _, b := range reachable {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	if req.IncludeFencedBrokers && !c.listener.SingleEndpoint {
		for _, node := range c.server.broker.Nodes() {
			if at, ok := c.listener.addressOf(node); ok && reachable.find(node.ID) == nil {
				resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
					NodeID: node.ID, Host: at.Host, Port: at.Port, Rack: nullIfEmpty(node.Rack), IsFenced: true,
				})
			}
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = c.session.Operations(cluster.ClusterResource, "")
	}
	return resp
}
