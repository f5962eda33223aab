package txn

import "time"

// alarmsPerStep bounds a batch when many ids are due at once. The rest follow in the next steps.
const alarmsPerStep = 256

// due is when the id next needs looking at.
func (t *transaction) due() time.Time {
	switch {
	case t.state == Ongoing:
		return t.started.Add(t.timeout)
	case !t.state.isEnding():
		return t.updated.Add(Retention)
	case !t.marking: // it was decided under an earlier leader
		return t.updated
	case len(t.waiters) > 0:
		return t.waiters[0].until
	}
	return time.Time{}
}

func (m *machine) setAlarm(t *transaction) {
	m.alarms.Delete(t)
	// Stored times have no monotonic reading, and a mix of both kinds has no order.
	if t.alarm = t.due().Round(0); !t.alarm.IsZero() {
		m.alarms.ReplaceOrInsert(t)
	}
}

// SetBack keeps a clock's correction from holding an abandoned transaction open, and its readers up, for as long again.
func (m *machine) SetBack(now time.Time) {
	for _, t := range m.transactions {
		m.bringForward(t, now)
	}
}

// bringForward lets nothing count from a time that has not come.
func (m *machine) bringForward(t *transaction, now time.Time) {
	atMost := func(at *time.Time, latest time.Time) {
		if latest = latest.Round(0); at.After(latest) {
			*at = latest
		}
	}
	atMost(&t.started, now)
	atMost(&t.updated, now)
	for i := range t.waiters {
		atMost(&t.waiters[i].until, now.Add(endingPatience))
	}
	m.setAlarm(t)
}

// Deadline is the earliest alarm.
func (m *machine) Deadline() time.Time {
	if first, ok := m.alarms.Min(); ok {
		return first.alarm
	}
	return time.Time{}
}

// Expire acts on the alarms that have rung.
func (m *machine) Expire(st *step) {
	for range alarmsPerStep {
		t, ok := m.alarms.Min()
		if !ok || t.alarm.After(st.Now) {
			return
		}
		m.ring(st, t)
	}
}

func (m *machine) ring(st *step, t *transaction) {
	switch {
	case t.state == Ongoing:
		// The producer may only have been slow, so it can ask for the new epoch (KIP-588).
		m.fence(st, t, t.producer)
		return
	case !t.state.isEnding():
		m.discard(st, t)
		return
	case !t.marking:
		m.sendMarkers(st, t)
	}
	for len(t.waiters) > 0 && !t.waiters[0].until.After(st.Now) {
		t.waiters[0].fail(st, ErrConcurrent)
		t.waiters = t.waiters[1:]
	}
	m.setAlarm(t)
}

// Tidy has nothing to do, since each id has an alarm for its expiry.
func (m *machine) Tidy(*step) {}
