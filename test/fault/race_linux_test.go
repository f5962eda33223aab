//go:build race

package fault

import "testing"

// This stands in for the other campaigns, since it is the servers that have races worth finding.
func TestClusterHasNoRaces(t *testing.T) {
	t.Parallel()
	s := startSite(t, ordinaryBinary(t))
	s.traffic = startTraffic(t, workload{addresses: s.listeners("kafka"), transactional: true})
	must(t, s.suffer(kill.lasting(), isolate.brief(), lostReplies))
	must(t, s.verify())
}
