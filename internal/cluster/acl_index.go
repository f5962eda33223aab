package cluster

import (
	"iter"
	"net/netip"
	"slices"
)

// Verdict is what some ACLs come to.
type Verdict struct{ Allowed, Denied Actions }

// Permits reports whether an ACL allows the action and none denies it.
func (v Verdict) Permits(a Action) bool { return (v.Allowed &^ v.Denied).Has(a) }

func (v *Verdict) add(other Verdict) {
	v.Allowed |= other.Allowed
	v.Denied |= other.Denied
}

// aclKey sorts the ACLs of one principal, host and kind of resource by name, so
// that a search finds the prefixes of a name without looking at other ACLs.
type aclKey struct {
	namespace, principal string
	host                 netip.Addr
	kind                 ResourceKind
	name                 string
}

func (a aclKey) less(b aclKey) bool {
	switch {
	case a.namespace != b.namespace:
		return a.namespace < b.namespace
	case a.principal != b.principal:
		return a.principal < b.principal
	case a.host != b.host:
		return a.host.Less(b.host)
	case a.kind != b.kind:
		return a.kind < b.kind
	}
	return a.name < b.name
}

func (a ACL) key(namespace string) aclKey {
	return aclKey{namespace, a.Principal, a.Address(), a.Kind, a.Scope().Name}
}

// aclSet is the ACLs that have one key.
type aclSet struct {
	key               aclKey
	acls              []ACL
	literal, prefixed Verdict
}

func (p *policy) aclsAt(key aclKey) []ACL {
	if set := p.acls.get(key); set != nil {
		return set.acls
	}
	return nil
}

func (p *policy) hasACL(namespace string, a ACL) bool {
	return slices.Contains(p.aclsAt(a.key(namespace)), a)
}

func (p *policy) addACL(namespace string, a ACL) {
	key := a.key(namespace)
	p.setACLs(key, append(slices.Clone(p.aclsAt(key)), a))
	p.count(namespace, aclCount, 1)
}

func (p *policy) removeACL(namespace string, a ACL) {
	key := a.key(namespace)
	p.setACLs(key, slices.DeleteFunc(slices.Clone(p.aclsAt(key)), func(other ACL) bool { return other == a }))
	p.count(namespace, aclCount, -1)
}

func (p *policy) setACLs(key aclKey, acls []ACL) {
	if len(acls) == 0 {
		p.acls.remove(key)
		return
	}
	set := &aclSet{key: key, acls: acls}
	for _, a := range acls {
		verdict := Verdict{Allowed: a.Actions()}
		if a.Deny {
			verdict = Verdict{Denied: a.Actions()}
		}
		if a.Scope().Prefixed {
			set.prefixed.add(verdict)
		} else {
			set.literal.add(verdict)
		}
	}
	p.acls.set(key, set)
}

// Verdict sums up the ACLs that cover all of r and apply to the principal, which
// those for Everyone do too. The zero host meets only those for any host. It
// allocates nothing, and its time grows with the logarithm of the number of ACLs.
func (p *policy) Verdict(namespace, principal string, host netip.Addr, r Resource) (verdict Verdict) {
	if p.acls.empty() {
		return verdict
	}
	for _, who := range [...]string{principal, Everyone} {
		verdict.add(p.verdictAt(aclKey{namespace, who, netip.Addr{}, r.Kind, r.Name}, r))
		if host.IsValid() {
			verdict.add(p.verdictAt(aclKey{namespace, who, host, r.Kind, r.Name}, r))
		}
	}
	return verdict
}

// verdictAt steps down through the prefixes of key.name. The greatest stored name
// up to it is either one of them, or shows how long the next can be.
func (p *policy) verdictAt(key aclKey, r Resource) (verdict Verdict) {
	for {
		set := p.acls.floor(key)
		if set == nil {
			return verdict
		}
		shared := sharedPrefix(set.key.name, key.name)
		if key.name = set.key.name; key != set.key {
			return verdict
		}
		if shared == len(key.name) {
			verdict.add(set.prefixed)
			if key.name == r.Name && !r.Prefixed {
				verdict.add(set.literal)
			}
			if shared--; shared < 0 {
				return verdict
			}
		}
		key.name = key.name[:shared]
	}
}

func sharedPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// ACLs yields a namespace's ACLs.
func (p *policy) ACLs(namespace string) iter.Seq[ACL] {
	return eachACL(p.acls.run(aclKey{namespace: namespace}, func(k aclKey) bool { return k.namespace == namespace }))
}

// ACLsOf yields the ACLs that apply to a principal: its own, and those for Everyone.
func (p *policy) ACLsOf(namespace, principal string) iter.Seq[ACL] {
	of := func(who string) iter.Seq[*aclSet] {
		return p.acls.run(aclKey{namespace: namespace, principal: who}, func(k aclKey) bool {
			return k.namespace == namespace && k.principal == who
		})
	}
	return eachACL(of(principal), of(Everyone))
}

func eachACL(runs ...iter.Seq[*aclSet]) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		for _, run := range runs {
			for set := range run {
				for _, a := range set.acls {
					if !yield(a) {
						return
					}
				}
			}
		}
	}
}
