package cli

import (
	"fmt"
	"strings"
	"time"

	"caudal/internal/service/mirror"
)

func mirroredTopics(report mirror.Report) (n int) {
	for _, t := range report.Topics {
		n += min(len(t.Partitions), 1)
	}
	return n
}

func mirrorsText(reports []mirror.Report) string {
	rows := table{{"NAME", "STATE", "SOURCE", "TOPICS", "LAG", "LAG SECONDS", "MISSED", "PROBLEMS"}}
	for _, r := range reports {
		rows.add(r.Name, r.State, strings.Join(r.Addresses, ","), mirroredTopics(r), r.LagEvents, fmt.Sprintf("%.1f", r.LagSeconds), r.MissedEvents, len(r.Problems))
	}
	return rows.String()
}

func mirrorText(r mirror.Report) string {
	text := fmt.Sprintf("Mirror %q of %q at %s is %s.\n", r.Name, r.TopicPattern, printable(strings.Join(r.Addresses, ",")), r.State)
	if !r.State.Follows() {
		return text
	}
	text += fmt.Sprintf("It lags by %s and %.1f seconds, and copies the offsets of %s.\n", count(r.LagEvents, "event"), r.LagSeconds, count(r.Groups, "group"))
	rows, remarks := table{{"TOPIC", "PARTITION", "END", "SOURCE END", "LAG", "LAG SECONDS", "STATE"}}, ""
	for _, t := range r.Topics {
		for _, p := range t.Partitions {
			rows.add(t.Name, p.Partition, knownOffset(p.End), knownOffset(p.SourceEnd), p.LagEvents, fmt.Sprintf("%.1f", p.LagSeconds), partitionState(p))
			if gap := p.LastGap; gap != nil {
				remarks += fmt.Sprintf("Gap: %s: partition %d: the source deleted %s before they were copied, last %d to %d, found at %s\n",
					t.Name, p.Partition, count(p.MissedEvents, "offset"), gap.From, gap.To-1, gap.Time.Format(time.RFC3339))
			}
		}
	}
	for _, problem := range r.Problems {
		remarks += "Problem: " + printable(problem) + "\n"
	}
	if remarks != "" {
		remarks = "\n" + remarks
	}
	return fmt.Sprintf("%s\n%s%s", text, &rows, remarks)
}

func knownOffset(offset int64) any {
	if offset < 0 {
		return "-"
	}
	return offset
}

func partitionState(p mirror.PartitionReport) string {
	switch {
	case p.Halted:
		return "halted"
	case p.Problem != "":
		return "failing"
	case !p.Checked:
		return "starting"
	}
	return "ok"
}
