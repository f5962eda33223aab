package schema

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/service/schema/format"
)

// Proposal is a schema as a client sends it.
type Proposal struct {
	Subject    string
	Type       format.Type
	Text       string
	References []Reference
	Normalize  bool
	// ID and Version are given in the mode Import.
	ID, Version int32
	// InGroup refuses a subject that belongs to no group.
	InGroup bool
}

// candidate is a proposal that has been parsed. Its schema has no id yet.
type candidate struct {
	*Schema
	parsed *format.Schema
}

// lineFeeds are all that ends a comment for Protobuf's parsers, so with bare CRs one would hide the rest of its file.
var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (r Registry) consider(ctx context.Context, s *state, p Proposal) (c candidate, err error) {
	if err := checkSubject(p.Subject); err != nil {
		return c, err
	}
	switch group := s.groupOf(p.Subject); {
	case group == nil && p.InGroup:
		name, _ := SplitSubject(p.Subject)
		return c, fmt.Errorf("%w: %q", ErrNoGroup, name)
	case group != nil && group.Type != p.Type:
		return c, fmt.Errorf("%w: it is %s, and the group %q holds %s", ErrWrongType, p.Type, group.Name, group.Type)
	case group == nil && p.Type == format.Custom:
		return c, fmt.Errorf("%w: only a group holds custom schemas", ErrWrongType)
	}
	c.Schema = &Schema{Type: p.Type, Text: strings.TrimPrefix(p.Text, "\uFEFF")}
	if p.Type == format.Protobuf {
		c.Text = lineFeeds.Replace(c.Text)
	}
	if c.References, err = s.resolve(p); err != nil {
		return c, err
	}
	if c.parsed, err = r.service.parser.parse(ctx, s, c.Schema); err != nil {
		return c, err
	}
	identity, err := c.parsed.Identity()
	sorted := slices.SortedFunc(slices.Values(c.References), func(a, b Reference) int { return strings.Compare(a.Name, b.Name) })
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n", c.Type)
	for _, ref := range sorted {
		fmt.Fprintf(hash, "%q %q %d\n", ref.Name, ref.Subject, ref.Version)
	}
	fmt.Fprintf(hash, "\n%s", identity)
	c.GUID = format.UUID(hash.Sum(nil))
	return c, err
}

// resolve pins a proposal's references to versions that exist.
func (s *state) resolve(p Proposal) (references []Reference, _ error) {
	if len(p.References) > format.MaxImports {
		return nil, fmt.Errorf("%w: it has more than %d references", format.ErrInvalid, format.MaxImports)
	}
	for _, ref := range p.References {
		v, err := s.version(ref.Subject, ref.Version, s.inForce(p.Subject).Mode == Import)
		switch {
		case ref.Name == "" || len(ref.Name) > 2*cluster.MaxSubject:
			return nil, fmt.Errorf("%w: a reference needs a name of at most %d bytes", format.ErrInvalid, 2*cluster.MaxSubject)
		case slices.ContainsFunc(references, func(other Reference) bool { return other.Name == ref.Name }):
			return nil, fmt.Errorf("%w: two references are named %q", format.ErrInvalid, ref.Name)
		case err != nil:
			return nil, fmt.Errorf("%w: the reference %q: %s", format.ErrInvalid, ref.Name, err.Error())
		case v.Type != p.Type:
			return nil, fmt.Errorf("%w: it is %s, and the reference %q is %s", format.ErrInvalid, p.Type, ref.Name, v.Type)
		}
		references = append(references, Reference{ref.Name, ref.Subject, v.Number})
	}
	return references, nil
}

// holding finds the subject's highest version of a schema.
func (s *state) holding(name string, guid format.UUID, deleted bool) (Version, bool) {
	for _, v := range slices.Backward(s.subject(name).Versions) {
		if (deleted || !v.Deleted) && s.schemas[v.ID].GUID == guid {
			return s.describe(name, v), true
		}
	}
	return Version{}, false
}

// Lookup finds the version that is the proposal, but for layout and spelling.
func (r Registry) Lookup(ctx context.Context, p Proposal, deleted bool) (Version, error) {
	s, err := r.read(ctx)
	if err == nil {
		_, err = s.existing(p.Subject, deleted)
	}
	if err != nil {
		return Version{}, err
	}
	c, err := r.consider(ctx, s, p)
	if err != nil {
		return Version{}, err
	}
	if v, found := s.holding(p.Subject, c.GUID, deleted); found {
		return v, nil
	}
	return Version{}, fmt.Errorf("%w in the subject %q", ErrNoSchema, p.Subject)
}

// Register adds a version, unless the subject has the schema. Finding it there takes only the right to
// read, in any mode, since serializers register their schema whenever they start.
func (r Registry) Register(ctx context.Context, p Proposal) (v Version, _ error) {
	if !r.session.May(access.WriteSchemas, "") {
		if v, err := r.Lookup(ctx, p, false); err == nil && p.ID == 0 {
			return v, nil
		}
	}
	op := access.WriteSchemas
	if p.ID != 0 {
		op = access.ManageSchemas
	}
	err := r.change(ctx, op, "schema registered", func(e *edit) error {
		c, err := r.consider(ctx, e.state, p)
		if err != nil {
			return err
		}
		var found bool
		if v, found = e.holding(p.Subject, c.GUID, false); found && cmp.Or(p.ID, v.ID) == v.ID && (p.ID == 0 || cmp.Or(p.Version, v.Number) == v.Number) {
			return nil
		}
		v, err = r.add(ctx, e, p, c)
		return err
	})
	return v, err
}

func (r Registry) add(ctx context.Context, e *edit, p Proposal, c candidate) (Version, error) {
	settings, sub := e.inForce(p.Subject), e.subject(p.Subject)
	added := version{Number: 1}
	if len(sub.Versions) > 0 {
		added.Number = sub.Versions[len(sub.Versions)-1].Number + 1
	}
	err := e.writable(p.Subject)
	switch {
	case err != nil:
	case (settings.Mode == Import) != (p.ID != 0):
		err = fmt.Errorf("%w: a schema comes with an id if and only if the mode is IMPORT, and it is %s", ErrNotPermitted, settings.Mode)
	case settings.Mode == Import:
		added.Number = cmp.Or(p.Version, added.Number)
	case p.Version != 0 && p.Version != added.Number:
		err = fmt.Errorf("%w: the next version is %d, not %d", ErrBadVersion, added.Number, p.Version)
	default:
		err = r.agrees(ctx, e.state, p.Subject, c, sub.live())
	}
	if err == nil && (p.Normalize || settings.Normalize == On) {
		err = r.normalize(ctx, e.state, c)
	}
	if err != nil {
		return Version{}, err
	}
	schema, err := e.identify(c.Schema, p.ID)
	if err != nil {
		return Version{}, err
	}
	at, taken := slices.BinarySearchFunc(sub.Versions, added.Number, func(v version, n int32) int { return cmp.Compare(v.Number, n) })
	if taken || added.Number < 1 {
		return Version{}, fmt.Errorf("%w: the version %d of %q is taken or out of range", ErrNotPermitted, added.Number, p.Subject)
	}
	added.ID = schema.ID
	_, _ = rand.Read(added.AzureID[:]) // It never fails.
	sub.Versions = slices.Insert(slices.Clone(sub.Versions), at, added)
	e.putSubject(p.Subject, sub)
	e.details = []any{"subject", p.Subject, "version", added.Number, "id", added.ID}
	return Version{p.Subject, added.Number, added.AzureID, false, schema, e.state}, e.hasRoom(r.limits(), p.Subject, schema)
}

// normalize leaves a serialized descriptor as it is: it has no layout, and printing may renumber its nested messages.
func (r Registry) normalize(ctx context.Context, s *state, c candidate) (err error) {
	if c.Type == format.Protobuf && format.IsSerialized(c.Text) {
		return nil
	}
	if c.Text, err = c.parsed.Normal(); err == nil {
		_, err = r.service.parser.parse(ctx, s, c.Schema) // It may have grown past a limit.
	}
	return err
}

// identify returns the stored schema that is the same, or stores this one. id is 0 for the next.
func (e *edit) identify(schema *Schema, id int32) (*Schema, error) {
	if same := e.byUUID[schema.GUID]; id == 0 && same != nil {
		return same, nil
	}
	if id < 0 || id == 0 && e.head.LastID == math.MaxInt32 {
		return nil, fmt.Errorf("%w: ids go from 1 to %d", ErrNotPermitted, math.MaxInt32)
	}
	schema.ID = cmp.Or(id, e.head.LastID+1)
	if other := e.schemas[schema.ID]; other != nil && other.GUID != schema.GUID {
		return nil, fmt.Errorf("%w: the id %d was given to another schema", ErrNotPermitted, schema.ID)
	} else if other != nil && other.Text != "" {
		return other, nil
	}
	e.put[schemaKey(schema.ID)], e.newHead.LastID = schema, max(e.head.LastID, schema.ID)
	return schema, nil
}

func (s *state) hasRoom(limits cluster.Limits, subject string, schema *Schema) error {
	const hint = "delete some permanently"
	versions, bytes := cmp.Or(limits.SchemaVersions, MaxVersionsOfSubject), cmp.Or(limits.SchemaBytes, MaxBytes)
	switch {
	case len(s.subject(subject).Versions) >= versions:
		return fmt.Errorf("%w: a subject may have %d versions; %s", cluster.ErrLimit, versions, hint)
	case s.versions >= MaxVersions:
		return fmt.Errorf("%w: a namespace may have %d schema versions; %s", cluster.ErrLimit, MaxVersions, hint)
	case s.schemas[schema.ID] != schema && s.bytes+int64(schema.size()) > bytes:
		return fmt.Errorf("%w: the namespace's schemas may have %d bytes; %s", cluster.ErrLimit, bytes, hint)
	}
	return s.roomForSubject(subject)
}
