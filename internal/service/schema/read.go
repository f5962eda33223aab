package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/access"
	"caudal/internal/service/schema/format"
)

// Latest stands for a subject's highest version.
const Latest = -1

// ParseVersion takes a number or "latest".
func ParseVersion(text string) (int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	switch {
	case n == Latest || strings.EqualFold(text, "latest"):
		return Latest, nil
	case err != nil || n < 1:
		return 0, fmt.Errorf("%w: %.50q is not a number from 1, or latest", ErrBadVersion, text)
	}
	return int32(n), nil
}

// Version is a schema's place in a subject. Its Schema is shared, and must not be changed.
type Version struct {
	Subject string
	Number  int32
	AzureID format.UUID
	Deleted bool // softly
	*Schema

	from *state
}

// Subject is a named line of versions.
type Subject struct {
	Name string
	// Versions are in order. There is at least one.
	Versions []Version
	// Settings are those in force.
	Settings Settings
}

// Subjects are in order of name. With deleted, they include what is soft-deleted.
func (r Registry) Subjects(ctx context.Context, deleted bool) (subjects []Subject, _ error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return s.list(deleted), nil
}

func (s *state) list(deleted bool) (subjects []Subject) {
	for _, name := range slices.Sorted(maps.Keys(s.subjects)) {
		if sub := s.describeSubject(name, deleted); sub.Versions != nil {
			subjects = append(subjects, sub)
		}
	}
	return subjects
}

func (s *state) describeSubject(name string, deleted bool) Subject {
	described := Subject{Name: name, Settings: s.inForce(name)}
	for _, v := range s.subject(name).shown(deleted) {
		described.Versions = append(described.Versions, s.describe(name, v))
	}
	return described
}

// Subject returns one.
func (r Registry) Subject(ctx context.Context, name string, deleted bool) (Subject, error) {
	s, err := r.read(ctx)
	if err != nil {
		return Subject{}, err
	}
	_, err = s.existing(name, deleted)
	return s.describeSubject(name, deleted), err
}

// Version returns one by its number, or the Latest.
func (r Registry) Version(ctx context.Context, subject string, number int32, deleted bool) (Version, error) {
	s, err := r.read(ctx)
	if err != nil {
		return Version{}, err
	}
	return s.version(subject, number, deleted)
}

// Tagged returns the versions, soft-deleted ones too, that have a schema. There is at least one. Since
// readers depend on it and a schema never changes, it may answer from this node's copy alone.
func (r Registry) Tagged(ctx context.Context, tag format.Tag) ([]Version, error) {
	store, err := r.open(access.ReadSchemas)
	if err != nil {
		return nil, err
	}
	s, err := store.recent(ctx)
	if err == nil && s.tagged(tag) == nil {
		s, err = store.fresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.uses(tag)
}

// Uses is Tagged, up to date.
func (r Registry) Uses(ctx context.Context, tag format.Tag) ([]Version, error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return s.uses(tag)
}

func (s *state) uses(tag format.Tag) (uses []Version, _ error) {
	schema := s.tagged(tag)
	if schema == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoSchema, tag)
	}
	for name, sub := range s.subjects {
		for _, v := range sub.Versions {
			if v.ID == schema.ID && (tag.ID != 0 || tag.UUID == schema.GUID || tag.UUID == v.AzureID) {
				uses = append(uses, s.describe(name, v))
			}
		}
	}
	if uses == nil { // An import stores a schema before its subjects.
		return nil, fmt.Errorf("%w: %s", ErrNoSchema, tag)
	}
	slices.SortStableFunc(uses, func(a, b Version) int { return strings.Compare(a.Subject, b.Subject) })
	return uses, nil
}

// Imports are what format.Parse needs beside the version's text.
func (v Version) Imports() ([]format.Import, error) { return v.from.imports(v.Schema) }

// ReferencedBy lists the ids of the schemas that refer to the version, but for the soft-deleted.
func (v Version) ReferencedBy() []int32 {
	ids := []int32{}
	for _, user := range v.from.users(false, func(ref Reference) bool { return ref.Subject == v.Subject && ref.Version == v.Number }) {
		ids = append(ids, user.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// users are the versions that have a reference of some kind.
func (s *state) users(deleted bool, matches func(Reference) bool) (users []Version) {
	for name, sub := range s.subjects {
		for _, v := range sub.Versions {
			if (deleted || !v.Deleted) && slices.ContainsFunc(s.schemas[v.ID].References, matches) {
				users = append(users, s.describe(name, v))
			}
		}
	}
	return users
}

// Text is a version's text. Protobuf is source or, with serialized, a descriptor in base64, whichever form it came in.
func (r Registry) Text(ctx context.Context, v Version, serialized bool) (string, error) {
	if v.Type != format.Protobuf || format.IsSerialized(v.Text) == serialized {
		return v.Text, nil
	}
	parsed, err := r.service.parser.stored(ctx, v.from, v.Schema)
	if err != nil {
		return "", err
	}
	if serialized {
		return parsed.Serialized()
	}
	return parsed.Normal()
}
