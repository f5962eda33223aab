package admin

import (
	"fmt"
	"net/http"
	"strconv"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
)

// ClusterPath starts the paths that take the operator's key, and no other.
const ClusterPath = "/cluster"

func clusterRoutes() map[string]methods {
	return map[string]methods{
		ClusterPath: {http.MethodGet: {
			handle: (*Server).getCluster, operator: true, gives: cluster.Status{},
			summary: "The nodes, and the partitions that need attention; it answers without a majority",
		}},
		ClusterPath + "/nodes/{node}/decommission": {http.MethodPost: {
			handle: (*Server).decommission, operator: true, id: "decommission", takes: Decommissioning{},
			summary: "Begin to move everything off a node, which is then removed",
		}},
		ClusterPath + "/rebalance": {http.MethodPost: {
			handle: (*Server).rebalance, operator: true, id: "rebalance", takes: Rebalancing{},
			summary: "Hand each partition to its preferred leader now",
		}},
		ClusterPath + "/recover": {http.MethodPost: {
			handle: (*Server).recoverCluster, operator: true, id: "recover", takes: cluster.Recovery{}, gives: cluster.Recovered{},
			summary: "Go on without majorities that are lost for good; may lose acknowledged events",
		}},
		ClusterPath + "/key/renew": {http.MethodPost: {
			handle: (*Server).renewOperatorKey, operator: true, id: "renewOperatorKey", takes: Renewal{}, gives: Rule{},
			summary: "Replace one of the operator's keys",
		}},
		topicPath + "/replication": {http.MethodPut: {
			handle: (*Server).putReplication, id: "putReplication", takes: Replication{}, gives: Replication{},
			summary: "Set a topic's replication factor; the copies are made in the background",
		}},
	}
}

// Decommissioning asks for a node's removal, or with Cancel takes that back.
type Decommissioning struct {
	Force  bool `json:"force,omitempty" doc:"Go on though only two nodes remain."`
	Cancel bool `json:"cancel,omitempty" doc:"Keep the node after all."`
	DryRun bool `json:"dry_run,omitempty"`
}

// Rebalancing asks that the preferred copies lead now.
type Rebalancing struct {
	Unpin bool `json:"unpin,omitempty" doc:"Let the cluster move partitions that were placed by hand."`
}

// Replication is a topic's number of copies. A request asks for the default with 0.
type Replication struct {
	Factor *int16 `json:"replication_factor" null:"never" doc:"In a request, 0 follows the cluster's default."`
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
