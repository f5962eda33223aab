package connect

import (
	"context"
	"fmt"
	"net"
	"slices"

	"caudal/internal/service/connect/api"
)

// Report is all that is shown of a connector.
type Report struct {
	Info   api.Info
	Status api.Status
	// Topics are those that it has used.
	Topics []string
}

// List gives the namespace's connectors in order of name.
func (c Connectors) List(ctx context.Context) ([]Report, error) {
	in, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for r := range in.definitions {
		if r == c.ref(r.Name) {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	reports := make([]Report, len(names))
	for i, name := range names {
		reports[i] = c.service.describe(in, in.definitions[c.ref(name)])
	}
	return reports, nil
}

// Get describes one connector.
func (c Connectors) Get(ctx context.Context, name string) (Report, error) {
	in, err := c.read(ctx)
	if err != nil {
		return Report{}, err
	}
	d, err := c.find(in, name)
	if err != nil {
		return Report{}, err
	}
	return c.service.describe(in, d), nil
}

func (s *Service) describe(c *catalog, d *definition) Report {
	info := api.Info{Name: d.Name, Config: s.class(d.Class).masked(d.Config), Tasks: []api.TaskID{}, Type: d.Kind}
	for task := 0; d.has(task); task++ {
		info.Tasks = append(info.Tasks, api.TaskID{Connector: d.Name, Task: task})
	}
	return Report{info, s.status(c, d), append([]string{}, c.topics[d.ref]...)}
}

func (s *Service) status(c *catalog, d *definition) api.Status {
	status := api.Status{Name: d.Name, Type: d.Kind, Tasks: []api.TaskStatus{}, Connector: api.Standing{State: d.Target, WorkerID: s.workerID(s.cluster.Self())}}
	for _, task := range c.slotsOf(d.ref) {
		if d.has(task.Task) || task.Claim.Generation != 0 {
			status.Tasks = append(status.Tasks, api.TaskStatus{ID: task.Task, Standing: s.standing(d, task)})
		}
	}
	// A connector has no instance of its own here. It is shown where its first task is.
	if len(status.Tasks) > 0 && status.Tasks[0].WorkerID != "" {
		status.Connector.WorkerID = status.Tasks[0].WorkerID
	}
	return status
}

func (s *Service) standing(d *definition, task slot) api.Standing {
	node, runs := task.Node, task.Claim.Generation != 0
	if runs {
		node = task.Claim.Node
	}
	now := api.Standing{State: api.Unassigned, WorkerID: s.workerID(node)}
	switch {
	case task.Failure != "":
		now.State, now.Trace = api.Failed, task.Failure
	case d.Target == api.Paused && !runs:
		now.State = api.Paused
	case node != 0 && !s.cluster.Network().Peer(node).Up:
		if now.Trace = fmt.Sprintf("node %d is down", node); node == d.Pin {
			now.Trace += ", and the task waits for it, since it has the files"
		}
	case task.Restart || runs && task.Claim.Generation != d.Generation:
		now.State = api.Restarting
	case runs:
		now.State, now.Trace = api.Running, task.Claim.Retrying
	}
	return now
}

// workerID is, as in Connect, where the node serves the REST API.
func (s *Service) workerID(node int32) string {
	if node == 0 {
		return ""
	}
	member, _ := s.cluster.View().Member(node)
	for _, listener := range []string{"http", "https"} {
		if at, open := member.Listeners[listener]; open {
			return net.JoinHostPort(at.Host, fmt.Sprint(at.Port))
		}
	}
	return fmt.Sprint("node-", node)
}
