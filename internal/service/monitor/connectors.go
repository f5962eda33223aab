package monitor

import (
	"fmt"

	"caudal/internal/service/connect/api"
)

// connectorAlerts leave out the tasks that wait for a node, which most do for a moment when they start.
func connectorAlerts(parts []*Snapshot) (alerts []Alert) {
	for _, part := range parts {
		for _, c := range part.Connectors {
			if stuck := c.States[api.Failed] + c.Retrying; stuck > 0 {
				alerts = append(alerts, Alert{Name: "CaudalConnectorFailing", Severity: critical, Namespace: c.Namespace,
					Summary: fmt.Sprintf("Tasks of the connector %s of %s that have failed or are retrying: %d.", c.Connector, c.Namespace, stuck)})
			}
		}
	}
	return alerts
}
