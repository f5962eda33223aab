package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/coordinator/txn"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/convert"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/schema/format"
)

// An attempt is one source or sink, with one epoch of the task's producer.
type attempt struct {
	*run
	class        *class
	env          plugin.Env
	session      *broker.Session
	transactor   *broker.Transactor
	keys, values *convert.Converter
	transform    plugin.Transform // or nil
	out          writer
}

func (r *run) attempt() error {
	a, err := r.admit()
	if err != nil {
		return err
	}
	work, timeout := a.runSink, txn.MaxTimeout
	if a.class.kind == api.Source {
		work, timeout = a.runSource, txn.MaxOwnTimeout
	}
	// A node that has lost the task would otherwise go on fencing its successor.
	if err := a.mayCommit(r.stopping); err != nil {
		return err
	}
	if a.transactor, err = a.session.Transactor(r.stopping, r.transactionalID(), r.group(), timeout); err != nil {
		return err
	}
	r.unsettled = true
	defer func() {
		ctx, cancel := context.WithTimeout(r.running, time.Second)
		defer cancel()
		r.unsettled = a.transactor.Abort(ctx) != nil
	}()
	// The claim has held since the fence, so any successor's fence comes after this one.
	if err := a.mayCommit(r.stopping); err != nil {
		return err
	}
	return work()
}

// admit checks the settings and the rights as they are now, and on this node.
func (r *run) admit() (*attempt, error) {
	d, n := r.definition, r.namespace(r.Owner)
	if n == nil {
		return nil, errClaimLost
	}
	a := &attempt{run: r, class: r.class(d.Class), session: r.broker.Granted(n, d.Grant)}
	if a.class == nil {
		return nil, fmt.Errorf("node %d has no connector class %s", r.cluster.Self(), d.Class)
	}
	r.hide = a.class.redactor(d.Config)
	r.logger = slog.New(discreet{r.Service.logger.With("namespace", n.Name, "connector", r.Name, "task", r.Task).Handler(), r.hide})
	var found problems
	if a.env, a.transform, found = r.prepare(a.class, n.Name, d.Config); len(found) > 0 {
		return nil, found
	}
	a.env.Task, a.env.Logger, r.config = r.Task, r.logger, a.env.Config
	if err := a.authorize(); err != nil {
		return nil, err
	}
	r.admitted.Store(a.session)
	a.keys, a.values = convert.New(r.config, format.KeyPart, r.schemas, a.session), convert.New(r.config, format.ValuePart, r.schemas, a.session)
	a.out = newWriter(a)
	return a, nil
}

func (a *attempt) authorize() error {
	err := a.session.Authorize(a.definition.rightToRun(), "")
	if err == nil {
		err = a.session.CheckPrimary()
	}
	if err == nil && a.class.kind == api.Sink {
		err = a.session.Authorize(access.UseGroup, a.group())
	}
	if errors.Is(err, access.ErrDenied) {
		return fmt.Errorf("the connector acts as %s: %w", cmp.Or(a.session.Subject(), "the namespace's identity"), err)
	}
	return err
}

func (a *attempt) mayCommit(ctx context.Context) error {
	if err := a.authorize(); err != nil {
		return err
	}
	return a.store.confirm(ctx, a.taskRef, a.token)
}

// commit stores the positions together with all that was written.
func (a *attempt) commit(ctx context.Context, positions broker.Positions) error {
	err := a.out.flush(ctx)
	if err == nil {
		err = a.transactor.Commit(ctx, positions, a.mayCommit)
	}
	if err == nil {
		a.counts.add(&a.out.tally)
	}
	return err
}
