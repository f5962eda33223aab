package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/coordinator/ledger"
	"caudal/internal/service/schema/format"
)

// The book's keys. Their values are JSON, and docs/schemas.md describes them.
const (
	schemaPrefix  = "schema/"
	subjectPrefix = "subject/"
	groupPrefix   = "group/"
	// headKey sorts last and is in every commit, so a read of several pages finds out if one came between.
	headKey = "~head"

	formatVersion = 1
)

type head struct {
	Format   int      `json:"format"`
	LastID   int32    `json:"last_id"`
	Settings Settings `json:"settings,omitzero"`
	// The ledger tells what has changed, and not what is gone. Removals counts the commits that
	// removed keys, and Removed has the last one's. A copy that has missed more reads the whole book.
	Removals uint64   `json:"removals,omitempty"`
	Removed  []string `json:"removed,omitempty"`
	// RemovedAfter is the book's revision before that commit.
	RemovedAfter uint64 `json:"removed_after,omitempty"`
}

// Reference names a schema that another one imports.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Schema is a registered text. One id may be a version of several subjects.
type Schema struct {
	ID int32 `json:"id"`
	// GUID is a hash of its type, its references and what it means.
	GUID format.UUID `json:"guid"`
	Type format.Type `json:"type,omitempty"`
	// Text is empty once no subject has the schema. The rest stays, so that the id names no other.
	Text       string      `json:"schema,omitempty"`
	References []Reference `json:"references,omitempty"`
}

type subject struct {
	Settings Settings  `json:"settings,omitzero"`
	Versions []version `json:"versions,omitempty"` // in order

	byID map[int32]version // those that are not deleted
}

type version struct {
	Number  int32       `json:"version"`
	ID      int32       `json:"id"`
	AzureID format.UUID `json:"azure_id"`
	Deleted bool        `json:"deleted,omitempty"`
}

// state is a book at one revision. It never changes.
type state struct {
	revision uint64
	head     head
	schemas  map[int32]*Schema
	subjects map[string]*subject
	groups   map[string]*Group // by name in lower case

	// These follow from the rest.
	byUUID   map[format.UUID]*Schema // by GUID, the lowest id's, and by Azure's ids
	versions int
	bytes    int64
}

func emptyState() *state {
	return &state{schemas: map[int32]*Schema{}, subjects: map[string]*subject{}, groups: map[string]*Group{}}
}

func readHead(entries []ledger.Entry) (h head, version uint64, err error) {
	last := entries[len(entries)-1]
	if err := json.Unmarshal(last.Value, &h); err != nil || last.Key != headKey || h.Format != formatVersion {
		return h, 0, fmt.Errorf("the schema registry's record %q is damaged, or from a newer Caudal", last.Key)
	}
	return h, last.Version, nil
}

// with returns the state after some entries, the last of which is h.
func (s *state) with(h head, revision uint64, entries []ledger.Entry) (*state, error) {
	next := &state{revision: revision, head: h, schemas: maps.Clone(s.schemas), subjects: maps.Clone(s.subjects), groups: maps.Clone(s.groups)}
	if h.Removals != s.head.Removals {
		for _, key := range h.Removed {
			if name, ok := strings.CutPrefix(key, subjectPrefix); ok {
				delete(next.subjects, name)
			} else {
				delete(next.groups, strings.TrimPrefix(key, groupPrefix))
			}
		}
	}
	for _, e := range entries[:len(entries)-1] {
		if err := next.load(e); err != nil {
			return nil, fmt.Errorf("the schema registry's record %q is damaged: %w", e.Key, err)
		}
	}
	next.index()
	return next, nil
}

func (s *state) load(e ledger.Entry) error {
	if name, ok := strings.CutPrefix(e.Key, subjectPrefix); ok {
		sub := &subject{byID: map[int32]version{}}
		err := json.Unmarshal(e.Value, sub)
		for _, v := range sub.live() {
			sub.byID[v.ID] = v
		}
		s.subjects[name] = sub
		return err
	}
	if name, ok := strings.CutPrefix(e.Key, groupPrefix); ok {
		s.groups[name] = new(Group)
		return json.Unmarshal(e.Value, s.groups[name])
	}
	schema := new(Schema)
	err := json.Unmarshal(e.Value, schema)
	s.schemas[schema.ID] = schema
	return err
}

func (s *state) index() {
	s.byUUID = make(map[format.UUID]*Schema, 2*len(s.schemas))
	for _, schema := range s.schemas {
		s.bytes += int64(schema.size())
		if other := s.byUUID[schema.GUID]; schema.Text != "" && (other == nil || schema.ID < other.ID) {
			s.byUUID[schema.GUID] = schema
		}
	}
	for _, sub := range s.subjects {
		s.versions += len(sub.Versions)
		for _, v := range sub.Versions {
			s.byUUID[v.AzureID] = s.schemas[v.ID]
		}
	}
}

func (s *Schema) size() int {
	size := len(s.Text)
	for _, ref := range s.References {
		size += len(ref.Name) + len(ref.Subject)
	}
	return size
}

func schemaKey(id int32) string { return schemaPrefix + strconv.Itoa(int(id)) }

// tagged is nil if there is no such schema.
func (s *state) tagged(tag format.Tag) *Schema {
	if tag.ID == 0 {
		return s.byUUID[tag.UUID]
	}
	if schema := s.schemas[tag.ID]; schema != nil && schema.Text != "" {
		return schema
	}
	return nil
}

// subject is empty for one that does not exist.
func (s *state) subject(name string) subject {
	if sub := s.subjects[name]; sub != nil {
		return *sub
	}
	return subject{}
}

func (s subject) live() []version { return s.shown(false) }

// shown is a copy.
func (s subject) shown(deleted bool) []version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v version) bool { return v.Deleted && !deleted })
}

// find returns a version's index, or -1.
func (s subject) find(number int32, deleted bool) int {
	if number == Latest {
		i := len(s.Versions) - 1
		for i >= 0 && s.Versions[i].Deleted && !deleted {
			i--
		}
		return i
	}
	i, found := slices.BinarySearchFunc(s.Versions, number, func(v version, n int32) int { return cmp.Compare(v.Number, n) })
	if !found || s.Versions[i].Deleted && !deleted {
		return -1
	}
	return i
}

// existing fails for a subject that has no version to show.
func (s *state) existing(name string, deleted bool) (subject, error) {
	sub := s.subject(name)
	if sub.find(Latest, deleted) < 0 {
		return sub, fmt.Errorf("%w: %.300q", ErrNoSubject, name)
	}
	return sub, nil
}

func (s *state) version(name string, number int32, deleted bool) (Version, error) {
	sub, err := s.existing(name, deleted)
	if err != nil {
		return Version{}, err
	}
	i := sub.find(number, deleted)
	if i < 0 {
		return Version{}, fmt.Errorf("%w: %d of %q", ErrNoVersion, number, name)
	}
	return s.describe(name, sub.Versions[i]), nil
}

func (s *state) describe(name string, v version) Version {
	return Version{Subject: name, Number: v.Number, AzureID: v.AzureID, Deleted: v.Deleted, Schema: s.schemas[v.ID], from: s}
}
