package admin

import (
	"net/http"

	"caudal/internal/access"
	"caudal/internal/broker"
)

// consoleRoutes are what a person needs to look into a namespace without a Kafka client.
func consoleRoutes() map[string]methods {
	const group = namespacePath + "/groups/{group}"
	return map[string]methods{
		namespacePath + "/permissions": {http.MethodGet: {
			handle: (*Server).getPermissions, summary: "Tell what the credential may not do, and why", gives: Permissions{},
			query: map[string]string{"topic": "Include the operations on this topic.", "group": "Include the operations on this Kafka group."},
		}},
		namespacePath + "/connection": {http.MethodGet: {handle: (*Server).getConnection, summary: "Tell where clients connect", gives: Connection{}}},
		topicPath + "/partitions": {http.MethodGet: {
			handle: (*Server).listPartitions, summary: "List a topic's partitions with their leaders and copies", gives: PartitionStates{},
		}},
		topicPath + "/events": {http.MethodPost: {handle: (*Server).sendEvent, summary: "Send one event", takes: EventToSend{}, gives: EventReceipt{}}},
		topicPath + "/events/search": {http.MethodPost: {
			handle: (*Server).searchEvents, summary: "Read a page of committed events", takes: EventSearch{}, gives: EventPage{},
		}},
		namespacePath + "/groups": {http.MethodGet: {handle: (*Server).listGroups, summary: "List Kafka groups", gives: Groups{}}},
		group: {
			http.MethodGet:    {handle: (*Server).getGroup, summary: "Describe a Kafka group's members and lag", gives: GroupReport{}},
			http.MethodDelete: {handle: (*Server).deleteGroup, summary: "Delete an idle Kafka group and its offsets"},
		},
		group + "/reset": {http.MethodPost: {
			handle: (*Server).resetGroup, summary: "Move an idle Kafka group's offsets in a topic", takes: GroupReset{}, gives: GroupMoves{},
		}},
	}
}

// Permissions lets a page explain a refusal before it happens.
type Permissions struct {
	Subject  string            `json:"subject" doc:"Who the credential stands for, as the audit log names it."`
	Operator bool              `json:"operator"`
	Denied   map[string]string `json:"denied" doc:"The reason for each operation that would be refused."`
}

// The operations of Permissions, by the query parameter that names their resource.
var namedOperations = map[string]map[string]access.Operation{
	"": {
		"create_topic": access.CreateTopic, "manage_rules": access.ManageRules, "read_metrics": access.ReadMetrics,
		"write_schemas": access.WriteSchemas, "manage_schemas": access.ManageSchemas,
		"read_connectors": access.ReadConnectors, "manage_connectors": access.ManageConnectors,
	},
	"topic": {
		"send": access.Produce, "read": access.Consume, "alter_topic": access.AlterTopic, "alter_settings": access.AlterTopicSettings,
		"delete_topic": access.DeleteTopic, "manage_topic_rules": access.ManageRules,
	},
	"group": {"reset_group": access.UseGroup, "delete_group": access.DeleteGroup},
}

func (s *Server) getPermissions(r request) (any, error) {
	denied, query := map[string]string{}, r.URL.Query()
	query.Set("", "")
	for parameter, operations := range namedOperations {
		if !query.Has(parameter) {
			continue
		}
		for name, op := range operations {
			if err := r.session.Refusal(op, query.Get(parameter)); err != nil {
				denied[name] = err.Error()
			}
		}
	}
	return Permissions{r.session.Subject(), r.session.ByOperator(), denied}, nil
}

// Connection is what a client needs, but for a credential.
type Connection struct {
	Node     Node   `json:"node"`
	Endpoint string `json:"endpoint" doc:"A connection string without its key."`
}

func (s *Server) getConnection(request) (any, error) {
	return Connection{s.node(), s.options.Endpoint.String()}, nil
}

// PartitionStates are a topic's partitions, in order.
type PartitionStates struct {
	Partitions []PartitionState `json:"partitions"`
}

// PartitionState is a partition's extent and its nodes.
type PartitionState struct {
	Partition
	Leader   int32   `json:"leader" doc:"-1 while it has none."`
	Replicas []int32 `json:"replicas"`
	InSync   []int32 `json:"in_sync"`
}

func (s *Server) listPartitions(r request) (any, error) {
	t, err := r.session.Topic(broker.TopicRef{Name: r.PathValue("topic")})
	if err != nil {
		return nil, err
	}
	extents, states := r.measure(t)[0].Partitions, make([]PartitionState, len(t.Partitions))
	for i, state := range r.session.Describe(t) {
		states[i] = PartitionState{extents[i], state.Node, state.Replicas, append([]int32{}, state.InSync...)}
	}
	return PartitionStates{states}, nil
}
