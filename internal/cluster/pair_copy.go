package cluster

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"
)

// copyBatch is how many ACLs or credentials go into one command.
const copyBatch = 500

// copyMark voids a command of Imitate once the pair has changed, so that a
// slow one cannot undo what came after a failover.
type copyMark struct {
	pairVersion
	// Topic is the public id of the topic that the command creates.
	Topic ID `json:"topic,omitzero"`
}

// Imitation is what one call of Imitate has done.
type Imitation struct {
	Changes       int
	DeletedTopics []string
	// Awaited are topics that the pair's mirror has yet to create or to grow.
	Awaited []string
}

// Imitate gives a secondary the primary's contents. before is a view from before those were
// read: only its topics are deleted. It goes on past a refusal and returns the first, so that
// a topic which does not fit cannot hold back the revocation of a key.
func (c *Cluster) Imitate(ctx context.Context, n *Namespace, before *View, want *Contents) (Imitation, error) {
	m := &imitator{Cluster: c, ctx: ctx, side: n, mark: copyMark{pairVersion: n.pairVersion()}, matched: map[string]bool{}}
	m.topics(before, want.Topics)
	have := c.View().Contents(n)
	m.rules(have.Rules, want.Rules)
	m.credentials(have.Credentials, want.Credentials)
	m.acls(have.ACLs, want.ACLs)
	m.access(want.Access)
	m.quotas(have.Quotas, want.Quotas)
	m.tunings(have.Tunings, want.Tunings)
	return m.Imitation, m.err
}

type imitator struct {
	*Cluster
	Imitation
	ctx  context.Context
	side *Namespace
	mark copyMark
	// matched are the topics that are here under the primary's name and id.
	matched map[string]bool
	err     error
}

func (m *imitator) do(cmd command) (done bool) {
	cmd.Copy = cmp.Or(cmd.Copy, &m.mark)
	_, err := m.change(m.ctx, cmd, false)
	if m.err = cmp.Or(m.err, err); err == nil {
		m.Changes++
	}
	return err == nil
}

func (m *imitator) topics(before *View, want []TopicShape) {
	ids := map[string]ID{}
	for _, shape := range want {
		ids[shape.Name] = shape.ID
	}
	for t := range before.Topics(m.side.Name) {
		if ids[t.Name] != t.PublicID() && m.View().TopicByID(t.ID) != nil && m.do(command{DeleteTopic: &deleteTopic{t.key()}}) {
			m.DeletedTopics = append(m.DeletedTopics, t.Name)
		}
	}
	for _, shape := range want {
		if !m.side.Pair.Events && m.View().Topic(m.side.Name, shape.Name) == nil {
			topic := NewTopic{Namespace: m.side.Name, Name: shape.Name, Partitions: shape.Partitions, Settings: SetAll(shape.Settings)}
			m.do(command{CreateTopic: &createTopic{topic, newID(), time.Now().UTC(), m.down()}, Copy: &copyMark{m.mark.pairVersion, shape.ID}})
		}
		t := m.View().Topic(m.side.Name, shape.Name)
		if m.matched[shape.Name] = t != nil && t.PublicID() == shape.ID; m.matched[shape.Name] {
			m.shape(t, shape)
			m.consumers(t, shape)
		}
		if m.side.Pair.Events && (!m.matched[shape.Name] || len(t.Partitions) < int(shape.Partitions)) {
			m.Awaited = append(m.Awaited, shape.Name)
		}
	}
}

// shape leaves to the mirror, if there is one, all that it copies.
func (m *imitator) shape(t *Topic, want TopicShape) {
	if !m.side.Pair.Events && len(t.Partitions) < int(want.Partitions) {
		m.do(command{GrowTopic: &growTopic{t.key(), want.Partitions, nil, m.down()}})
	}
	var changes []ConfigChange
	for name := range t.Overrides {
		if _, kept := want.Settings[name]; !kept {
			changes = append(changes, ConfigChange{Name: name, Op: DeleteConfig})
		}
	}
	for name, value := range want.Settings {
		if have, set := t.Overrides[name]; !set || have != value {
			changes = append(changes, ConfigChange{Name: name, Value: value})
		}
	}
	changes = slices.DeleteFunc(changes, func(c ConfigChange) bool { return isOwnSetting(c.Name) || m.side.Pair.Events && c.Name != "status" })
	if len(changes) > 0 {
		m.do(command{AlterTopic: &alterTopic{t.key(), false, changes}})
	}
}

func (m *imitator) consumers(t *Topic, want TopicShape) {
	put, gone := differ(t.NamedGroups, want.Groups, func(g ConsumerGroup) string { return g.Name }, func(g ConsumerGroup) any { return g.UserMetadata })
	for _, g := range gone {
		m.do(command{DeleteConsumerGroup: &deleteConsumerGroup{t.key(), g.Name}})
	}
	for _, g := range put {
		m.do(command{PutConsumerGroup: &putConsumerGroup{t.key(), g, true}})
	}
	revoked, admitted := differ(t.RevokedPublishers, want.RevokedPublishers, itself[string], nothing[string])
	for _, name := range admitted {
		m.do(command{RevokePublisher: &revokePublisher{t.key(), name, false}})
	}
	for _, name := range revoked {
		m.do(command{RevokePublisher: &revokePublisher{t.key(), name, true}})
	}
}

func (m *imitator) rules(have, want []Rule) {
	// A rule that was deleted and made again has a new id, and its predecessor's clients must lose their rights.
	identity := func(r Rule) Rule {
		if r.Topic == "" && r.Name == RootRule {
			r.ID = ID{}
		}
		return Rule{ID: r.ID, Topic: r.Topic, Name: r.Name}
	}
	put, gone := differ(have, want, identity, func(r Rule) any { return Rule{Rights: r.Rights, Keys: r.Keys} })
	for _, r := range gone {
		m.do(command{DeleteRule: &deleteRule{RuleKey{m.side.Name, r.Topic, r.Name}}})
	}
	for _, r := range put {
		if r.Namespace = m.side.Name; r.Topic != "" && !m.matched[r.Topic] || !m.do(command{PutRule: &putRule{r}}) {
			continue
		}
		for slot, key := range r.Keys {
			if stored := m.View().rules.get(r.path()); stored != nil && stored.Keys[slot] != key {
				m.do(command{RenewKey: &renewKey{RuleKey{r.Namespace, r.Topic, r.Name}, KeySlot(slot), key}})
			}
		}
	}
}

func (m *imitator) credentials(have, want []Credential) {
	type identity struct {
		id  ID
		key CredentialKey
	}
	here := func(c Credential) Credential { c.Namespace = m.side.Name; return c }
	put, gone := differ(have, want, func(c Credential) identity { return identity{c.ID, here(c).CredentialKey} }, func(c Credential) any { return here(c) })
	for batch := range slices.Chunk(gone, copyBatch) {
		alter := new(alterCredentials)
		for _, c := range batch {
			alter.Remove = append(alter.Remove, c.CredentialKey)
		}
		m.do(command{AlterCredentials: alter})
	}
	for batch := range slices.Chunk(put, copyBatch) {
		alter := new(alterCredentials)
		for _, c := range batch {
			alter.Put = append(alter.Put, here(c))
		}
		m.do(command{AlterCredentials: alter})
	}
}

// acls takes rights away before it gives any, so that no step allows more than the old or the new list.
func (m *imitator) acls(have, want []ACL) {
	put, gone := differ(have, want, itself[ACL], nothing[ACL])
	only := func(acls []ACL, deny bool) []ACL {
		return slices.DeleteFunc(slices.Clone(acls), func(a ACL) bool { return a.Deny != deny })
	}
	for _, step := range []struct {
		add  bool
		acls []ACL
	}{{false, only(gone, false)}, {true, only(put, true)}, {false, only(gone, true)}, {true, only(put, false)}} {
		for batch := range slices.Chunk(step.acls, copyBatch) {
			acls := namespaceACLs{m.side.Name, batch}
			cmd := command{DeleteACLs: &deleteACLs{acls}}
			if step.add {
				cmd = command{CreateACLs: &createACLs{acls}}
			}
			if !m.do(cmd) {
				return
			}
		}
	}
}

func (m *imitator) access(want Access) {
	former, err := m.mark.current(m.View())
	if m.err = cmp.Or(m.err, err); err != nil {
		return
	}
	have := former.Access
	own := slices.DeleteFunc(slices.Clone(have.Roles), func(r RoleAssignment) bool { return !isOwnRole(r) })
	copied := slices.DeleteFunc(slices.Clone(want.Roles), func(r RoleAssignment) bool { return r.Topic != "" && !m.matched[r.Topic] })
	want.Principal, want.Roles = have.Principal, slices.Concat(copied, own)
	if want.KeysOff != have.KeysOff || want.DenyByDefault != have.DenyByDefault ||
		!slices.Equal(want.AllowedIPs, have.AllowedIPs) || !slices.Equal(want.Roles, have.Roles) {
		n := *former
		n.Revision, n.Access = n.Revision+1, want
		m.do(command{UpdateNamespace: &updateNamespace{n}})
	}
}

func (m *imitator) quotas(have, want []Quota) {
	entity := func(q Quota) QuotaEntity { return QuotaEntity{m.side.Name, q.User, q.Client} }
	put, gone := differ(have, want, entity, func(q Quota) any { return q.Rates })
	for i := range gone {
		gone[i].Rates = [2]int64{}
	}
	for _, q := range slices.Concat(gone, put) {
		m.do(command{AlterQuota: &alterQuota{entity(q), map[Direction]int64{Producing: q.Rates[Producing], Consuming: q.Rates[Consuming]}}})
	}
}

func (m *imitator) tunings(have, want []Tuning) {
	key := func(t Tuning) TuningKey { return TuningKey{m.side.Name, true, t.Name} }
	put, gone := differ(have, want, key, func(t Tuning) any { return t.Overrides })
	for _, t := range gone {
		m.do(command{Tune: &tune{key(t), true, nil}})
	}
	for _, t := range put {
		m.do(command{Tune: &tune{key(t), true, SetAll(t.Overrides)}})
	}
}

// differ returns the wanted items that are missing or have another value, and those that are not wanted.
func differ[T any, K comparable](have, want []T, key func(T) K, value func(T) any) (put, gone []T) {
	left := make(map[K]T, len(have))
	for _, item := range have {
		left[key(item)] = item
	}
	for _, item := range want {
		if former, found := left[key(item)]; !found || !reflect.DeepEqual(value(former), value(item)) {
			put = append(put, item)
		}
		delete(left, key(item))
	}
	return put, slices.Collect(maps.Values(left))
}

func itself[T any](item T) T { return item }
func nothing[T any](T) any   { return nil }

// DiscardTopic is DeleteTopic, unless n's pair has changed.
func (c *Cluster) DiscardTopic(ctx context.Context, n *Namespace, t *Topic) error {
	_, err := c.change(ctx, command{DeleteTopic: &deleteTopic{t.key()}, Copy: &copyMark{pairVersion: n.pairVersion()}}, false)
	return err
}

// RenewCopiedKeys gives all of n's rules new keys, unless its pair has changed.
func (c *Cluster) RenewCopiedKeys(ctx context.Context, n *Namespace) error {
	m := &imitator{Cluster: c, ctx: ctx, mark: copyMark{pairVersion: n.pairVersion()}}
	for _, r := range c.View().Contents(n).Rules {
		for slot := range r.Keys {
			m.do(command{RenewKey: &renewKey{RuleKey{r.Namespace, r.Topic, r.Name}, KeySlot(slot), newKey()}})
		}
	}
	return m.err
}
