package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// PairRole is what one side of a pair does. The values are stored, and the sides tell each other of them.
type PairRole string

// Only a primary takes writes.
const (
	Primary   PairRole = "primary"
	Secondary PairRole = "secondary"
	// Draining is a primary that has stopped its writes for a planned failover, and may take them up again.
	Draining PairRole = "draining"
	// Promoting is on its way to Primary.
	Promoting PairRole = "promoting"
	// Deposed was the primary when its partner was forced to take over, or comes from a backup. It keeps what it has.
	Deposed PairRole = "deposed"
	// Leaving is a secondary whose pair is being broken.
	Leaving PairRole = "leaving"
)

// Serves reports whether the side is where the alias should lead.
func (r PairRole) Serves() bool { return r == Primary || r == Draining }

// PairOwner is the Owner of the mirror that copies a pair's events.
const PairOwner = "pair"

// Pair is a namespace's side of a pair.
type Pair struct {
	Alias string `json:"alias"`
	// Events says that events and group offsets are copied too.
	Events bool     `json:"events,omitempty"`
	Role   PairRole `json:"role"`
	// Term rises with each failover.
	Term uint64 `json:"term"`
	// Forced says that this side took the term without its partner's consent.
	Forced bool      `json:"forced,omitempty"`
	Since  time.Time `json:"since"`
	// Until is when a side that is Draining goes back to Primary.
	Until time.Time `json:"until,omitzero"`
	// Revision is the namespace's when the pair last changed.
	Revision uint64 `json:"revision"`

	// Secret is the password with which each side logs in at the other.
	Secret  string  `json:"secret"`
	Partner Contact `json:"partner"`
}

// Contact is how one side of a pair reaches the other.
type Contact struct {
	Namespace string   `json:"namespace"`
	ID        string   `json:"id" doc:"The namespace's id."`
	HTTP      []string `json:"http" doc:"HOST:PORT of its nodes' HTTP ports."`
	Kafka     []string `json:"kafka" doc:"HOST:PORT of their Kafka ports."`
	TLS       bool     `json:"tls"`
	CA        string   `json:"ca,omitempty" doc:"PEM certificates to trust in place of the system's."`
}

// Passive reports whether the namespace refuses writes. p may be nil.
func (p *Pair) Passive() bool { return p != nil && p.Role != Primary }

// ClusterID is the same on both sides.
func (p *Pair) ClusterID() ID {
	sum := sha256.Sum256([]byte(p.Alias))
	return ID(sum[:len(ID{})])
}

func (p *Pair) revision() uint64 {
	if p == nil {
		return 0
	}
	return p.Revision
}

// ErrPassive refuses a change to a side of a pair that is not its primary.
var ErrPassive = sentinel("only the primary of a pair takes writes and changes")

// Refusal explains ErrPassive.
func (p *Pair) Refusal() error {
	return fmt.Errorf("%w, and this side of %s is %s", ErrPassive, p.Alias, p.Role)
}

// SetPair stores a namespace's side of a pair, or with nil ends it. It fails with ErrConflict if
// the pair has changed since n was read. The same command freezes or thaws the namespace's topics.
// When a pair ends, the side that serves keeps the alias as its first host.
func (c *Cluster) SetPair(ctx context.Context, n *Namespace, p *Pair) (*Namespace, error) {
	if _, err := c.change(ctx, command{SetPair: &setPair{n.pairVersion(), p}}, false); err != nil {
		return nil, err
	}
	return n.pairVersion().namespace(c.View())
}

// CheckSetPair is a dry run of SetPair.
func (c *Cluster) CheckSetPair(ctx context.Context, n *Namespace, p *Pair) error {
	_, err := c.change(ctx, command{SetPair: &setPair{n.pairVersion(), p}}, true)
	return err
}

// pairVersion names one state of a namespace's pair.
type pairVersion struct {
	Namespace string `json:"namespace"`
	ID        ID     `json:"id"`
	Revision  uint64 `json:"revision"`
}

func (n *Namespace) pairVersion() pairVersion { return pairVersion{n.Name, n.ID, n.Pair.revision()} }

func (p pairVersion) namespace(v *View) (*Namespace, error) {
	if n := v.Namespace(p.Namespace); n != nil && n.ID == p.ID {
		return n, nil
	}
	return nil, fmt.Errorf("%w: %q", ErrUnknownNamespace, p.Namespace)
}

// current is namespace, unless the pair has changed.
func (p pairVersion) current(v *View) (*Namespace, error) {
	n, err := p.namespace(v)
	if err == nil && n.Pair.revision() != p.Revision {
		return nil, fmt.Errorf("%w: the pair has changed meanwhile", ErrConflict)
	}
	return n, err
}

// CheckPair reports ErrConflict if n's pair is no longer as it is in n.
func (v *View) CheckPair(n *Namespace) error {
	_, err := n.pairVersion().current(v)
	return err
}

type setPair struct {
	pairVersion
	Pair *Pair `json:"pair,omitempty"`
}

func (s *setPair) plan(v *View) (edit, error) {
	former, err := s.current(v)
	if err != nil {
		return edit{}, err
	}
	n := *former
	n.Revision, n.Pair = n.Revision+1, nil
	switch was := former.Pair; {
	case s.Pair != nil:
		n.Pair = new(*s.Pair)
		n.Pair.Revision = n.Revision
		n.Hosts = slices.DeleteFunc(slices.Clone(n.Hosts), func(host string) bool { return host == n.Pair.Alias })
		if was == nil {
			err = n.checkNewPair(v)
		}
		unpromoted := func(m *Mirror) bool { return m.NamespaceID == n.ID && m.State != MirrorPromoted }
		if m := v.findMirror(unpromoted); m != nil && n.Pair.Role == Draining {
			err = fmt.Errorf("%w: the primary's mirror %s would go on writing; promote or delete it first", ErrConflict, m.Name)
		}
	case was != nil && was.Role.Serves() && v.hosts.get(was.Alias) == "":
		n.Hosts = slices.Insert(slices.Clone(n.Hosts), 0, was.Alias)
	}
	e := edit{header: v.header, policy: policyEdit{namespace: &n}}
	for t := range v.Topics(n.Name) {
		if frozen := n.Pair.Passive() && t.Origin == nil; t.Frozen != frozen {
			changed := *t
			changed.Frozen, changed.Config.Frozen = frozen, frozen
			e.topics = append(e.topics, &changed)
		}
	}
	return e, err
}

// deposePairs is for metadata from a backup. A partner that took such a side
// for its primary would delete the topics and keys that were made since.
func (v *View) deposePairs() error {
	for _, n := range slices.Collect(v.Paired()) {
		p := *n.Pair
		if p.Role != Leaving {
			p.Role, p.Forced, p.Until = Deposed, false, time.Time{}
		}
		e, err := (&setPair{n.pairVersion(), &p}).plan(v)
		if err != nil {
			return err
		}
		v.apply(e)
	}
	return nil
}

func (n *Namespace) checkNewPair(v *View) error {
	alias := n.Pair.Alias
	if strings.HasSuffix("."+alias, localSuffix) {
		return fmt.Errorf("%w: an alias cannot be under localhost, whose names lead to one machine", ErrInvalid)
	}
	if len(n.Hosts) >= MaxHosts {
		return fmt.Errorf("%w: a namespace can have %d hosts, with its alias", ErrLimit, MaxHosts)
	}
	for other := range v.sidesOf(alias) {
		if other.ID.String() != n.Pair.Partner.ID {
			return fmt.Errorf("%w: %s is the alias of another pair", ErrExists, alias)
		}
	}
	if n.Pair.Role == Secondary {
		for t := range v.Topics(n.Name) {
			return fmt.Errorf("%w: a new secondary must have no topics, and %s has %s", ErrConflict, n.Name, t.Name)
		}
		if v.findMirror(func(m *Mirror) bool { return m.NamespaceID == n.ID }) != nil {
			return fmt.Errorf("%w: a new secondary must have no mirrors", ErrConflict)
		}
	}
	return n.checkHost(v, alias)
}

// checkPair applies what pairs ask of every command, to the edit that it has planned.
func (c command) checkPair(v *View, e edit) error {
	if c.Copy != nil {
		if _, err := c.Copy.current(v); err != nil {
			return err
		}
	}
	var name string
	switch op := c.operation().(type) {
	case *createTopic:
		name = op.Namespace
		if n := v.Namespace(name); c.Copy != nil {
			e.topics[0].Shared = c.Copy.Topic
		} else if op.Origin != nil && n != nil && n.Pair.Passive() {
			e.topics[0].Shared = op.Origin.Topic
		}
	case *growTopic, *alterTopic, *putConsumerGroup, *deleteConsumerGroup, *revokePublisher:
		name = e.topics[0].Namespace
	case *deleteTopic:
		name = op.Namespace
	case *updateNamespace:
		name = op.Name
	case *putMirror:
		// A slow node must not give a side that has taken over a mirror, which would adopt its topics.
		if p := v.Namespace(op.Namespace).Pair; op.Serial == 0 && op.Owner == PairOwner && (p == nil || p.Role != Secondary) {
			return fmt.Errorf("%w: the namespace is no longer a secondary", ErrConflict)
		}
		name = op.Namespace
	case *deleteNamespace:
		if v.Namespace(op.Name).Pair != nil {
			return fmt.Errorf("%w: the namespace %s is one side of a pair; break that first", ErrConflict, op.Name)
		}
	}
	// A node that has not heard of the drain may have let the change pass, and the partner would miss it.
	if n := v.Namespace(cmp.Or(name, namespaceNamedBy(c.operation()))); n != nil && n.Pair != nil && n.Pair.Role == Draining {
		return n.Pair.Refusal()
	}
	return nil
}
