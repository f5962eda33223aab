package txn

import (
	"fmt"

	"caudal/internal/coordinator"
)

// enroll adds participants, and begins a transaction if there is none.
func (m *machine) enroll(st *step, id ID, r EnrollRequest, reply coordinator.Reply[Enrollment]) {
	t, err := m.held(id, r.Producer)
	switch {
	case err != nil:
		reply.Fail(st, err)
	case r.VerifyOnly:
		// It does not wait: a late write would then find the next transaction.
		reply.Send(st, t.verify(r.Participants), nil)
	case t.state.isEnding():
		m.wait(st, t, reply.Fail, func(st *step) { m.enroll(st, id, r, reply) })
	default:
		err := m.add(st, t, r.Participants)
		reply.Send(st, Enrollment{Serial: t.serial}, err)
	}
}

func (t *transaction) verify(participants []Participant) Enrollment {
	e := Enrollment{Serial: t.serial}
	for i, p := range participants {
		if t.state != Ongoing || !t.participants[p] {
			e.Missing = append(e.Missing, i)
		}
	}
	return e
}

func (m *machine) add(st *step, t *transaction, participants []Participant) error {
	var added []Participant
	seen := map[Participant]bool{}
	for _, p := range participants {
		if !t.participants[p] && !seen[p] {
			seen[p] = true
			added = append(added, p)
		}
	}
	switch {
	case len(t.participants)+len(added) > MaxParticipants:
		return fmt.Errorf("%w: the limit is %d", ErrTooLarge, MaxParticipants)
	case t.state != Ongoing:
		// The client has shown that it knows its epoch.
		t.state, t.started, t.previous = Ongoing, st.Now, NoProducer
		t.serial++
	case len(added) == 0:
		return nil
	}
	st.Records = append(st.Records, additionRecord(addition{t.id, t.additionCount}, added))
	t.include(added)
	t.additionCount++
	m.store(st, t)
	return nil
}
