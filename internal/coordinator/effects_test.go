package coordinator_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"caudal/internal/coordinator"
	"caudal/internal/record"
	"caudal/internal/replica"
)

// order sets "order" to "placed", and to "shipped" after the work.
func (c client) order(work func(context.Context, record.Epoch)) *call {
	return c.call(func(m *table, s *coordinator.Step, reply coordinator.Reply[string]) {
		m.set(s, "order", "placed")
		s.Effects = append(s.Effects, coordinator.Effect{Do: work, Then: func(s *coordinator.Step) { m.set(s, "order", "shipped") }})
		reply.Send(s, "ok", nil)
	})
}

func TestAnEffectStartsOnlyOnceItsRecordsHaveCommitted(t *testing.T) {
	for outcome, want := range map[error]string{nil: "shipped", errors.New("the disk has failed"): ""} {
		synctest.Test(t, func(t *testing.T) {
			log := newLog()
			disk := log.hold()
			c := start(t, log)
			var ranIn record.Epoch
			c.order(func(_ context.Context, epoch record.Epoch) { ranIn = epoch })
			if ranIn != 0 {
				t.Error("it ran before the commit")
			}
			disk <- outcome
			close(disk)
			synctest.Wait()
			if (ranIn == 1) != (outcome == nil) {
				t.Errorf("after the outcome %v it ran in epoch %d", outcome, ranIn)
			}
			expect(t, want, c.get("order"))
		})
	}
}

func TestAnEffectEndsWithItsMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog()
		c := start(t, log)
		var ended atomic.Bool
		expect(t, "ok", c.order(func(ctx context.Context, _ record.Epoch) {
			<-ctx.Done()
			ended.Store(true)
		}))
		log.lead(true, 3)
		expect(t, "placed", c.get("order"))
		if !ended.Load() {
			t.Error("it is still running")
		}
		expect(t, "placed", c.get("order"))
	})
}

// A machine's deadlines must come even if no client does.
func TestAShardIsLoadedAgainWithoutBeingAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int32
		log := newLog()
		disk := log.hold()
		c := startOn(t, &fakeLogs{copies: []*fakeLog{log}, sync: func() error {
			if loads.Add(1) < 3 {
				return replica.ErrNoLeader
			}
			return nil
		}})
		wantLoads := func(want int32) {
			t.Helper()
			time.Sleep(time.Hour)
			if got := loads.Load(); got != want {
				t.Fatalf("%d attempts to load, want %d", got, want)
			}
		}
		wantLoads(3)
		c.set("a", "lost")
		disk <- errors.New("the disk has failed")
		wantLoads(4)
	})
}
