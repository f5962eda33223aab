package broker

import (
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
)

func changesEvents(op access.Operation) bool {
	return op == access.Produce || op == access.DeleteRecords || op == access.AbortTransaction
}

// readOnly refuses what would make a mirror's topic differ from its source. Services are not exempt.
func (s *Session) readOnly(t *cluster.Topic) error {
	return &denial{fmt.Errorf("%w: it is read-only until its mirror is promoted", access.ErrTopicDenied), s, t.Name}
}
