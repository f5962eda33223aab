package capture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/partition"
	"caudal/internal/record"
	"caudal/internal/service/capture/archive"
)

const ledgerTimeout = 10 * time.Second

// A topic's book has these two entries for each partition. docs/capture.md describes them.
const (
	startEntry    = "start"
	progressEntry = "progress"
)

func bookOf(t *cluster.Topic) ledger.Book { return ledger.Book{Owner: t.ID, Name: "capture"} }

func keyOf(index int32, entry string) string { return fmt.Sprintf("%05d/%s", index, entry) }

// start is written just before capture is enabled.
type start struct {
	// Offset is the log's end then, unless Earliest is set.
	Offset   record.Offset `json:"offset,omitempty"`
	Earliest bool          `json:"earliest,omitempty"`
	Archive  string        `json:"archive"`
	Time     time.Time     `json:"time"`
}

// archiveOf sums up the settings that tell one archive of a topic from another.
func archiveOf(c cluster.CaptureConfig) string {
	sum := fnv.New64a()
	_, _ = fmt.Fprintln(sum, c.Destination, c.Container, c.NameFormat, c.Encoding) // A hash never fails.
	return fmt.Sprintf("%x", sum.Sum64())
}

// progress is how far a partition is captured.
type progress struct {
	Next record.Offset `json:"next"`
	// Started is the version of the start that Next follows from.
	Started uint64 `json:"started,omitempty"`
	// Named is the time in the newest name, in Unix seconds.
	Named   int64   `json:"named,omitempty"`
	Pending *window `json:"pending,omitempty"`

	// Group and Epoch tell which log the last offset that was taken belongs to.
	Group uint64       `json:"group,omitempty"`
	Epoch record.Epoch `json:"epoch,omitempty"`

	// Ends has the archives that were written to last, newest first.
	Ends         []archiveEnd `json:"ends,omitempty"`
	LastFile     string       `json:"last_file,omitempty"`
	LastFileTime time.Time    `json:"last_file_time,omitzero"`
}

// archiveEnd is the offset after an archive's last file.
type archiveEnd struct {
	Archive string        `json:"archive"`
	End     record.Offset `json:"end"`
}

const maxEnds = 16

func (p *progress) endOf(archive string) record.Offset {
	if i := slices.IndexFunc(p.Ends, func(e archiveEnd) bool { return e.Archive == archive }); i >= 0 {
		return p.Ends[i].End
	}
	return 0
}

// noteFile leaves the former list as it is, since the task shares it.
func (p *progress) noteFile(w *window) {
	others := slices.DeleteFunc(slices.Clone(p.Ends), func(e archiveEnd) bool { return e.Archive == w.Archive })
	p.Ends = append([]archiveEnd{{w.Archive, max(w.To, p.endOf(w.Archive))}}, others[:min(len(others), maxEnds-1)]...)
	p.LastFile, p.LastFileTime = w.Name, time.Now().UTC()
}

// reach is the offset after the last that a file may hold.
func (p *progress) reach() record.Offset {
	if p.Pending != nil {
		return p.Pending.To
	}
	return p.Next
}

// window is a file that may or may not have been published.
type window struct {
	From        record.Offset `json:"from"`
	To          record.Offset `json:"to"`
	Destination string        `json:"destination"`
	Name        string        `json:"name"`
	Encoding    string        `json:"encoding"`
	Archive     string        `json:"archive"`
	Mark        archive.Mark  `json:"mark"`
	Events      int64         `json:"events"`
	Bytes       int64         `json:"bytes"`
}

// state is what a node knows of a partition's capture.
type state struct {
	loaded bool
	progress
	start                         start
	progressVersion, startVersion uint64
	// opened is when the open window began.
	opened time.Time
	// expansion is the size of events for each stored byte, lately, or 0 if it is unknown.
	expansion float64
}

// adoptStart applies the latest enabling, once the window from before it is settled.
func (s *state) adoptStart() {
	if s.Started == s.startVersion || s.Pending != nil {
		return
	}
	if s.Started = s.startVersion; !s.start.Earliest {
		s.Next = max(s.Next, s.start.Offset)
	} else {
		s.Next = s.endOf(s.start.Archive)
	}
}

// settled is the offset before which capture will not read again.
func (s *state) settled() record.Offset {
	if s.Started != s.startVersion && s.start.Earliest {
		return min(s.Next, s.endOf(s.start.Archive))
	}
	return s.Next
}

// job is one turn of work for a partition. It has a copy of the state, and runs without the service's mutex.
type job struct {
	*Service
	ctx    context.Context
	cancel context.CancelFunc
	task   *task
	work   work
	topic  *cluster.Topic
	index  int32
	copy   *partition.Partition
	state
}

func (j *job) run() error {
	switch {
	case j.ctx.Err() != nil:
		return j.ctx.Err()
	case j.work == resuming:
		return j.resume()
	case j.work == loading:
		return j.load()
	case j.work == sampling:
		return j.sample()
	}
	return j.closeWindow()
}

func (j *job) load() error {
	ctx, cancel := context.WithTimeout(j.ctx, ledgerTimeout)
	defer cancel()
	page, err := j.broker.Ledger().Read(ctx, bookOf(j.topic), ledger.Query{Prefix: keyOf(j.index, "")})
	s := state{loaded: true, expansion: j.expansion, opened: j.opened}
	for _, entry := range page.Entries {
		switch entry.Key {
		case keyOf(j.index, startEntry):
			s.startVersion, err = entry.Version, errors.Join(err, json.Unmarshal(entry.Value, &s.start))
		case keyOf(j.index, progressEntry):
			s.progressVersion, err = entry.Version, errors.Join(err, json.Unmarshal(entry.Value, &s.progress))
		}
	}
	if err == nil {
		// Even a deposed leader's copy then holds all that the entries tell of, unless that is lost.
		err = j.copy.Sync(ctx)
	}
	if err != nil {
		return fmt.Errorf("read how far capture has come: %w", err)
	}
	// A window keeps its age across leaders, or restarts could put it off for ever.
	// The result is by this node's steady clock, which the others' may be ahead of.
	now := time.Now()
	age := now.Sub(j.topic.Created)
	for _, at := range []time.Time{s.start.Time, s.LastFileTime, s.opened} {
		age = min(age, now.Sub(at))
	}
	s.opened, s.Named = now.Add(-max(age, 0)), max(s.Named, j.Named)
	log := j.copy.Status()
	rewound := s.forgetLost(j.topic.Partitions[j.index].Group, log, j.copy.EndOfEpoch)
	s.adoptStart()
	j.state = s
	if after := j.copy.Status(); !rewound || !log.Leading || !after.Leading || after.Epoch != log.Epoch {
		return nil
	}
	j.logger.Warn("a recovery has lost events, so capture takes their offsets again",
		"namespace", j.topic.Namespace, "topic", j.topic.Name, "partition", j.index, "from", j.reach())
	return j.commit(j.progress)
}

// commit stores the progress, unless another node has or capture was enabled anew.
func (j *job) commit(p progress) error {
	p.Group, p.Epoch = j.topic.Partitions[j.index].Group, 0
	if p.reach() <= j.copy.Status().End {
		p.Epoch = max(j.copy.EpochAt(p.reach()-1), 0)
	}
	value, err := json.Marshal(p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(j.ctx, ledgerTimeout)
	defer cancel()
	key := keyOf(j.index, progressEntry)
	version, err := j.broker.Ledger().Commit(ctx, bookOf(j.topic), ledger.Commit{
		If:  map[string]uint64{key: j.progressVersion, keyOf(j.index, startEntry): j.startVersion},
		Put: map[string][]byte{key: value},
	})
	if err != nil {
		j.loaded = false // It may have been made.
		return fmt.Errorf("store how far capture has come: %w", err)
	}
	j.progress, j.progressVersion = p, version
	j.adoptStart()
	return nil
}
