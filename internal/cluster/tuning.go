package cluster

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxTunings bounds the groups and nodes that have settings in one namespace.
const MaxTunings = 10_000

// ErrInvalidTuning marks a setting that a group or a node cannot have.
var ErrInvalidTuning = sentinel("invalid setting")

const notThrottled = "Accepted for kafka-reassign-partitions, and without effect: --rebuild-rate paces every move."

// NodeSettings are the broker settings that a client may set, in order of name.
// They cannot have an effect, since a node's bandwidth is not one namespace's to share out.
var NodeSettings = []*Setting{
	{Name: "follower.replication.throttled.rate", Default: never, Values: atLeast(0), Doc: notThrottled},
	{Name: "leader.replication.throttled.rate", Default: never, Values: atLeast(0), Doc: notThrottled},
	{
		Name: "replica.alter.log.dirs.io.max.bytes.per.second", Default: never, Values: atLeast(0),
		Doc: "A node has one folder, so nothing moves between folders, which meets any value.",
	},
}

var (
	groupHeartbeat = &Setting{
		Name: "consumer.heartbeat.interval.ms", Default: "5000", BrokerName: "group.consumer.heartbeat.interval.ms",
		Values: between(Int, 500, 60_000), Doc: "How often a member with group.protocol=consumer sends a heartbeat.",
	}
	groupSession = &Setting{
		Name: "consumer.session.timeout.ms", Default: "45000", BrokerName: "group.consumer.session.timeout.ms",
		Values: between(Int, 6000, 1_800_000), Doc: "How long a member with group.protocol=consumer may be silent.",
	}

	// GroupSettings are a group's settings, in order of name.
	GroupSettings = []*Setting{groupHeartbeat, groupSession}
)

// TuningKey names a group or, without Group, a node by its id or all nodes by "".
type TuningKey struct {
	Namespace string `json:"namespace"`
	Group     bool   `json:"group,omitempty"`
	Name      string `json:"name"`
}

func (a TuningKey) less(b TuningKey) bool {
	switch {
	case a.Namespace != b.Namespace:
		return a.Namespace < b.Namespace
	case a.Group != b.Group:
		return b.Group
	}
	return a.Name < b.Name
}

// Settings are those that it can have.
func (a TuningKey) Settings() []*Setting {
	if a.Group {
		return GroupSettings
	}
	return NodeSettings
}

// Tuning is the settings that a group or a node was given. As in Kafka, a group's
// are kept apart from the group, and may come before it and outlast it.
type Tuning struct {
	TuningKey
	Overrides map[string]string `json:"overrides"`
}

// Overrides returns the settings that a group or a node was given.
func (p *policy) Overrides(key TuningKey) map[string]string {
	if t := p.tunings.get(key); t != nil {
		return t.Overrides
	}
	return nil
}

// TunedGroups yields the settings of each group that has some.
func (p *policy) TunedGroups(namespace string) iter.Seq[*Tuning] {
	return p.tunings.run(TuningKey{Namespace: namespace, Group: true}, func(k TuningKey) bool { return k.Namespace == namespace })
}

// GroupTimes returns the session time-out and the heartbeat interval of a group whose
// members leave them to the server (KIP-848).
func (p *policy) GroupTimes(namespace, group string) (session, heartbeat time.Duration) {
	overrides := p.Overrides(TuningKey{namespace, true, group})
	return groupSession.durationIn(overrides), groupHeartbeat.durationIn(overrides)
}

func (s *Setting) durationIn(overrides map[string]string) time.Duration {
	value, overridden := overrides[s.Name]
	if !overridden {
		value = s.Default
	}
	ms, _ := strconv.Atoi(value) // The setting's parse has accepted it.
	return time.Duration(ms) * time.Millisecond
}

// Tune makes all of the changes or none. With reset, it starts from the defaults.
func (c *Cluster) Tune(ctx context.Context, key TuningKey, changes []ConfigChange, reset, dryRun bool) error {
	_, err := c.change(ctx, command{Tune: &tune{key, reset, changes}}, dryRun)
	return err
}

type tune struct {
	TuningKey
	Reset   bool           `json:"reset,omitempty"`
	Changes []ConfigChange `json:"changes,omitempty"`
}

func (t *tune) plan(v *View) (edit, error) {
	if len(t.Name) > MaxACLResource || !utf8.ValidString(t.Name) {
		return edit{}, fmt.Errorf("%w: a group's name must be at most %d bytes of UTF-8", ErrInvalidTuning, MaxACLResource)
	}
	former, overrides := v.Overrides(t.TuningKey), map[string]string{}
	if !t.Reset {
		maps.Copy(overrides, former)
	}
	for _, change := range t.Changes {
		if err := change.applyAmong(t.Settings(), overrides); err != nil {
			return edit{}, fmt.Errorf("%w: %w", ErrInvalidTuning, err)
		}
	}
	if groupHeartbeat.durationIn(overrides) >= groupSession.durationIn(overrides) {
		return edit{}, fmt.Errorf("%w: %s must be less than %s", ErrInvalidTuning, groupHeartbeat.Name, groupSession.Name)
	}
	if former == nil && len(overrides) > 0 {
		if err := v.checkRoom(t.Namespace, tuningCount, 1); err != nil {
			return edit{}, err
		}
	}
	return edit{header: v.header, policy: policyEdit{tuning: &Tuning{t.TuningKey, overrides}}}, nil
}

// applyAmong is applyTo for settings of which none is a list.
func (c ConfigChange) applyAmong(settings []*Setting, overrides map[string]string) error {
	switch at := slices.IndexFunc(settings, func(s *Setting) bool { return s.Name == c.Name }); {
	case at < 0:
		var names []string
		for _, s := range settings {
			names = append(names, s.Name)
		}
		return fmt.Errorf("%.100q is not among those that can be set here: %s", c.Name, strings.Join(names, ", "))
	case c.Op == DeleteConfig:
		delete(overrides, c.Name)
	case c.Op != SetConfig:
		return fmt.Errorf("%s can only be set or deleted", c.Name)
	default:
		value, err := settings[at].parse(strings.TrimSpace(c.Value))
		if err != nil {
			return fmt.Errorf("%s %w", c.Name, err)
		}
		overrides[c.Name] = value
	}
	return nil
}

func (p *policy) putTuning(t *Tuning) {
	p.count(t.Namespace, tuningCount, p.tunings.replace(t.TuningKey, t, len(t.Overrides) > 0))
}
