package capture

import (
	"slices"

	"caudal/internal/partition"
	"caudal/internal/record"
)

// forgetLost moves back whatever lies past the point at which a recovery of the cluster has cut the
// log, since new events take those offsets. The log must show all that was committed when s was read.
func (s *state) forgetLost(group uint64, log partition.Status, endOfEpoch func(record.Epoch) (record.Epoch, record.Offset)) (moved bool) {
	// The log was cut before its present epoch began, which has to do where nothing tells more.
	_, began := endOfEpoch(log.Epoch - 1)
	began = max(began, 0)
	if s.Started != s.startVersion && s.start.Offset > log.End {
		s.start.Offset, moved = began, true
	}
	kept := s.reach()
	switch {
	case s.Group != 0 && s.Group != group:
		kept = 0
	case s.Epoch > 0 && s.Epoch < log.Epoch:
		if _, end := endOfEpoch(s.Epoch); end >= 0 {
			kept = min(kept, end)
		}
	case s.Epoch > log.Epoch || kept > log.End:
		kept = min(kept, began)
	}
	if kept == s.reach() {
		return moved
	}
	s.Next, s.Ends = min(s.Next, kept), slices.Clone(s.Ends)
	for i := range s.Ends {
		s.Ends[i].End = min(s.Ends[i].End, kept)
	}
	if s.Pending != nil {
		w := *s.Pending
		w.From, w.To = s.Next, kept
		s.Pending = &w
	}
	return true
}
