package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// MaxMirrors is how many mirrors a namespace can have.
const MaxMirrors = 32

// MirrorState is where a mirror is in its life. The values are stored.
type MirrorState string

// A mirror goes back and forth between the first two, and then through the others.
const (
	MirrorRunning   MirrorState = "running"
	MirrorPaused    MirrorState = "paused"
	MirrorPromoting MirrorState = "promoting"
	MirrorPromoted  MirrorState = "promoted"
)

// Follows reports whether a promotion has yet to begin.
func (s MirrorState) Follows() bool { return s == MirrorRunning || s == MirrorPaused }

// MirrorSource is how a mirror reaches another cluster's Kafka port.
type MirrorSource struct {
	Addresses []string `json:"addresses"`
	TLS       bool     `json:"tls,omitempty"`
	// CA, Certificate and Key are PEM.
	CA          string `json:"ca,omitempty"`
	ServerName  string `json:"server_name,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	Mechanism   string `json:"mechanism,omitempty"`
	Username    string `json:"username,omitempty"`
	Password    string `json:"password,omitempty"`
}

// Mirror copies another cluster's topics into a namespace.
type Mirror struct {
	// Serial rises from one mirror of the cluster to the next.
	Serial      int64     `json:"serial"`
	Namespace   string    `json:"namespace"`
	NamespaceID ID        `json:"namespace_id"`
	Name        string    `json:"name"`
	Created     time.Time `json:"created"`
	// Revision rises with every change.
	Revision uint64      `json:"revision"`
	State    MirrorState `json:"state"`

	Source     MirrorSource `json:"source"`
	Topics     string       `json:"topics"`
	Groups     string       `json:"groups,omitempty"`
	NoGroups   bool         `json:"no_groups,omitempty"`
	IntervalMs int64        `json:"interval_ms"`
	Adopt      bool         `json:"adopt,omitempty"`
	Owner      string       `json:"owner,omitempty"`
}

// Mirror returns a namespace's mirror of that name, or nil.
func (h *header) Mirror(namespace, name string) *Mirror {
	return h.findMirror(func(m *Mirror) bool { return m.Namespace == namespace && m.Name == name })
}

// MirrorBySerial returns a mirror of any namespace, or nil.
func (h *header) MirrorBySerial(serial int64) *Mirror {
	return h.findMirror(func(m *Mirror) bool { return m.Serial == serial })
}

func (h *header) findMirror(wanted func(*Mirror) bool) *Mirror {
	if i := slices.IndexFunc(h.Mirrors, wanted); i >= 0 {
		return h.Mirrors[i]
	}
	return nil
}

func (h *header) dropMirrors(unwanted func(*Mirror) bool) {
	h.Mirrors = slices.DeleteFunc(slices.Clone(h.Mirrors), unwanted)
}

// PutMirror creates a mirror whose serial is 0. Otherwise m is a changed copy of a stored one, and is
// refused with ErrConflict if that has changed since. MirrorPromoted makes its topics ordinary ones.
func (c *Cluster) PutMirror(ctx context.Context, m Mirror) (*Mirror, error) {
	if _, err := c.change(ctx, command{PutMirror: &putMirror{m}}, false); err != nil {
		return nil, err
	}
	if stored := c.View().Mirror(m.Namespace, m.Name); stored != nil {
		return stored, nil
	}
	return nil, fmt.Errorf("%w: the mirror was deleted just after this change", ErrMissing)
}

type putMirror struct{ Mirror }

func (p *putMirror) plan(v *View) (edit, error) {
	m, e := p.Mirror, edit{header: v.header}
	others := 0
	for _, other := range v.Mirrors {
		if other.Namespace == m.Namespace {
			others++
		}
	}
	switch n, former := v.Namespace(m.Namespace), v.Mirror(m.Namespace, m.Name); {
	case n == nil || n.ID != m.NamespaceID:
		return edit{}, fmt.Errorf("%w: %q", ErrUnknownNamespace, m.Namespace)
	case m.Serial == 0 && former != nil:
		return edit{}, fmt.Errorf("%w: the mirror %s", ErrExists, m.Name)
	case m.Serial == 0 && others >= MaxMirrors:
		return edit{}, fmt.Errorf("%w: a namespace can have %d mirrors", ErrLimit, MaxMirrors)
	case m.Serial == 0:
		e.header.MirrorsCreated++
		m.Serial = e.header.MirrorsCreated
	case former == nil || former.Serial != m.Serial:
		return edit{}, fmt.Errorf("%w: the mirror %s", ErrMissing, m.Name)
	case former.Revision != m.Revision:
		return edit{}, fmt.Errorf("%w: the mirror %s has changed", ErrConflict, m.Name)
	}
	m.Revision++
	e.header.dropMirrors(func(other *Mirror) bool { return other.Serial == m.Serial })
	e.header.Mirrors = append(e.header.Mirrors, &m)
	if m.State == MirrorPromoted {
		for _, t := range v.MirroredTopics(&m) {
			ordinary := *t
			ordinary.Origin, ordinary.Config.Mirrored = nil, false
			e.topics = append(e.topics, &ordinary)
		}
	}
	return e, nil
}

// DeleteMirror refuses a mirror that still has topics, unless they are to be deleted with it.
func (c *Cluster) DeleteMirror(ctx context.Context, m *Mirror, withTopics bool) error {
	_, err := c.change(ctx, command{DeleteMirror: &deleteMirror{m.Serial, withTopics}}, false)
	return err
}

type deleteMirror struct {
	Serial     int64 `json:"serial"`
	WithTopics bool  `json:"with_topics,omitempty"`
}

func (d *deleteMirror) plan(v *View) (edit, error) {
	m := v.MirrorBySerial(d.Serial)
	if m == nil {
		return edit{}, fmt.Errorf("%w: the mirror", ErrMissing)
	}
	topics := v.MirroredTopics(m)
	if len(topics) > 0 && !d.WithTopics {
		return edit{}, fmt.Errorf("%w: the mirror %s still has read-only topics; promote it first, or delete them with it", ErrInvalid, m.Name)
	}
	e, remaining := edit{header: v.header}, v
	if len(topics) > 0 {
		cloning.Lock()
		remaining = v.freeze()
		cloning.Unlock()
	}
	for _, t := range topics {
		one, err := (&deleteTopic{t.key()}).plan(remaining)
		if err != nil {
			return edit{}, err
		}
		remaining.apply(one)
		e.header, e.removeTopics, e.removeRules = one.header, append(e.removeTopics, t), append(e.removeRules, one.removeRules...)
		if one.policy.namespace != nil {
			e.policy.namespace = one.policy.namespace
		}
	}
	e.header.dropMirrors(func(other *Mirror) bool { return other == m })
	return e, nil
}

// cloning is for a view that others share, since a table's clone counts as a write.
var cloning sync.Mutex
