package cluster

import (
	"cmp"
	"fmt"
	"slices"
)

// policy is the part of a view that says, for each namespace, who its users are,
// what they may do, and how fast.
type policy struct {
	namespaces   table[string, *Namespace]
	hosts        table[string, string] // to a namespace's name
	aliases      table[aliasKey, *Namespace]
	certificates table[string, *Certificate] // by namespace
	acls         table[aclKey, *aclSet]
	credentials  table[CredentialKey, *Credential]
	ring         table[ringKey, *Credential]
	quotas       table[QuotaEntity, *Quota]
	tunings      table[TuningKey, *Tuning]
	counts       table[string, counts] // by namespace
}

func newPolicy() policy {
	return policy{
		newTable[string, *Namespace](cmp.Less[string]),
		newTable[string, string](cmp.Less[string]),
		newTable[aliasKey, *Namespace](aliasKey.less),
		newTable[string, *Certificate](cmp.Less[string]),
		newTable[aclKey, *aclSet](aclKey.less),
		newTable[CredentialKey, *Credential](CredentialKey.less),
		newTable[ringKey, *Credential](ringKey.less),
		newTable[QuotaEntity, *Quota](QuotaEntity.less),
		newTable[TuningKey, *Tuning](TuningKey.less),
		newTable[string, counts](cmp.Less[string]),
	}
}

func (p *policy) clonePolicy() policy {
	return policy{
		p.namespaces.clone(), p.hosts.clone(), p.aliases.clone(), p.certificates.clone(),
		p.acls.clone(), p.credentials.clone(), p.ring.clone(), p.quotas.clone(), p.tunings.clone(), p.counts.clone(),
	}
}

// counted is something of which a namespace can have only so many.
type counted int

const (
	aclCount counted = iota
	credentialCount
	quotaCount
	tuningCount
)

var countLimits = [...]struct {
	most int
	of   string
}{
	aclCount:        {MaxACLs, "ACLs"},
	credentialCount: {MaxCredentials, "SCRAM credentials"},
	quotaCount:      {MaxQuotas, "quotas"},
	tuningCount:     {MaxTunings, "groups and nodes with settings"},
}

type counts [len(countLimits)]int

func (p *policy) count(namespace string, what counted, n int) {
	c := p.counts.get(namespace)
	c[what] += n
	p.counts.replace(namespace, c, c != counts{})
}

// checkRoom reports why the namespace cannot have n more.
func (v *View) checkRoom(namespace string, what counted, n int) error {
	if !slices.Contains(v.Namespaces, namespace) {
		return fmt.Errorf("%w: %q", ErrUnknownNamespace, namespace)
	}
	if limit := countLimits[what]; v.counts.get(namespace)[what]+n > limit.most {
		return fmt.Errorf("%w: a namespace can have %d %s", ErrLimit, limit.most, limit.of)
	}
	return nil
}

// policyEdit is the part of an edit that concerns the policy.
type policyEdit struct {
	namespace, removeNamespace     *Namespace
	certificate                    *Certificate // removed if it has no chain
	addACLs, removeACLs            namespaceACLs
	credentials, removeCredentials []*Credential
	quota                          *Quota  // removed if it has no rate
	tuning                         *Tuning // removed if it has no setting
}

func (p *policy) applyPolicy(e policyEdit) {
	if e.namespace != nil {
		p.putNamespace(e.namespace)
	}
	if e.removeNamespace != nil {
		p.removeNamespace(e.removeNamespace)
	}
	if c := e.certificate; c != nil {
		p.certificates.replace(c.Namespace, c, c.Chain != "")
	}
	for _, a := range e.addACLs.ACLs {
		p.addACL(e.addACLs.Namespace, a)
	}
	for _, a := range e.removeACLs.ACLs {
		p.removeACL(e.removeACLs.Namespace, a)
	}
	for _, c := range e.removeCredentials {
		p.removeCredential(c)
	}
	for _, c := range e.credentials {
		p.putCredential(c)
	}
	if e.quota != nil {
		p.putQuota(e.quota)
	}
	if e.tuning != nil {
		p.putTuning(e.tuning)
	}
}

// storedPolicy is the part of a snapshot that holds the policy.
type storedPolicy struct {
	Tenants      []*Namespace    `json:"tenants,omitempty"`
	Certificates []*Certificate  `json:"certificates,omitempty"`
	ACLs         []namespaceACLs `json:"acls,omitempty"`
	Credentials  []*Credential   `json:"credentials,omitempty"`
	Quotas       []*Quota        `json:"quotas,omitempty"`
	Tunings      []*Tuning       `json:"tunings,omitempty"`
}

func (v *View) storePolicy() storedPolicy {
	s := storedPolicy{
		Tenants: slices.Collect(v.namespaces.all()), Certificates: slices.Collect(v.certificates.all()),
		Credentials: slices.Collect(v.credentials.all()), Quotas: slices.Collect(v.quotas.all()), Tunings: slices.Collect(v.tunings.all()),
	}
	if len(s.Tenants) == 1 && s.Tenants[0].Revision == 0 {
		s.Tenants = nil // The founding implies it, and the first release can then read the snapshot.
	}
	for _, namespace := range v.Namespaces {
		if acls := slices.Collect(v.ACLs(namespace)); acls != nil {
			s.ACLs = append(s.ACLs, namespaceACLs{namespace, acls})
		}
	}
	return s
}

func (p *policy) restorePolicy(s storedPolicy) {
	for _, n := range s.Tenants {
		p.putNamespace(n)
	}
	for _, c := range s.Certificates {
		p.certificates.set(c.Namespace, c)
	}
	p.applyPolicy(policyEdit{credentials: s.Credentials})
	for _, acls := range s.ACLs {
		p.applyPolicy(policyEdit{addACLs: acls})
	}
	for _, q := range s.Quotas {
		p.putQuota(q)
	}
	for _, t := range s.Tunings {
		p.putTuning(t)
	}
}
