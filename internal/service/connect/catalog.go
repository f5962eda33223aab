package connect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/service/connect/api"
)

// The beginnings of the book's keys. docs/format-ledger.md describes the entries.
const (
	definitionKeys = "connector/"
	slotKeys       = "task/"
	topicKeys      = "topics/"
	// prunedKey is set by every commit that deletes, since a read of what is new shows no deletion.
	prunedKey = "pruned"
)

// ref names a connector. Its namespace is named by id, so a later one of the same name inherits nothing.
type ref struct {
	Owner cluster.ID `json:"owner"`
	Name  string     `json:"name"`
}

func (r ref) key() string { return r.Owner.String() + "/" + r.Name }

// groupPrefix is not reserved, since Connect's own workers use it too.
const groupPrefix = "connect-"

// group holds the connector's positions.
func (r ref) group() string { return groupPrefix + r.Name }

type taskRef struct {
	ref
	Task int `json:"task"`
}

func (r taskRef) key() string { return fmt.Sprintf("%s%s/%d", slotKeys, r.ref.key(), r.Task) }

func (r taskRef) transactionalID() string { return fmt.Sprintf("connect/%s/%d", r.Name, r.Task) }

func (r taskRef) compare(other taskRef) int {
	return cmp.Or(slices.Compare(r.Owner[:], other.Owner[:]), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Task, other.Task))
}

// definition is what users have said of a connector. It is replaced, never changed.
type definition struct {
	ref
	Class  string       `json:"class"`
	Kind   string       `json:"type"`
	Config api.Config   `json:"config"`
	Grant  access.Grant `json:"grant"`
	Target api.State    `json:"target"`
	Tasks  int          `json:"tasks"`
	// Pin is the node that has its files, or 0.
	Pin int32 `json:"node,omitempty"`
	// Generation is new with each configuration.
	Generation uint64 `json:"generation"`
}

// has reports whether the connector, which may be nil, has such a task now.
func (d *definition) has(task int) bool { return d != nil && d.Target != api.Stopped && task < d.Tasks }

// slot is a task's place. It outlasts the task until nothing of it runs or is undecided.
type slot struct {
	taskRef
	// Node is where it should run, or 0.
	Node  int32 `json:"node,omitempty"`
	Claim claim `json:"claim,omitzero"`
	// Restart asks for a new claim.
	Restart bool   `json:"restart,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Unsettled says that its last run may have left a transaction open, which would hold readers back.
	Unsettled bool `json:"unsettled,omitempty"`
}

// claim is one node's sole right to run a task. The zero claim is none.
type claim struct {
	Node  int32  `json:"node"`
	Token uint64 `json:"token"`
	// Generation is the definition's, or 0 for a run that only settles.
	Generation uint64 `json:"generation"`
	Retrying   string `json:"retrying,omitempty"`
}

func (s slot) claimed() bool { return s.Claim.Node != 0 }

type activeTopics struct {
	ref
	Topics []string `json:"topics"`
}

// catalog is one revision of the book. It does not change.
type catalog struct {
	revision    uint64
	definitions map[ref]*definition
	slots       map[taskRef]slot
	topics      map[ref][]string
}

func emptyCatalog() *catalog {
	return &catalog{definitions: map[ref]*definition{}, slots: map[taskRef]slot{}, topics: map[ref][]string{}}
}

func (c *catalog) clone() *catalog {
	return &catalog{c.revision, maps.Clone(c.definitions), maps.Clone(c.slots), maps.Clone(c.topics)}
}

func (c *catalog) apply(e ledger.Entry) (err error) {
	switch {
	case strings.HasPrefix(e.Key, definitionKeys):
		d := new(definition)
		err = json.Unmarshal(e.Value, d)
		c.definitions[d.ref] = d
	case strings.HasPrefix(e.Key, slotKeys):
		var s slot
		err = json.Unmarshal(e.Value, &s)
		c.slots[s.taskRef] = s
	case strings.HasPrefix(e.Key, topicKeys):
		var active activeTopics
		err = json.Unmarshal(e.Value, &active)
		c.topics[active.ref] = active.Topics
	}
	if err != nil {
		return fmt.Errorf("read the ledger's entry %q: %w", e.Key, err)
	}
	return nil
}

// slotsOf lists a connector's slots in order.
func (c *catalog) slotsOf(r ref) (slots []slot) {
	for task := range MaxTasks {
		if s, ok := c.slots[taskRef{r, task}]; ok {
			slots = append(slots, s)
		}
	}
	return slots
}

// isDue reports whether a task should be running somewhere.
func (c *catalog) isDue(s slot) bool {
	d := c.definitions[s.ref]
	return d.has(s.Task) && d.Target == api.Running && s.Failure == ""
}

// edit is a catalog with the changes that are to be committed.
type edit struct {
	*catalog
	// changes have nil for a key to delete.
	changes map[string]any
	// listed is the size of the lists of topics, which alone can be long.
	listed int
}

// mark is higher than that of every edit that was committed before.
func (e *edit) mark() uint64 { return e.revision + 1 }

// isFull keeps a commit within the ledger's limit. The rest is left to the next one.
func (e *edit) isFull() bool { return len(e.changes) >= 100 || e.listed > ledger.MaxCommit/4 }

func (e *edit) change(key string, value any) {
	if e.changes == nil {
		e.catalog, e.changes = e.clone(), map[string]any{}
	}
	e.changes[key] = value
}

func (e *edit) putDefinition(d definition) {
	e.change(definitionKeys+d.key(), d)
	e.definitions[d.ref] = &d
}

func (e *edit) deleteDefinition(r ref) {
	e.change(definitionKeys+r.key(), nil)
	delete(e.definitions, r)
	e.putTopics(r, nil)
}

func (e *edit) putSlot(s slot) {
	if former, ok := e.slots[s.taskRef]; !ok || former != s {
		e.change(s.key(), s)
		e.slots[s.taskRef] = s
	}
}

func (e *edit) deleteSlot(r taskRef) {
	e.change(r.key(), nil)
	delete(e.slots, r)
}

func (e *edit) putTopics(r ref, topics []string) {
	switch key := topicKeys + r.key(); {
	case slices.Equal(e.topics[r], topics):
	case topics == nil:
		e.change(key, nil)
		delete(e.topics, r)
	default:
		e.change(key, activeTopics{r, topics})
		e.listed += len(strings.Join(topics, `","`))
		e.topics[r] = topics
	}
}
