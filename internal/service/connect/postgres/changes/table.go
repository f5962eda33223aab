package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

// The values of relreplident, and the flag of a column that is part of the replica identity.
const (
	identityDefault = 'd'
	identityFull    = 'f'
	identityIndex   = 'i'

	identifiesRow = 1
)

// table is a captured table as it was at some point of the log.
type table struct {
	schema, name, topic string
	columns             []column
	key                 []int // places in columns

	keySchema, valueSchema json.RawMessage
}

type column struct {
	datum.Codec
	name string
	// label is the name in JSON, with its colon.
	label []byte
	// identifies says that an old row has it, and captured that values show it.
	identifies, captured bool
}

func (t *table) names(places []int) (names []string) {
	for _, i := range places {
		names = append(names, t.columns[i].name)
	}
	return names
}

// describe adds what the log does not say of a table: its types, what is required, and its key. The catalog
// that says so may be newer than the log, so the table as it was last described, if at all, is a help.
func (s *source) describe(ctx context.Context, relation *pglogrepl.RelationMessage, previous *table) (*table, error) {
	current, err := s.catalog.Columns(ctx, relation.RelationID)
	if err != nil {
		return nil, err
	}
	t := &table{schema: relation.Namespace, name: relation.RelationName}
	t.topic = strings.Map(topicLetter, s.prefix+"."+t.schema+"."+t.name)
	for _, c := range relation.Columns {
		kind, err := s.catalog.Type(ctx, c.DataType, c.TypeModifier)
		if err != nil {
			return nil, err
		}
		codec := s.modes.Codec(kind)
		codec.Schema.Field = c.Name
		codec.Schema.Optional = !slices.ContainsFunc(current, func(now database.Column) bool { return now.Name == c.Name && now.Required })
		t.columns = append(t.columns, column{
			Codec: codec, name: c.Name, label: append(datum.AppendString(nil, c.Name), ':'),
			identifies: c.Flags&identifiesRow != 0, captured: s.columns.passes(t.schema + "." + t.name + "." + c.Name),
		})
	}
	if t.key, err = s.customKey(t); err != nil {
		return nil, err
	}
	if t.key == nil {
		t.key = t.naturalKey(relation.ReplicaIdentity, current, previous)
	}
	t.writeSchemas()
	return t, nil
}

func topicLetter(r rune) rune {
	if r == '.' || r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
		return r
	}
	return '_'
}

func (s *source) customKey(t *table) (key []int, err error) {
	for _, custom := range s.keys {
		if !custom.tables.MatchString(t.schema + "." + t.name) {
			continue
		}
		for _, pattern := range custom.columns {
			if !slices.ContainsFunc(t.columns, func(c column) bool { return pattern.MatchString(c.name) }) {
				return nil, fmt.Errorf("message.key.columns names a column that %s.%s does not have", t.schema, t.name)
			}
			for i, c := range t.columns {
				if pattern.MatchString(c.name) && !slices.Contains(key, i) {
					key = append(key, i)
				}
			}
		}
	}
	return key, nil
}

// naturalKey is the primary key, unless a delete would not carry it: then it is the replica identity.
func (t *table) naturalKey(identity uint8, current []database.Column, previous *table) []int {
	primary := t.places(ranked(current, func(c database.Column) int { return c.Primary }))
	if identity != identityDefault && identity != identityIndex {
		if primary == nil && previous != nil {
			return t.places(previous.names(previous.key))
		}
		return primary
	}
	var identifying []int
	for i, c := range t.columns {
		if c.identifies {
			identifying = append(identifying, i)
		}
	}
	if identity == identityIndex && primary != nil && !slices.ContainsFunc(primary, func(i int) bool { return !t.columns[i].identifies }) {
		return primary
	}
	// The log says which columns they are, and the catalog only in which order.
	for _, ordered := range [][]int{primary, t.places(ranked(current, func(c database.Column) int { return c.Identity }))} {
		if slices.Equal(slices.Sorted(slices.Values(ordered)), identifying) {
			return ordered
		}
	}
	return identifying
}

// ranked names the columns that have a rank, in its order.
func ranked(columns []database.Column, rank func(database.Column) int) (names []string) {
	for _, c := range slices.SortedFunc(slices.Values(columns), func(a, b database.Column) int { return cmp.Compare(rank(a), rank(b)) }) {
		if rank(c) > 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// places finds all of the columns, or none.
func (t *table) places(names []string) (places []int) {
	for _, name := range names {
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
		if i < 0 {
			return nil
		}
		places = append(places, i)
	}
	return places
}
