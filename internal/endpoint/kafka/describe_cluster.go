package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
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
// and 2 fenced brokers, of which there are none.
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
	node := c.server.broker.NodeID()
	resp.ClusterID, resp.ControllerID = c.server.broker.ClusterID(), node
	resp.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: node, Host: c.listener.Host, Port: int32(c.listener.Port)}}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = c.permitted(clusterOperations, "")
	}
	return resp
}
