package admin

import (
	"fmt"
	"strconv"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
)

// ClusterPath starts the paths that take the operator's key, and no other.
const ClusterPath = "/cluster"

// Decommissioning asks for a node's removal, or with Cancel takes that back.
type Decommissioning struct {
	Force  bool `json:"force,omitempty"`
	Cancel bool `json:"cancel,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
}

// Rebalancing asks that the preferred copies lead now.
type Rebalancing struct {
	Unpin bool `json:"unpin,omitempty"`
}

// Replication is a topic's number of copies. A request asks for the default with 0.
type Replication struct {
	Factor *int16 `json:"replication_factor"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func (s *Server) getCluster(r request) (any, error) { return r.operator.Status(r.Context()), nil }

func (s *Server) decommission(r request) (any, error) {
	var body Decommissioning
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	id, err := strconv.ParseInt(r.PathValue("node"), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%w: a node's id is a number", cluster.ErrUnknownNode)
	}
	return nil, r.operator.Decommission(r.Context(), cluster.Decommission{Node: int32(id), Force: body.Force, Cancel: body.Cancel}, body.DryRun)
}

func (s *Server) rebalance(r request) (any, error) {
	var body Rebalancing
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, r.operator.Rebalance(r.Context(), body.Unpin)
}

func (s *Server) recoverCluster(r request) (any, error) {
	var body cluster.Recovery
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Lost == nil {
		return nil, fmt.Errorf(`%w: "lost" must list the lost nodes, if only as []`, web.ErrBody)
	}
	return r.operator.Recover(r.Context(), body)
}

func (s *Server) renewOperatorKey(r request) (any, error) {
	return s.renew(r, r.operator.RenewKey)
}

func (s *Server) putReplication(r request) (any, error) {
	var body Replication
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Factor == nil {
		return nil, fmt.Errorf(`%w: "replication_factor" is missing`, web.ErrBody)
	}
	copies, err := r.session.SetReplicationFactor(r.Context(), r.PathValue("topic"), *body.Factor, body.DryRun)
	return Replication{new(int16(copies)), body.DryRun}, err
}
