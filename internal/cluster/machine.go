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
	// changed has a token whenever there may be something to take.
	changed chan struct{}

	mu    sync.Mutex
	state *View // the one view that changes; others get frozen copies
	// touched are the topics that have changed since take.
	touched map[ID]struct{}
	// unread holds the first command that this version could not decode, and all
	// after it. Snapshots carry them along, so starting an older Caudal by
	// mistake loses nothing.
	unread  [][]byte
	readErr error
}

// outcome is what the proposer of a command gets.
type outcome struct {
	edit    edit
	refusal error
	index   uint64
}

func newMachine() *machine {
	return &machine{changed: make(chan struct{}, 1), state: newView(), touched: map[ID]struct{}{}}
}

// Apply implements replica.Machine.
func (m *machine) Apply(entry replica.Entry) any {
	if len(entry.Command) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e, refusal := m.run(entry.Command)
	m.state.index = entry.Index
	for _, t := range slices.Concat(e.topics, e.removeTopics) {
		m.touched[t.ID] = struct{}{}
	}
	signal(m.changed)
	return outcome{e, refusal, entry.Index}
}

func (m *machine) run(data []byte) (edit, error) {
	cmd, err := decodeCommand(data)
	if m.readErr == nil && err != nil {
		m.readErr = fmt.Errorf("read the metadata log: %w", err)
	}
	if m.readErr != nil {
		m.unread = append(m.unread, slices.Clone(data))
		return edit{}, m.readErr
	}
	e, err := cmd.plan(m.state)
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

// applied returns the index of the last command, unless part of the log could not be read.
func (m *machine) applied() (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.index, m.readErr
}

// take returns the applied state, and the topics that have changed since the last call.
func (m *machine) take() (*View, map[ID]struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	touched := m.touched
	m.touched = map[ID]struct{}{}
	return m.state.freeze(), touched
}

type snapshot struct {
	Version int    `json:"version"`
	Index   uint64 `json:"index"`
	header
	Topics []Topic `json:"topics"`
	Rules  []Rule  `json:"rules"`
	storedPolicy
	Unread [][]byte `json:"unread,omitempty"`
}

// Snapshot implements replica.Machine.
func (m *machine) Snapshot() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := snapshot{Version: formatVersion, Index: m.state.index, header: m.state.header, storedPolicy: m.state.storePolicy(), Unread: m.unread}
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
	state, unread, err := readSnapshot(data)
	if err != nil {
		return fmt.Errorf("read the metadata snapshot: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.state
	m.state, m.unread, m.readErr = state, nil, nil
	for _, command := range unread {
		_, _ = m.run(command) // A refusal was the proposer's to hear, and readErr keeps the rest.
	}
	for _, v := range []*View{before, state} {
		for t := range v.topics.all() {
			m.touched[t.ID] = struct{}{}
		}
	}
	signal(m.changed)
	return nil
}

func readSnapshot(data []byte) (v *View, unread [][]byte, err error) {
	if v = newView(); len(data) == 0 {
		return v, nil, nil
	}
	var s snapshot
	if err := decode(data, &s, &s.Version); err != nil {
		return nil, nil, err
	}
	v.header, v.index = s.header, s.Index
	for _, t := range s.Topics {
		stored := SetAll(t.Overrides)
		t.Overrides = nil
		if err := t.reconfigure(stored); err != nil {
			return nil, nil, fmt.Errorf("topic %s: %w", t.Name, err)
		}
		v.putTopic(&t)
	}
	for _, r := range s.Rules {
		v.rules.set(r.path(), &r)
	}
	v.restorePolicy(s.storedPolicy)
	if groups := v.Topic(internalNamespace, GroupsTopic); groups != nil && s.Tenants == nil {
		v.namespaces.set(DefaultNamespace, firstNamespace(v.ClusterID, groups.Created))
	}
	return v, s.Unread, nil
}
