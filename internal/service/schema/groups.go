package schema

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/service/schema/format"
)

// Group is one of Azure's schema groups. Its schemas are the subjects GROUP:NAME.
type Group struct {
	Name          string            `json:"name"`
	Type          format.Type       `json:"type"`
	Compatibility Level             `json:"compatibility"`
	Properties    map[string]string `json:"properties,omitempty"`
	Created       time.Time         `json:"created"`
	Updated       time.Time         `json:"updated"`
}

const maxPropertyBytes = 16 << 10

var groupName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,99}$`)

// SplitSubject gives the group and the name that Azure's API has for a subject. The group may not exist.
func SplitSubject(subject string) (group, name string) {
	if group, name, found := strings.Cut(subject, ":"); found {
		return group, name
	}
	return "", subject
}

// Subject is that of one of the group's schemas.
func (g *Group) Subject(name string) string { return g.Name + ":" + name }

func (s *state) groupOf(subject string) *Group {
	name, _ := SplitSubject(subject)
	if group := s.groups[strings.ToLower(name)]; group != nil && group.Name == name {
		return group
	}
	return nil
}

// Groups are in order of name.
func (r Registry) Groups(ctx context.Context) ([]Group, error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	groups := []Group{}
	for _, key := range slices.Sorted(maps.Keys(s.groups)) {
		groups = append(groups, *s.groups[key])
	}
	return groups, nil
}

// Group finds one by its name, in any letter case.
func (r Registry) Group(ctx context.Context, name string) (Group, error) {
	s, err := r.read(ctx)
	if err != nil {
		return Group{}, err
	}
	return s.group(name)
}

func (s *state) group(name string) (Group, error) {
	if group := s.groups[strings.ToLower(name)]; group != nil {
		return *group, nil
	}
	return Group{}, fmt.Errorf("%w: %.100q", ErrNoGroup, name)
}

func (s *state) hasMembers(g Group) bool {
	for name := range s.subjects {
		if strings.HasPrefix(name, g.Subject("")) {
			return true
		}
	}
	return false
}

// PutGroup creates or changes a group. What g leaves empty stays as it is, or is Avro and None in a new group.
func (r Registry) PutGroup(ctx context.Context, g Group) (stored Group, _ error) {
	if err := g.check(); err != nil {
		return stored, err
	}
	err := r.change(ctx, access.ManageSchemas, "schema group set", func(e *edit) error {
		now := time.Now().UTC()
		former, missing := e.group(g.Name)
		stored = Group{
			cmp.Or(former.Name, g.Name), cmp.Or(g.Type, former.Type, format.Avro), cmp.Or(g.Compatibility, former.Compatibility, None),
			g.Properties, cmp.Or(former.Created, now), now,
		}
		if g.Properties == nil {
			stored.Properties = former.Properties
		}
		switch limit := cmp.Or(r.limits().SchemaGroups, MaxGroups); {
		case stored.Type == former.Type && stored.Compatibility == former.Compatibility && maps.Equal(stored.Properties, former.Properties):
			stored = former
			return nil
		case missing != nil && len(e.groups) >= limit:
			return fmt.Errorf("%w: the namespace may have %d schema groups", cluster.ErrLimit, limit)
		case missing != nil && e.hasMembers(stored): // Deleting the group would take them along.
			return fmt.Errorf("%w: subjects that begin with %q", cluster.ErrExists, stored.Subject(""))
		case stored.Type != former.Type && e.hasMembers(stored):
			return fmt.Errorf("%w: the group holds %s schemas, so its type cannot change", cluster.ErrInvalid, former.Type)
		case stored.Type == format.Custom && stored.Compatibility != None:
			return fmt.Errorf("%w: custom schemas cannot be compared, so it must be NONE", ErrBadLevel)
		}
		e.put[groupPrefix+strings.ToLower(g.Name)] = stored
		e.details = []any{"group", stored.Name, "type", stored.Type, "compatibility", stored.Compatibility}
		return e.writable("")
	})
	return stored, err
}

func (g *Group) check() (err error) {
	size := 0
	for name, value := range g.Properties {
		size += 8 + len(name) + len(value)
	}
	switch {
	case !groupName.MatchString(g.Name):
		return fmt.Errorf("%w: a schema group's name has up to 100 letters, digits, '.', '_' and '-', and begins with a letter or digit", cluster.ErrInvalid)
	case size > maxPropertyBytes:
		return fmt.Errorf("%w: a schema group's properties may have %d bytes", cluster.ErrInvalid, maxPropertyBytes)
	case g.Type != "":
		g.Type, err = format.ParseType(string(g.Type))
	}
	if err == nil && g.Compatibility != "" {
		g.Compatibility, err = ParseLevel(string(g.Compatibility))
	}
	return err
}

// DeleteGroup also deletes its schemas, permanently.
func (r Registry) DeleteGroup(ctx context.Context, name string) error {
	return r.deleteGroup(ctx, name, false)
}

// TryDeleteGroup reports what DeleteGroup would.
func (r Registry) TryDeleteGroup(ctx context.Context, name string) error {
	return r.deleteGroup(ctx, name, true)
}

func (r Registry) deleteGroup(ctx context.Context, name string, dryRun bool) error {
	return r.change(ctx, access.ManageSchemas, "schema group deleted", func(e *edit) error {
		group, err := e.group(name)
		if err != nil {
			return err
		}
		prefix := group.Subject("")
		member := func(subject string, _ int32) bool { return strings.HasPrefix(subject, prefix) }
		keys := []string{groupPrefix + strings.ToLower(name)}
		err = cmp.Or(e.writable(""), e.unreferenced(true, member))
		for subject := range e.subjects {
			if member(subject, 0) {
				keys, err = append(keys, subjectPrefix+subject), cmp.Or(err, e.writable(subject))
			}
		}
		if err != nil || dryRun {
			return err
		}
		e.remove, e.details = keys, []any{"group", group.Name, "schemas", len(keys) - 1}
		e.retire(member)
		return nil
	})
}
