//go:build !race

package fault

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestClusterKeepsItsPromises(t *testing.T) {
	t.Parallel()
	s := startSite(t, ordinaryBinary(t))
	s.traffic = startTraffic(t, workload{addresses: s.listeners("kafka"), transactional: true})
	faults := []fault{
		kill.lasting(), pause.lasting(), isolate.lasting(), mute.lasting(), deafen.brief(), cutLink.lastingBetweenTwo(), cutOneWay.brief(),
		cutAllWays.brief(), lostReplies, wipe,
	}
	if *campaignLength > 0 {
		faults = append(faults, kill.brief(), pause.brief(), isolate.brief(), mute.brief(), deafen.lasting(), cutOneWay.lastingBetweenTwo(), killAll, rollingRestart)
	}
	must(t, s.suffer(faults...))
	s.verifyCopies()
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	s := startSite(t, ordinaryBinary(t))
	s.restartUnnoticed(s.listeners("kafka"))
}

// restartUnnoticed also shows that no outcome was left unknown, or the producer that is not idempotent would repeat an event.
func (s *site) restartUnnoticed(addresses []string) {
	s.traffic = startTraffic(s.t, workload{addresses: addresses, unprepared: true})
	must(s.t, s.suffer(rollingRestart))
	must(s.t, s.verify())
	for _, c := range s.complaints {
		// franz-go does not retry an admin's query that meets a closing port or an election, as it does all else.
		_, unreachable := errors.AsType[*net.OpError](c.err)
		if excused := c.kind == observing && (unreachable || errors.Is(c.err, io.EOF) || kerr.IsRetriable(c.err)); !excused {
			s.t.Errorf("%s %s: %v", c.at.Format(time.StampMilli), c.kind, c.err)
		}
	}
}
