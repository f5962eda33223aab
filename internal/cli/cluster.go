package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

const (
	statusPoll = 250 * time.Millisecond
	// progressInterval separates the lines that tell of a long move.
	progressInterval = time.Second
)

func newClusterCommand(r *remote) *cobra.Command {
	cmd := newParentCommand("cluster", "Look after the nodes",
		newClusterStatusCommand(r), newClusterDecommissionCommand(r), newClusterRebalanceCommand(r), newClusterRecoverCommand(r))
	cmd.Long = `Look after the nodes.

These commands need the operator's key. --data-dir supplies it; from another
machine, give operator_connection_string from a node.json as --connection-string.`
	return cmd
}

// operator is a client of the admin API with the operator's key.
type operator struct {
	*client
	cmd *cobra.Command
}

// operate is run for a command that needs the operator's key. --timeout bounds each request.
func (r *remote) operate(do func(o operator, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := r.find(cmd)
		if err != nil {
			return err
		}
		return do(operator{(&client{remote: r, server: s}).promoted(), cmd}, args)
	}
}

func (o operator) call(method, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(o.cmd.Context(), o.timeout)
	defer cancel()
	return o.client.call(ctx, method, admin.ClusterPath+path, body, into)
}

func (o operator) status() (s cluster.Status, err error) {
	err = o.call(http.MethodGet, "", nil, &s)
	return s, err
}

// follow tells of the cluster's progress on standard error, until done says so.
func (o operator) follow(done func(cluster.Status) (bool, error)) (cluster.Status, error) {
	var told string
	var toldAt time.Time
	for {
		s, err := o.status()
		finished := false
		if err == nil {
			finished, err = done(s)
		}
		if o.cmd.Context().Err() != nil {
			return s, errors.New("stopped watching; the cluster goes on by itself")
		}
		if finished || err != nil {
			return s, err
		}
		if line := progress(s); line != told && time.Since(toldAt) >= progressInterval {
			o.cmd.PrintErrln(printable(line))
			told, toldAt = line, time.Now()
		}
		select {
		case <-time.After(statusPoll):
		case <-o.cmd.Context().Done():
		}
	}
}

func progress(s cluster.Status) string {
	parts := []string{fmt.Sprintf("%s moving, %d queued", count(s.Moving, "partition"), s.Queued)}
	if s.CopyBytes > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s copied", humanize.IBytes(uint64(s.CopiedBytes)), humanize.IBytes(uint64(s.CopyBytes))))
	}
	if s.CatchingUp > s.Moving {
		parts = append(parts, fmt.Sprintf("%d catching up", s.CatchingUp))
	}
	if s.Leaderless > 0 {
		parts = append(parts, fmt.Sprintf("%d without a leader cannot move", s.Leaderless))
	}
	for _, n := range s.Nodes {
		if n.Leaving {
			parts = append(parts, fmt.Sprintf("node %d holds %d", n.ID, n.Replicas))
		}
		if n.State != cluster.NodeUp {
			parts = append(parts, fmt.Sprintf("node %d is %s", n.ID, n.State))
		}
	}
	return strings.Join(parts, "; ")
}

func parseNodeID(text string) (int32, error) {
	id, err := countUpTo(cluster.LastNodeID)(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a node's id; 'caudal cluster status' lists them", text)
	}
	return id, nil
}

func topicLabel(t cluster.TopicName) string {
	switch t.Namespace {
	case "":
		return t.Topic + " (internal)"
	case cluster.DefaultNamespace:
		return t.Topic
	}
	return t.Namespace + "/" + t.Topic
}

func idList(ids []int32) string {
	if len(ids) == 0 {
		return "-"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}
