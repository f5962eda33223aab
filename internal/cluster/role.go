package cluster

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on role assignments. Each change of a namespace stores them all again.
const (
	MaxRoleAssignments = 1000 // in one namespace
	MaxAssignee        = 256  // bytes
)

// The roles, by Azure's names, which are stored.
const (
	DataOwner          = "Azure Event Hubs Data Owner"
	DataSender         = "Azure Event Hubs Data Sender"
	DataReceiver       = "Azure Event Hubs Data Receiver"
	SchemaReader       = "Schema Registry Reader"
	SchemaContributor  = "Schema Registry Contributor"
	StorageContributor = "Storage Blob Data Contributor"
)

// roles have the ids of Azure's definitions, which its tools take in place of a name.
var roles = []struct{ name, id string }{
	{DataOwner, "f526a384-b230-433a-b45c-95f59c4a2dec"},
	{DataSender, "2b629674-e913-4c01-ae53-ef4638d8f975"},
	{DataReceiver, "a638d3c7-ab3a-418d-83e6-5f17a39d4fde"},
	{SchemaReader, "2c56ea50-c6b3-40a6-83c0-9d98858bc7d2"},
	{SchemaContributor, "5dffeca3-4936-4216-b2bc-10343a5abb25"},
	{StorageContributor, "ba92f5b4-2d11-453d-a403-e96b0029c9fe"},
}

// RoleNames lists the roles.
func RoleNames() (names []string) {
	for _, role := range roles {
		names = append(names, role.name)
	}
	return names
}

// ParseRole takes a role's name in any letter case, with or without "Azure Event Hubs"
// and "(Preview)", or the id of its definition.
func ParseRole(text string) (string, error) {
	short := func(name string) string {
		name = strings.ToLower(strings.Join(strings.Fields(name), " "))
		return strings.TrimSuffix(strings.TrimPrefix(name, "azure event hubs "), " (preview)")
	}
	for _, role := range roles {
		if short(text) == short(role.name) || strings.HasSuffix("/"+short(text), "/"+role.id) {
			return role.name, nil
		}
	}
	return "", fmt.Errorf("%w: there is no role %.100q; the roles are %s", ErrInvalid, text, strings.Join(RoleNames(), ", "))
}

// The values of RoleAssignment.Issuer that are no URL.
const (
	// OnlyIssuer is the OpenID Connect issuer of a node that has just one.
	OnlyIssuer        = ""
	CertificateIssuer = "x509"
	// NamespaceIssuer makes the namespaces' own identities.
	NamespaceIssuer = "namespace"
)

// The values of RoleAssignment.Kind. Without one, the assignee may be either.
const (
	SubjectKind = "subject"
	GroupKind   = "group"
)

// RoleAssignment gives a role to a subject or a group of subjects, on the namespace unless it names less.
type RoleAssignment struct {
	ID       string `json:"id"`
	Assignee string `json:"assignee"`
	// Issuer is who vouches for the assignee. The same name from another issuer is someone else.
	Issuer string `json:"issuer,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Role   string `json:"role"`
	Topic  string `json:"topic,omitempty"`
	Group  string `json:"group,omitempty"` // a consumer group of Topic
	// Storage names a capture destination.
	Storage string `json:"storage,omitempty"`
}

func isLabel(text string, longest int) bool {
	return len(text) <= longest && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (r *RoleAssignment) check() error {
	var problem string
	switch {
	case r.Assignee == "" || !isLabel(r.Assignee, MaxAssignee):
		problem = fmt.Sprintf("an assignee is 1 to %d bytes of text", MaxAssignee)
	case !isLabel(r.Group, MaxAssignee) || !isLabel(r.Storage, MaxAssignee):
		problem = fmt.Sprintf("the name of a consumer group or of a destination is up to %d bytes of text", MaxAssignee)
	case r.Kind != "" && r.Kind != SubjectKind && r.Kind != GroupKind:
		problem = fmt.Sprintf("an assignee is a %s or a %s, not %.40q", SubjectKind, GroupKind, r.Kind)
	case r.Kind == GroupKind && (r.Issuer == CertificateIssuer || r.Issuer == NamespaceIssuer):
		problem = "only tokens name groups"
	case (r.Role == StorageContributor) != (r.Storage != ""), r.Storage != "" && r.Topic != "":
		problem = "a capture destination is the scope of " + StorageContributor + ", and of no other role"
	case r.Topic != "" && (r.Role == SchemaReader || r.Role == SchemaContributor):
		problem = "the scope of " + r.Role + " is a namespace"
	case r.Group != "" && r.Topic == "":
		problem = "a consumer group is a scope only with its topic"
	case r.Group != "" && r.Role == DataSender:
		problem = "nobody sends to a consumer group"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, problem)
}

// checkScopes keeps a role from waiting for whoever next creates a topic of that name.
func (n *Namespace) checkScopes(v *View) error {
	for _, r := range n.Access.Roles {
		if r.Topic != "" && v.Topic(n.Name, r.Topic) == nil {
			return fmt.Errorf("%w: %.250s", ErrUnknownTopic, r.Topic)
		}
	}
	return nil
}

// withoutRoles returns the topic's namespace without the roles within the topic or, unless
// group is empty, on that consumer group of it. It is nil if there are none.
func (v *View) withoutRoles(t *Topic, group string) *Namespace {
	within := func(r RoleAssignment) bool {
		return r.Topic == t.Name && (group == "" || strings.EqualFold(r.Group, group))
	}
	former := v.Namespace(t.Namespace)
	if former == nil || !slices.ContainsFunc(former.Access.Roles, within) {
		return nil
	}
	n := *former
	n.Revision, n.Access.Roles = n.Revision+1, slices.DeleteFunc(slices.Clone(n.Access.Roles), within)
	return &n
}
