package metrics

import (
	"strings"

	"caudal/internal/service/connect/api"
)

var (
	connectorTasks       = &series{"caudal_connector_tasks", "Tasks of the connector that are in this state."}
	connectorRetrying    = &series{"caudal_connector_retrying_tasks", "Running tasks that are backing off after an error."}
	connectorRecords     = &series{"caudal_connector_records_total", "Records that a source has stored or a sink has taken, once committed."}
	connectorFiltered    = &series{"caudal_connector_filtered_records_total", "Records that the connector's filter has left out."}
	connectorDeadLetters = &series{"caudal_connector_dead_letters_total", "Records that have gone to the dead-letter topic."}
	connectorRetries     = &series{"caudal_connector_retries_total", "Errors after which a task has tried again."}
	connectorFailures    = &series{"caudal_connector_task_failures_total", "Errors that have stopped a task."}
)

func (p *page) addConnector(c api.Figures, node labels) {
	l := unlabelled.with("connector", c.Connector).with("namespace", c.Namespace)
	if c.States != nil {
		for _, state := range api.TaskStates {
			set(p, connectorTasks, l.with("state", strings.ToLower(string(state))), c.States[state])
		}
		set(p, connectorRetrying, l, c.Retrying)
	}
	if l += node; c.Ran {
		set(p, connectorRecords, l, c.Records)
		set(p, connectorFiltered, l, c.Filtered)
		set(p, connectorDeadLetters, l, c.DeadLetters)
		set(p, connectorRetries, l, c.Retries)
		set(p, connectorFailures, l, c.Failures)
	}
}
