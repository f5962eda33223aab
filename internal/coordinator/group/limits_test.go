package group

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func plainJoin() JoinRequest {
	return JoinRequest{
		ProtocolType: ConsumerProtocol,
		Profile:      Profile{SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, Protocols: []Protocol{{Name: "range"}}},
	}
}

// tryJoin returns nil for a join that succeeds or waits.
func (w *world) tryJoin(id ID, r JoinRequest, freshID string) (refusal error) {
	w.step(func(st *step) { w.machine.join(st, id, r, freshID, func(_ JoinResult, err error) { refusal = err }) })
	return refusal
}

func TestEachLimitAdmitsItsLastValueAndNoMore(t *testing.T) {
	name := func(excess int) string { return strings.Repeat("x", MaxNameBytes+excess) }
	join := func(change func(*JoinRequest, int)) func(*world, int) error {
		return func(w *world, excess int) error {
			r := plainJoin()
			change(&r, excess)
			return w.tryJoin(scenarioGroup, r, "m")
		}
	}
	commit := func(w *world, id ID, partitions, metadataBytes int) (err error) {
		positions := map[Partition]Position{}
		for i := range partitions {
			positions[Partition{Index: int32(i)}] = Position{Metadata: strings.Repeat("x", metadataBytes)}
		}
		w.step(func(st *step) {
			err = w.machine.commit(st, id, Commit{Caller: Caller{Generation: NoGeneration}, Positions: positions})
		})
		if err != nil && len(w.log)+len(w.machine.groups) > 0 {
			t.Errorf("a refused commit left something behind: %v", err)
		}
		return err
	}
	for limit, c := range map[string]struct {
		try  func(w *world, excess int) error
		want error
	}{
		"name":           {func(w *world, n int) error { return w.tryJoin(ID{Name: name(n)}, plainJoin(), "m") }, ErrInvalidName},
		"name in commit": {func(w *world, n int) error { return commit(w, ID{Name: name(n)}, 1, 0) }, ErrInvalidName},
		"instance id":    {join(func(r *JoinRequest, n int) { r.InstanceID = name(n) }), ErrInvalidRequest},
		"protocol type":  {join(func(r *JoinRequest, n int) { r.ProtocolType = name(n) }), ErrInvalidRequest},
		"protocol name":  {join(func(r *JoinRequest, n int) { r.Protocols[0].Name = name(n) }), ErrInvalidRequest},
		"protocols":      {join(func(r *JoinRequest, n int) { r.Protocols = make([]Protocol, MaxProtocols+n) }), ErrInvalidRequest},
		"short session":  {join(func(r *JoinRequest, n int) { r.SessionTimeout = MinSessionTimeout - time.Duration(n) }), ErrInvalidSessionTimeout},
		"long session":   {join(func(r *JoinRequest, n int) { r.SessionTimeout = MaxSessionTimeout + time.Duration(n) }), ErrInvalidSessionTimeout},
		"subscriptions": {join(func(r *JoinRequest, n int) {
			r.Protocols[0].Metadata = make([]byte, MaxGroupBytes-len("m"+"range")+n)
		}), ErrFull},
		"metadata": {func(w *world, n int) error { return commit(w, scenarioGroup, 1, MaxOffsetMetadata+n) }, ErrMetadataTooLarge},
		// With 4034 bytes of metadata, a record of this group has 4096.
		"commit": {func(w *world, n int) error { return commit(w, scenarioGroup, MaxGroupBytes/4096+n, 4034) }, ErrCommitTooLarge},
		"members": {func(w *world, n int) (err error) {
			for i := range MaxMembers + n {
				err = w.tryJoin(scenarioGroup, plainJoin(), fmt.Sprint(i))
			}
			return err
		}, ErrFull},
		"assignments": {func(w *world, n int) error {
			err := w.tryJoin(scenarioGroup, plainJoin(), "m")
			r := SyncRequest{Caller: Caller{Identity{MemberID: "m"}, 1}, Assignments: map[string][]byte{"m": make([]byte, MaxGroupBytes+n)}}
			w.step(func(st *step) {
				w.machine.sync(st, scenarioGroup, r, func(_ SyncResult, e error) { err = errors.Join(err, e) })
			})
			return err
		}, ErrInvalidRequest},
	} {
		if err := c.try(newWorld(0), 0); err != nil {
			t.Errorf("%s: at the limit: %v", limit, err)
		}
		if err := c.try(newWorld(0), 1); !errors.Is(err, c.want) {
			t.Errorf("%s: past the limit: got %v, want %v", limit, err, c.want)
		}
	}
}
