package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator"
)

const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

// findCoordinator serves FindCoordinator 0 to 4. Version 4 asks about many keys
// at once (KIP-699).
func findCoordinator(_ context.Context, c *client, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	reachable := c.brokers()
	if req.Version < 4 {
		found := c.coordinator(req.CoordinatorType, req.CoordinatorKey, reachable)
		resp.ErrorCode, resp.ErrorMessage = found.ErrorCode, found.ErrorMessage
		resp.NodeID, resp.Host, resp.Port = found.NodeID, found.Host, found.Port
		return resp
	}
	first := firstTimes[string]()
	for _, key := range req.CoordinatorKeys {
		if first(key) {
			resp.Coordinators = append(resp.Coordinators, c.coordinator(req.CoordinatorType, key, reachable))
		}
	}
	return resp
}

func (c *client) coordinator(kind int8, key string, reachable brokers) kmsg.FindCoordinatorResponseCoordinator {
	found := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}
	search := c.session.GroupCoordinator
	if kind == transactionCoordinator {
		search = c.session.TransactionCoordinator
	} else if kind != groupCoordinator {
		found.ErrorCode = kerr.InvalidRequest.Code
		found.ErrorMessage = new("only consumer groups and transactions have a coordinator")
		return found
	}
	node, err := search(key)
	if at := reachable.find(c.listener.shows(node)); at != nil {
		found.NodeID, found.Host, found.Port = at.NodeID, at.Host, at.Port
	} else if err == nil {
		err = fmt.Errorf("%w: node %d is down, or has no listener named %s", coordinator.ErrUnavailable, node, c.listener.Name)
	}
	found.ErrorCode, found.ErrorMessage = searchErrorCode(err), errorMessage(err)
	return found
}
