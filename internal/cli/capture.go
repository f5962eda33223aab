package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"caudal/internal/cluster"
	"caudal/internal/service/capture"
	"caudal/internal/service/capture/archive"
	"caudal/internal/service/capture/store"
)

func newCaptureCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{newParentCommand("capture", "Follow and replay the archives of topics", newCaptureStatusCommand(r), newCaptureReplayCommand(r))}
}

func newCaptureStatusCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "status TOPIC",
		Short: "Show each partition's backlog, last file and last error",
		Args:  takes("TOPIC"),
		RunE: r.runAPI(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			report, err := c.captureReport(ctx, args[0])
			if err != nil {
				return err
			}
			return r.show(cmd.OutOrStdout(), report, captureText(report))
		}),
	}
}

func (c *client) captureReport(ctx context.Context, topic string) (report *capture.Report, err error) {
	err = c.callIn(ctx, topic, http.MethodGet, "/capture", nil, &report)
	return report, err
}

func captureText(report *capture.Report) string {
	if !report.Enabled {
		return "Capture is off.\n"
	}
	rows := table{{"PARTITION", "NEXT", "BACKLOG", "BACKLOG SIZE", "STATE", "LAST FILE"}}
	var latest capture.Status
	for _, p := range report.Partitions {
		next, state, file := fmt.Sprint(p.NextOffset), "ok", p.LastFile
		if p.NextOffset < 0 {
			next = "-"
		}
		if p.Failing {
			state = "failing"
		}
		if file == "" {
			file = "-"
		}
		if p.LastErrorTime.After(latest.LastErrorTime) {
			latest = p
		}
		rows.add(p.Partition, next, p.BacklogEvents, humanize.IBytes(uint64(p.BacklogBytes)), state, file)
	}
	text := fmt.Sprintf("Capture writes %s to %s, with a backlog of %s.\n\n%s", report.Encoding, report.Destination, count(report.BacklogEvents, "event"), &rows)
	if latest.LastError != "" {
		text += fmt.Sprintf("\nLast error, in partition %d at %s: %s\n", latest.Partition, latest.LastErrorTime.Format(time.RFC3339), printable(latest.LastError))
	}
	return text
}

type replaySettings struct {
	source, sourceTopic, format, resumeAt string
	ignorePartition, newTimestamps        bool
	dryRun                                bool
}

func newCaptureReplayCommand(r *remote) *cobra.Command {
	var s replaySettings
	cmd := &cobra.Command{
		Use:   "replay TOPIC --from LOCATION",
		Short: "Send an archive's events to a topic",
		Long: `Send the events of Avro and Parquet files, Azure's own included, to a topic.
Each goes to the partition that it came from, in its order.

LOCATION is a folder or a file on this machine, or one of
  azure+https://ACCOUNT.blob.core.windows.net/CONTAINER[/PREFIX]?secret-env=VARIABLE
  s3+https://HOST/BUCKET[/PREFIX]?key-id=ID&secret-env=VARIABLE`,
		Example: `  caudal capture replay restored --from caudal-data/capture/default/orders`,
		Args:    takes("TOPIC"),
		RunE: r.run(func(ctx context.Context, cmd *cobra.Command, c *client, args []string) error {
			if s.source == "" {
				return usageError(cmd, errors.New("missing --from"))
			}
			return s.replay(ctx, cmd, c, args[0])
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&s.source, "from", "", "the archive's `location`")
	flags.StringVar(&s.sourceTopic, "source-topic", "", "take only the files of this `topic` or NAMESPACE/TOPIC")
	addParsed(flags, &s.format, cluster.ParseNameFormat, "archive-name-format", cluster.DefaultNameFormat, "the `format` of the files' names")
	flags.StringVar(&s.resumeAt, "resume-at", "", "skip the files before this `file`, as a failed replay names it")
	flags.BoolVar(&s.ignorePartition, "ignore-partition", false, "place events by key, for a topic with another number of partitions")
	flags.BoolVar(&s.newTimestamps, "new-timestamps", false, "stamp events with the present time, so that retention counts from now")
	addDryRun(cmd, &s.dryRun)
	return cmd
}

// list returns the files to send, in order.
func (s *replaySettings) list(ctx context.Context) (store.Store, []archive.Entry, error) {
	location, err := store.Parse(s.source)
	if err != nil {
		return nil, nil, fmt.Errorf("bad --from: %w", err)
	}
	wanted := archive.Selection{Pattern: archive.NewPattern(s.format), Topic: s.sourceTopic}
	if info, err := os.Stat(location.Path); location.Kind == store.OnDisk && err != nil {
		return nil, nil, err
	} else if location.Kind == store.OnDisk && !info.IsDir() {
		location.Path, wanted.Only = filepath.Dir(location.Path), &store.File{Name: info.Name(), Size: info.Size()}
	} else if location.Path == "" {
		return nil, nil, errors.New("bad --from: it names no container")
	}
	source, err := location.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("bad --from: %w", err)
	}
	wanted.Base = filepath.ToSlash(location.Path)
	entries, err := archive.List(ctx, source, wanted)
	if err != nil {
		return nil, nil, fmt.Errorf("list %s: %w", location.Path, err)
	}
	if len(entries) == 0 {
		return nil, nil, fmt.Errorf("%s has no Avro or Parquet file to replay", location.Path)
	}
	first := slices.IndexFunc(entries, func(e archive.Entry) bool { return s.resumeAt == "" || e.Name == s.resumeAt })
	if first < 0 {
		return nil, nil, fmt.Errorf("bad --resume-at: the archive has no file %q", s.resumeAt)
	}
	return source, entries[first:], nil
}
