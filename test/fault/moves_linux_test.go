package fault

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"caudal/internal/cluster"
	"caudal/test/harness"
)

// joinAndLeave adds a fourth node and decommissions it, and kills one of the four during each.
var joinAndLeave = fault{"kills while a node joins and leaves", func(s *site, a, b, c int) error {
	if err := s.becomeWhole(); err != nil {
		return err
	}
	newcomer, err := s.network.Newcomer(s.t.TempDir(), s.args(nodes)...)
	if err != nil {
		return err
	}
	s.watch(newcomer)
	victims := []*harness.Process{s.nodes[b], s.nodes[c], newcomer}
	joining, leaving := victims[s.rng.IntN(len(victims))], victims[s.rng.IntN(len(victims))]
	return inTurn(
		newcomer.Restart,
		func() error { return s.killDuringMoves(a, joining) }, joining.Restart,
		func() error { return s.awaitMembers(s.ctx, nodes+1) },
		func() error {
			return s.order(a, http.MethodPost, fmt.Sprintf("/cluster/nodes/%d/decommission", newcomer.NodeID), object{})
		},
		func() error { return s.killDuringMoves(a, leaving) },
		func() error {
			// A node that is down can be decommissioned too, and one that has been may not start.
			if leaving == newcomer {
				return nil
			}
			return leaving.Restart()
		},
		s.becomeWhole, newcomer.Kill,
		func() error { return os.RemoveAll(newcomer.DataDir) },
	)
}}

// dropAndCopy takes one copy of each partition of the orders away, and has it made again.
var dropAndCopy = fault{"kills while copies are dropped and made", func(s *site, a, b, c int) error {
	change := func(factor int, victim *harness.Process) func() error {
		return func() error {
			return inTurn(
				func() error {
					return s.order(a, http.MethodPut, "/namespaces/default/topics/"+topic+"/replication", object{"replication_factor": factor})
				},
				func() error { return s.killDuringMoves(a, victim) }, victim.Restart,
				s.becomeWhole,
			)
		}
	}
	return inTurn(change(2, s.nodes[b]), change(0, s.nodes[c]))
}}

// inTurn stops at the first error.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// order repeats a request of the operator's that has met a change of leader.
func (s *site) order(node int, method, path string, body any) error {
	return await(s.ctx, statusPoll, func() error {
		_, err := adminCall(s.nodes[node].Listeners["http"], s.nodes[node].OperatorConnectionString, method, path, body).Do(s.ctx)
		return err
	})
}

// killDuringMoves strikes once the watcher reports a move, or after a while, since it may have missed them all.
func (s *site) killDuringMoves(watcher int, victim *harness.Process) (err error) {
	var status cluster.Status
	for began := time.Now(); err == nil && status.Moving == 0 && time.Since(began) < 3*time.Second; rest(s.ctx, time.Millisecond) {
		status, err = s.status(watcher)
	}
	s.t.Logf("killing node %d while %d partitions move", victim.NodeID, status.Moving)
	s.effects["kills while partitions moved"] += min(status.Moving, 1)
	rest(s.ctx, s.upTo(20*time.Millisecond))
	err = errors.Join(err, victim.Kill())
	rest(s.ctx, s.upTo(500*time.Millisecond))
	return err
}
