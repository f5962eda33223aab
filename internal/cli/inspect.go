package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/cluster"
	"caudal/internal/node"
	"caudal/internal/partition"
	"caudal/internal/peer"
	"caudal/internal/record"
	"caudal/internal/storage"
	"caudal/internal/storage/vfs"
)

type inspection struct {
	FormatVersion int  `json:"format_version"`
	JournalRounds int  `json:"journal_rounds"`
	TornWrite     bool `json:"torn_write"`

	Partitions []inspectedPartition `json:"partitions"`
}

type inspectedPartition struct {
	Namespace string        `json:"namespace"`
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Replica   uint64        `json:"replica"`
	Folder    string        `json:"folder"`
	Start     record.Offset `json:"start_offset"`
	End       record.Offset `json:"end_offset"`
	Segments  int           `json:"segments"`
	Bytes     int64         `json:"bytes"`
	Damage    string        `json:"damage,omitempty"`
}

type inspectedBatch struct {
	Topic        string        `json:"topic"`
	Partition    int32         `json:"partition"`
	BaseOffset   record.Offset `json:"base_offset"`
	Records      int           `json:"records"`
	Bytes        int           `json:"bytes"`
	Codec        string        `json:"codec"`
	LeaderEpoch  record.Epoch  `json:"leader_epoch"`
	ProducerID   int64         `json:"producer_id"`
	BaseSequence int32         `json:"base_sequence"`
	MaxTimestamp int64         `json:"max_timestamp"`
}

type inspector struct {
	*globals
	out              *bufio.Writer
	namespace, topic string
	partition        int32
	batches, records bool
}

func newInspectCommand(g *globals) *cobra.Command {
	in := &inspector{globals: g}
	cmd := &cobra.Command{
		Use:   "inspect [FOLDER]",
		Short: "Read and verify the data folder of a stopped node",
		Long: "Read the checkpoint, the journal and every batch of a stopped node, and change nothing.\n" +
			"The exit status is 1 if anything is damaged.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.out = bufio.NewWriter(cmd.OutOrStdout())
			return in.run(append(args, g.dataDir)[0])
		},
	}
	addParsed(cmd.Flags(), &in.namespace, parseNamespace, "namespace-name", "", "only the namespace of this `name`")
	cmd.Flags().StringVar(&in.topic, "topic", "", "only this `topic`")
	cmd.Flags().Int32Var(&in.partition, "partition", anyPartition, "only this `partition`")
	cmd.Flags().BoolVar(&in.batches, "batches", false, "print each batch's header as a line of JSON")
	cmd.Flags().BoolVar(&in.records, "records", false, "print each event as a line of JSON, which produce can read")
	cmd.MarkFlagsMutuallyExclusive("batches", "records")
	return cmd
}

func (in *inspector) run(dir string) error {
	// A running node would change the files under the reader. A copy may lack the lock file.
	name := filepath.Join(dir, node.LockFile)
	if _, err := os.Stat(name); err == nil {
		if lock, err := vfs.OS.Lock(name); errors.Is(err, vfs.ErrLocked) {
			return fmt.Errorf("a node is using %s: stop it, or inspect a copy", dir)
		} else if err == nil {
			defer func() { _ = lock.Close() }()
		}
	}
	store, journal, err := storage.Inspect(vfs.OS, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a whole data folder: %w", dir, err)
	} else if err != nil {
		return err
	}
	topics, err := cluster.Inspect(store)
	if err != nil {
		return err
	}
	report := inspection{storage.FormatVersion, journal.Rounds, journal.Torn, nil}
	var damage []error
	for _, topic := range topics {
		found, err := in.inspectTopic(store, topic)
		if err := in.out.Flush(); err != nil {
			return err // the output's trouble, which must not pass for damage
		}
		report.Partitions, damage = append(report.Partitions, found...), append(damage, err)
	}
	if len(report.Partitions) == 0 {
		return fmt.Errorf("%s holds no such topic or partition", dir)
	}
	if !in.batches && !in.records {
		damage = append(damage, in.show(in.out, report, report.String()), in.out.Flush())
	}
	return errors.Join(damage...)
}

func (in *inspector) inspectTopic(store *storage.Store, topic *cluster.Topic) (found []inspectedPartition, damage error) {
	internal := topic.Namespace == ""
	if in.topic != "" && (in.topic != topic.Name || internal) || in.namespace != "" && in.namespace != topic.Namespace {
		return nil, nil
	}
	for index, placement := range topic.Partitions {
		for _, id := range slices.Concat(placement.Replicas, placement.Leaving) {
			log := store.Log(id)
			if log == nil || (in.partition != anyPartition && int(in.partition) != index) {
				continue
			}
			row := inspectedPartition{Namespace: topic.Namespace, Topic: topic.Name, Partition: int32(index), Replica: uint64(id)}
			if err := in.inspectPartition(log, &row, !internal); err != nil {
				row.Damage = err.Error()
				damage = errors.Join(damage, fmt.Errorf("%s partition %d: %w", topic.Name, index, err))
			}
			found = append(found, row)
		}
	}
	return found, damage
}

func (in *inspector) inspectPartition(log *storage.Log, row *inspectedPartition, printed bool) error {
	p, err := partition.Inspect(log)
	if err != nil {
		return err
	}
	status := p.Status()
	row.Folder = "logs/" + filepath.Base(log.Segments().Dir())
	row.Start, row.End, row.Bytes, row.Segments = status.Start, status.End, p.Bytes(), len(log.Segments().State().Segments)
	sieve := (&peer.Got{Aborted: p.Aborted()}).Sieve()
	// Only its coordinator knows how an open transaction ends. Other events behind it are worth saving.
	open := func(b record.Batch) bool { return b.IsTransactional() && b.BaseOffset() >= status.Stable }
	for b, err := range p.Scan(status.Start) {
		switch {
		case err != nil || !printed:
		case in.records && sieve.Passes(b) && !open(b):
			err = in.printRecords(row, b)
		case in.batches:
			err = printJSONLine(in.out, inspectedBatch{
				row.Topic, row.Partition, b.BaseOffset(), b.Count(), len(b), b.Codec().String(),
				b.LeaderEpoch(), b.ProducerID(), b.BaseSequence(), b.MaxTimestamp(),
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *inspector) printRecords(row *inspectedPartition, b record.Batch) error {
	for r, err := range b.Records() {
		if err == nil && r.Offset >= row.Start {
			event := kgo.Record{
				Topic: row.Topic, Partition: row.Partition, Offset: int64(r.Offset),
				Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value,
			}
			for _, header := range r.Headers {
				event.Headers = append(event.Headers, kgo.RecordHeader(header))
			}
			err = printEvent(in.out, &event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// String leaves out the internal partitions that are empty, which are many.
func (report inspection) String() string {
	summary := fmt.Sprintf("Format %d; %s to replay", report.FormatVersion, count(report.JournalRounds, "journal round"))
	if report.TornWrite {
		summary += ", and a torn write to trim"
	}
	rows := table{{"TOPIC", "PARTITION", "FOLDER", "START", "END", "SEGMENTS", "BYTES", "STATE"}}
	for _, p := range report.Partitions {
		name, state := p.Topic, "ok"
		if p.Damage != "" {
			state = "damaged"
		}
		if p.Namespace == "" {
			name += " (internal)"
		}
		if p.Namespace != "" || p.End > 0 {
			rows.add(name, p.Partition, p.Folder, p.Start, p.End, p.Segments, p.Bytes, state)
		}
	}
	return summary + ".\n\n" + rows.String()
}
