package group

func (g *group) summary() Summary {
	s := Summary{Name: g.id.Name, State: g.state, ProtocolType: g.protocolType, MemberCount: len(g.members)}
	if g.plan != nil {
		s.Modern, s.State = true, g.modernState()
	}
	return s
}

func (m *machine) describe(id ID) (Description, error) {
	g := m.groups[id]
	if g == nil {
		return Description{}, id.notFound()
	}
	d := Description{Summary: g.summary(), Generation: g.generation}
	switch {
	case d.Modern:
		d.Protocol, d.TargetEpoch = g.assignor(), g.plan.epoch
	case g.state == Stable:
		d.Protocol = g.protocol
	}
	for _, mem := range g.sortedMembers() {
		described := mem.describe(g.protocol)
		if d.Modern {
			described.Standing = g.standing(mem)
		}
		if d.Modern || g.state != Stable {
			described.Metadata = nil
		}
		d.Members = append(d.Members, described)
	}
	return d, nil
}

// list tidies as it goes, so that groups whose topics are all gone leave the
// list even on a shard too quiet to be compacted.
func (m *machine) list(st *step, namespace string) []Summary {
	var found []Summary
	for _, g := range m.sortedGroups() {
		if g.id.Namespace == namespace {
			g.forgetDeletedTopics(st)
			found = append(found, g.summary())
		}
	}
	return found
}
