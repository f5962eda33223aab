package broker

import (
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/quota"
)

// A change is kept by every node, and may cost each a sync. So a namespace's clients pay for
// theirs afterwards, by a wait. One that makes a change at a time is only ever slowed down.
const (
	changesPerSecond = 1000
	// longestPace is also the debt past which changes are refused.
	longestPace = time.Second
)

// changeOperations leaves out ManageConnectors, which running tasks show too.
var changeOperations = [access.Operations]bool{
	access.CreateTopic: true, access.AlterTopic: true, access.DeleteTopic: true, access.DeleteRecords: true,
	access.AlterTopicSettings: true, access.AlterPlacement: true, access.ManageRules: true,
	access.DeleteGroup: true, access.AlterGroupSettings: true, access.AlterClusterSettings: true,
	access.ManageUsers: true, access.AlterNamespace: true, access.ManageSchemas: true,
}

// owe adds changes to the namespace's debt, and returns how long it takes to pay.
func (s *Session) owe(changes int) time.Duration {
	if s.service {
		return 0
	}
	return s.broker.changes.Charge(time.Now(), s.Namespace(), "", changesPerSecond, changes)
}

func (s *Session) paceChange() { time.Sleep(min(s.owe(1), longestPace)) }

func (s *Session) admitChange() error {
	if debt := s.owe(0); debt > longestPace {
		return quota.Throttled{Wait: debt, Reason: fmt.Sprintf("a namespace can make %d changes a second through one node", changesPerSecond)}
	}
	return nil
}
