package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"caudal/internal/cluster"
)

// shownItems bounds each list in a status for people. JSON has more.
const shownItems = 20

func newClusterStatusCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, and the partitions that need attention",
		Args:  takes(),
		RunE: r.operate(func(o operator, _ []string) error {
			s, err := o.status()
			if err != nil {
				return err
			}
			return r.show(o.cmd.OutOrStdout(), s, describeStatus(s))
		}),
	}
}

func describeStatus(s cluster.Status) string {
	var text strings.Builder
	nodes := table{{"NODE", "ADDRESS", "RACK", "STATE", "METADATA", "COPIES", "LEADS", "SIZE"}}
	var notes []string
	versions := map[string][]int32{}
	for _, n := range s.Nodes {
		state, size := n.State, humanize.IBytes(uint64(n.Bytes))
		if n.Leaving {
			state += ", leaving"
		}
		if n.State == cluster.NodeDown {
			size = "-"
		}
		nodes.add(n.ID, cmp.Or(n.Address, "-"), cmp.Or(n.Rack, "-"), state, metadataRole(s, n), n.Replicas, n.Leaders, size)
		if n.Problem != "" {
			notes = append(notes, fmt.Sprintf("Node %d: %s.", n.ID, n.Problem))
		}
		if n.Faulty > 0 {
			notes = append(notes, fmt.Sprintf("Node %d has lost or damaged copies that are not rebuilt yet: %d.", n.ID, n.Faulty))
		}
		for _, d := range n.Damage[:min(len(n.Damage), shownItems)] {
			notes = append(notes, fmt.Sprintf("Node %d, partition %d of %s: %s.", n.ID, d.Partition, topicLabel(d.TopicName), d.Problem))
		}
		if n.State != cluster.NodeDown && (n.Version != "" || n.Problem == "") {
			version := cmp.Or(n.Version, "the first release")
			versions[version] = append(versions[version], n.ID)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		if len(versions) > 1 {
			notes = append(notes, fmt.Sprintf("Nodes that run %s: %s.", version, idList(versions[version])))
		}
	}
	fmt.Fprintf(&text, "Cluster %s has %s.\n\n%s\n", printable(s.ClusterID), count(len(s.Nodes), "node"), &nodes)
	fmt.Fprintf(&text, "%s: %d without a leader, %d short of copies, %d pinned.\n", count(s.Partitions, "partition"), s.Leaderless, s.UnderReplicated, s.Pinned)
	if s.Moving+s.Queued+s.CatchingUp > 0 {
		notes = append(notes, progress(s)+".")
	}
	switch stuck := s.Controller == cluster.NoNode || s.Leaderless > 0; {
	case stuck && slices.ContainsFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.State == cluster.NodeDown }):
		notes = append(notes, "A majority is missing. Start the nodes that are down; if their data is lost for good, see 'caudal cluster recover --help'.")
	case stuck && slices.ContainsFunc(s.Nodes, func(n cluster.NodeStatus) bool { return n.Faulty > 0 }):
		notes = append(notes, "A partition whose majority was on a replaced disk needs that disk back, or 'caudal cluster recover'.")
	}
	if len(s.SingleCopy) > 0 {
		var names []string
		for _, t := range s.SingleCopy[:min(len(s.SingleCopy), shownItems)] {
			names = append(names, topicLabel(t))
		}
		if more := len(s.SingleCopy) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		notes = append(notes, "Topics with a single copy, which one lost disk destroys: "+strings.Join(names, ", ")+".")
	}
	for _, note := range notes {
		fmt.Fprintln(&text, printable(note))
	}
	if len(s.Attention) > 0 {
		partitions := table{{"TOPIC", "PARTITION", "LEADER", "COPIES", "IN SYNC", "ADDING", "REMOVING"}}
		for _, p := range s.Attention[:min(len(s.Attention), shownItems)] {
			partitions.add(topicLabel(p.TopicName), p.Partition, nodeOrDash(p.Leader), idList(p.Replicas), idList(p.InSync), idList(p.Adding), idList(p.Removing))
		}
		fmt.Fprintf(&text, "\n%s", &partitions)
	}
	return text.String()
}

func metadataRole(s cluster.Status, n cluster.NodeStatus) string {
	switch {
	case n.ID == s.Controller:
		return "leader"
	case n.Voter:
		return "voter"
	}
	return "copy"
}

func nodeOrDash(id int32) any {
	if id == cluster.NoNode {
		return "-"
	}
	return id
}
