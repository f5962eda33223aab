package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/txn"
	"caudal/internal/partition"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/storage"
)

const firstPause = 100 * time.Millisecond

// A run is a task for as long as this node holds one claim to it. It makes one attempt after another.
type run struct {
	*Service
	taskRef
	token uint64
	// definition is nil for a run that only ends what an earlier one has left open.
	definition *definition
	counts     *counts

	// stopping ends when the run is asked to stop, and alive when it must.
	stopping, alive context.Context
	stop, kill      context.CancelFunc
	// admitted is the session, once it has had the right to run.
	admitted atomic.Pointer[broker.Session]

	// These are its own goroutine's until it has ended.
	config    plugin.Config
	hide      *strings.Replacer
	logger    *slog.Logger
	failure   string
	unsettled bool
	ended     atomic.Bool

	mu           sync.Mutex
	retrying     string
	failingSince time.Time
	tries        int
	topics       map[string]bool // in use, and not reported yet
}

func (s *Service) start(claimed slot, d *definition) {
	r := &run{
		Service: s, taskRef: claimed.taskRef, token: claimed.Claim.Token, unsettled: claimed.Unsettled,
		hide: strings.NewReplacer(), logger: s.logger, topics: map[string]bool{}, counts: new(counts),
	}
	attempt := r.settle
	if claimed.Claim.Generation != 0 {
		r.definition, r.counts, attempt = d, s.countsOf(d.ref), r.attempt
	}
	r.alive, r.kill = context.WithCancel(s.running)
	r.stopping, r.stop = context.WithCancel(r.alive)
	context.AfterFunc(r.stopping, func() {
		_ = sleep(r.alive, stopGrace) // It ends early when the run does.
		r.kill()
	})
	s.runs[r.taskRef] = r
	s.unfinished.Add(1)
	s.workers.Go(func() {
		defer s.unfinished.Add(-1)
		defer context.AfterFunc(s.open, r.stop)()
		if err := r.persist(isPassing, func() error { return r.guarded(attempt) }); err != nil && r.stopping.Err() == nil {
			r.failure = r.trace(err)
			r.counts.failures.Add(1)
			r.logger.Error("a connector's task has failed", "error", r.failure)
		}
		r.kill()
		r.ended.Store(true)
		s.wake()
	})
}

func (r *run) hasEnded() bool { return r.ended.Load() }

// guarded keeps a plugin's fault from taking the node down.
func (r *run) guarded(attempt func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			r.logger.Error("a connector has panicked", "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("the connector has a fault: %v", fault)
		}
	}()
	return attempt()
}

// settle fences the task's earlier producer, which aborts its transaction.
func (r *run) settle() error {
	n := r.namespace(r.Owner)
	if n == nil {
		return nil
	}
	_, err := r.broker.ServiceSession(n, "connect").Transactor(r.alive, r.transactionalID(), r.group(), time.Minute)
	// Another try would come to the same, and the transaction's time-out is left.
	r.unsettled = isPassing(err) || r.alive.Err() != nil
	return err
}

// isPassing reports whether a new attempt may fare better.
func isPassing(err error) bool {
	return !errors.Is(err, errGaveUp) && (plugin.IsRetry(err) || isOwnTrouble(err))
}

// isOwnTrouble reports what is the cluster's doing. That is retried whatever the connector's settings say.
func isOwnTrouble(err error) bool {
	return broker.Momentary(err) || slices.ContainsFunc([]error{
		errLapsed, errClaimLost, storage.ErrDiskFull, storage.ErrFailed, cluster.ErrUnknownTopicID, cluster.ErrPassive,
		txn.ErrFenced, txn.ErrWrongProducer, txn.ErrInvalidState, txn.ErrNotFound,
		partition.ErrStaleProducerEpoch, partition.ErrTransactionEnded, partition.ErrUnknownProducer, partition.ErrOutOfOrderSequence,
	}, func(known error) bool { return errors.Is(err, known) })
}

var errGaveUp = errors.New(retryTimeoutSetting + " has passed")

// persist repeats do, with growing pauses, while it fails in a way that is worth that.
func (r *run) persist(worthIt func(error) bool, do func() error) error {
	for {
		err := do()
		if err == nil || !worthIt(err) || r.stopping.Err() != nil {
			return err
		}
		failing, tries := r.stumble(err)
		pause := min(firstPause<<min(tries, 20), max(r.config.Millis(retryDelaySetting), time.Millisecond))
		if limit := r.config.Millis(retryTimeoutSetting); isOwnTrouble(err) {
			pause = firstPause << min(tries, 4)
		} else if limit >= 0 && failing >= limit {
			return fmt.Errorf("%w: %w", errGaveUp, err)
		} else if limit >= 0 {
			pause = min(pause, limit-failing)
		}
		r.counts.retries.Add(1)
		if sleep(r.stopping, pause-rand.N(pause/4+1)) != nil {
			return err
		}
	}
}

// stumble shows an error in the task's status. It returns for how long, and how often before, the task has failed.
func (r *run) stumble(err error) (failing time.Duration, tries int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retrying = r.trace(err); r.tries == 0 {
		r.failingSince = time.Now()
		r.logger.Warn("a connector's task is retrying", "error", r.retrying)
		r.wake()
	}
	r.tries++
	return time.Since(r.failingSince), r.tries - 1
}

// recovered is called when the task has made progress.
func (r *run) recovered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retrying, r.tries = "", 0
}

// trace is an error as users may see it.
func (r *run) trace(err error) string {
	text := r.hide.Replace(err.Error())
	return strings.ToValidUTF8(text[:min(len(text), maxTraceBytes)], "?")
}

func (r *run) use(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.topics) < maxActiveTopics {
		r.topics[topic] = true
	}
}

func (r *run) news() (retrying string, topics []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.retrying, slices.Collect(maps.Keys(r.topics))
}

func (r *run) forget(topics []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, topic := range topics {
		delete(r.topics, topic)
	}
}

// rightToRun is what even an idle task must have. The namespace's identity needs only some role for events.
func (d *definition) rightToRun() access.Operation {
	if d.Grant.Kind == access.NamespaceGrant {
		return access.DescribeCluster
	}
	return access.ManageConnectors
}

// isRevoked includes a pair's side that has ceased to be the primary, where even an idle source would keep its input from the other side.
func (r *run) isRevoked() bool {
	session := r.admitted.Load()
	return session != nil && (!session.May(r.definition.rightToRun(), "") || session.CheckPrimary() != nil)
}
