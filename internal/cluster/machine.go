package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"caudal/internal/replica"
)

// machine is the replica.Machine of the metadata group.
type machine struct {
	// changed has a token whenever there may be a backlog.
	changed chan struct{}

	mu      sync.Mutex
	state   *View // the one view that changes; others get frozen copies
	backlog *backlog
	// unread holds the first command that this version could not decode, and all
	// after it. Snapshots carry them along, so starting an older Caudal by
	// mistake loses nothing.
	unread  [][]byte
	readErr error
}

// backlog is what has been applied and not yet brought to the partitions.
type backlog struct {
	touched map[ID]struct{}
	removed []*Topic
	done    chan struct{} // closed once the changes serve and show in View
	err     error         // set before that, if the touched topics do not serve
}

// outcome is what the proposer of a command gets.
type outcome struct {
	edit    edit
	refusal error
	backlog *backlog
}

func newMachine() *machine {
	return &machine{changed: make(chan struct{}, 1), state: newView(), backlog: newBacklog()}
}

func newBacklog() *backlog { return &backlog{touched: map[ID]struct{}{}, done: make(chan struct{})} }

// Apply implements replica.Machine.
func (m *machine) Apply(entry replica.Entry) any {
	if len(entry.Command) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e, refusal := m.run(entry.Command)
	if e.topic != nil {
		m.backlog.touched[e.topic.ID] = struct{}{}
	}
	if e.removeTopic != nil {
		m.backlog.removed = append(m.backlog.removed, e.removeTopic)
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
	return outcome{e, refusal, m.backlog}
}

func (m *machine) run(data []byte) (edit, error) {
	op, err := decodeCommand(data)
	if m.readErr == nil && err != nil {
		m.readErr = fmt.Errorf("read the metadata log: %w", err)
	}
	if m.readErr != nil {
		m.unread = append(m.unread, slices.Clone(data))
		return edit{}, m.readErr
	}
	e, err := op.plan(m.state)
	if err != nil {
		return edit{}, err
	}
	m.state.apply(e)
	return e, nil
}

// view returns the applied state, unless part of the log could not be read.
func (m *machine) view() (*View, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.freeze(), m.readErr
}

// take hands over the backlog, with the view that it leads to.
func (m *machine) take() (*View, *backlog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.backlog
	m.backlog = newBacklog()
	return m.state.freeze(), taken
}

type snapshot struct {
	Version int `json:"version"`
	header
	Topics []Topic  `json:"topics"`
	Rules  []Rule   `json:"rules"`
	Unread [][]byte `json:"unread,omitempty"`
}

// Snapshot implements replica.Machine.
func (m *machine) Snapshot() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := snapshot{Version: formatVersion, header: m.state.header, Unread: m.unread}
	for t := range m.state.topics.all() {
		s.Topics = append(s.Topics, *t)
	}
	for r := range m.state.rules.all() {
		s.Rules = append(s.Rules, *r)
	}
	data, err := json.Marshal(s)
	if err != nil {
		panic(fmt.Sprintf("metadata that came from JSON does not go back to it: %v", err))
	}
	return data
}

// Restore implements replica.Machine.
func (m *machine) Restore(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var s snapshot
	if err := decode(data, &s, &s.Version); err != nil {
		return fmt.Errorf("read the metadata snapshot: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.header = s.header
	for _, t := range s.Topics {
		stored := SetAll(t.Overrides)
		t.Overrides = nil
		if err := t.reconfigure(stored); err != nil {
			return fmt.Errorf("read the metadata snapshot: topic %s: %w", t.Name, err)
		}
		m.state.putTopic(&t)
	}
	for _, r := range s.Rules {
		m.state.rules.set(r.path(), &r)
	}
	for _, command := range s.Unread {
		_, _ = m.run(command) // A refusal was the proposer's to hear, and readErr keeps the rest.
	}
	return nil
}
