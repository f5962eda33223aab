package coordinator_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/replica"
)

// The machine that yielded the write knew nothing of the epochs in between.
func TestAWriteFromTheLastEpochDoesNotLand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		disk := log.hold()
		c := start(t, log)
		write := c.set("a", "late")
		log.lead(true, 3)
		expect(t, unavailable, c.get("a"), write)
		disk <- nil
		synctest.Wait()
		expect(t, "", c.get("a"))
	})
}

func TestADeposedLeaderAnswersNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		c := start(t, log)
		expect(t, "ok", c.set("a", "old"))

		log.sync = func() error { return replica.ErrNoLeader }
		expect(t, unavailable, c.get("a"), c.get("missing"))
		log.sync = func() error {
			log.lead(false, 2)
			return nil
		}
		expect(t, unavailable, c.get("a"))
	})
}

func TestAShardFollowsItsPartitionFromCopyToCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := newLog()
		expect(t, "ok", start(t, first).set("a", "kept"))

		loads := 0
		logs := &fakeLogs{copies: []*fakeLog{nil}, sync: func() error { loads++; return nil }}
		c := startOn(t, logs)
		if read := c.get("a"); read.outcome() != unavailable || !errors.Is(read.err, replica.ErrNotLeader) {
			t.Errorf("without a copy: %v", read.err)
		}

		arrived := first.clone()
		logs.replace(arrived)
		synctest.Wait()
		if loads != 1 {
			t.Errorf("%d loads before any operation", loads)
		}
		expect(t, "kept", c.get("a"))

		waiter := c.wait(time.Time{})
		arrived.lead(false, 2)
		logs.replace(nil)
		expect(t, unavailable, waiter)
		if errors.Is(waiter.err, replica.ErrNotLeader) {
			t.Errorf("an operation that ran is said not to have: %v", waiter.err)
		}
	})
}

func TestNoShardLoadsOnOldMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs := &fakeLogs{copies: []*fakeLog{newLog()}, sync: func() error { return replica.ErrNoLeader }}
		c := startOn(t, logs)
		expect(t, unavailable, c.get("a"))
		logs.sync = succeed
		expect(t, "", c.get("a"))
	})
}
