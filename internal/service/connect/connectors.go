package connect

import (
	"context"
	"slices"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/connect/api"
)

// Connectors are a namespace's, as far as a session may use them. Each call is authorized, and each change audited.
type Connectors struct {
	service *Service
	session *broker.Session
}

// For returns the connectors of the session's namespace.
func (s *Service) For(session *broker.Session) Connectors { return Connectors{s, session} }

func (c Connectors) ref(name string) ref { return ref{c.session.Home().ID, name} }

// MayRead reports why the session may not see connectors.
func (c Connectors) MayRead() error { return c.session.Authorize(access.ReadConnectors, "") }

// MayChange reports why the session may not change connectors.
func (c Connectors) MayChange() error { return c.session.Authorize(access.ManageConnectors, "") }

func (c Connectors) read(ctx context.Context) (*catalog, error) {
	if err := c.MayRead(); err != nil {
		return nil, err
	}
	return c.service.store.fresh(ctx)
}

func (c Connectors) find(in *catalog, name string) (*definition, error) {
	if d := in.definitions[c.ref(name)]; d != nil {
		return d, nil
	}
	return nil, refuse(cluster.ErrMissing, "Connector %.200s not found", name)
}

// findToChange is find for a session that has passed MayChange.
func (c Connectors) findToChange(in *catalog, name string) (*definition, error) {
	d, err := c.find(in, name)
	if err == nil && d.Pin != 0 {
		err = c.mayUseFiles()
	}
	return d, err
}

func (c Connectors) mayUseFiles() error {
	if !c.session.Unproven() {
		return nil
	}
	return c.session.Refuse(refuse(access.ErrClusterDenied, "A connector that reads or writes the server's files needs a real credential, even with --dev"))
}

// change commits what plan makes of a connector, and audits that unless it is nothing. plan may be called again.
func (c Connectors) change(ctx context.Context, name, what string, plan func(*edit, definition) error) (*catalog, error) {
	if err := c.MayChange(); err != nil {
		return nil, err
	}
	e, err := c.service.store.change(ctx, func(e *edit) error {
		d, err := c.findToChange(e.catalog, name)
		if err != nil {
			return err
		}
		return plan(e, *d)
	})
	if err != nil {
		return nil, err
	}
	if len(e.changes) > 0 {
		c.service.tell()
		c.session.Audit(what, "connector", name)
	}
	return e.catalog, nil
}

// define stores a definition, and makes slots for its tasks. With afresh, those that have failed may run again.
func (e *edit) define(d definition, afresh bool) {
	e.putDefinition(d)
	for task := range MaxTasks {
		at := taskRef{d.ref, task}
		now, exists := e.slots[at]
		if now.taskRef = at; afresh {
			now.Failure = ""
		}
		if d.Pin != 0 {
			now.Node = d.Pin
		}
		if exists || d.has(task) {
			e.putSlot(now)
		}
	}
}

var targetChanges = map[api.State]string{api.Running: "connector resumed", api.Paused: "connector paused", api.Stopped: "connector stopped"}

// SetState resumes, pauses or stops a connector. It waits a few seconds for its tasks to stop.
func (c Connectors) SetState(ctx context.Context, name string, target api.State) error {
	_, err := c.change(ctx, name, targetChanges[target], func(e *edit, d definition) error {
		if d.Target != target {
			d.Target = target
			e.define(d, target == api.Stopped)
		}
		return nil
	})
	if err == nil && target != api.Running {
		c.awaitRest(ctx, name)
	}
	return err
}

// Delete removes a connector and its secrets. As in Connect, its offsets stay.
func (c Connectors) Delete(ctx context.Context, name string) error {
	_, err := c.change(ctx, name, "connector deleted", func(e *edit, d definition) error {
		e.deleteDefinition(d.ref)
		return nil
	})
	if err == nil {
		c.awaitRest(ctx, name)
	}
	return err
}

// awaitRest reports whether, soon, none of a connector's tasks runs or has anything undecided.
func (c Connectors) awaitRest(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, goneAfter+stopGrace)
	defer cancel()
	for pause := time.Millisecond; sleep(ctx, pause) == nil; pause = min(2*pause, firstPause) {
		in, err := c.service.store.fresh(ctx)
		if err == nil && !slices.ContainsFunc(in.slotsOf(c.ref(name)), func(s slot) bool { return s.claimed() || s.Unsettled }) {
			return true
		}
	}
	return false
}

// Restart starts a connector's tasks anew, or only those that have failed.
func (c Connectors) Restart(ctx context.Context, name string, onlyFailed bool) (api.Status, error) {
	in, err := c.change(ctx, name, "connector restarted", func(e *edit, d definition) error {
		for _, task := range e.slotsOf(d.ref) {
			if d.has(task.Task) && (!onlyFailed || task.Failure != "") {
				e.restart(task)
			}
		}
		return nil
	})
	if err != nil {
		return api.Status{}, err
	}
	return c.service.status(in, in.definitions[c.ref(name)]), nil
}

// RestartTask starts one task anew.
func (c Connectors) RestartTask(ctx context.Context, name string, task int) error {
	_, err := c.change(ctx, name, "connector's task restarted", func(e *edit, d definition) error {
		if task < 0 || !d.has(task) {
			return refuse(cluster.ErrMissing, "Unknown task: %s-%d", name, task)
		}
		e.restart(e.slots[taskRef{d.ref, task}])
		return nil
	})
	return err
}

func (e *edit) restart(task slot) {
	task.Restart, task.Failure = true, ""
	e.putSlot(task)
}

// ResetTopics forgets which topics a connector has used.
func (c Connectors) ResetTopics(ctx context.Context, name string) error {
	_, err := c.change(ctx, name, "connector's topics reset", func(e *edit, d definition) error {
		e.putTopics(d.ref, nil)
		return nil
	})
	return err
}
