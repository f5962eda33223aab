package database

import (
	"context"

	"caudal/internal/service/connect/postgres/datum"
)

// Column is a table's column as the catalog has it now.
type Column struct {
	Name     string
	TypeID   uint32
	Modifier int32
	Required bool
	// Generated columns are computed, and Numbered ones are GENERATED ALWAYS AS IDENTITY.
	Generated, Numbered bool
	// Primary and Identity are its places, from 1, in the primary key and in the index that is the replica identity, or 0.
	Primary, Identity int
}

// Columns returns a table's columns in their order. A table that is gone has none.
func (c *Conn) Columns(ctx context.Context, table uint32) ([]Column, error) {
	return Select[Column](ctx, c, `
		SELECT attname AS name, atttypid::int8 AS typeid, atttypmod AS modifier, attnotnull AS required,
			attgenerated <> '' AS generated, attidentity = 'a' AS numbered,
			(SELECT array_position(indkey[0:indnkeyatts - 1], attnum) FROM pg_index WHERE indrelid = attrelid AND indisprimary) AS primary,
			(SELECT array_position(indkey[0:indnkeyatts - 1], attnum) FROM pg_index WHERE indrelid = attrelid AND indisreplident) AS identity
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, table)
}

type typeRow struct {
	Name          string
	Base, Element uint32
	Modifier      int32
	Labels        []string
}

// maxTypeDepth bounds domains over arrays over domains. What lies deeper is text.
const maxTypeDepth = 16

// Type resolves a column's type. One that is gone is text.
func (c *Conn) Type(ctx context.Context, id uint32, modifier int32) (datum.Type, error) {
	return c.resolve(ctx, id, modifier, maxTypeDepth)
}

// ForgetTypes makes Type ask again, since an enum can get more labels.
func (c *Conn) ForgetTypes() { clear(c.types) }

func (c *Conn) resolve(ctx context.Context, id uint32, modifier int32, depth int) (datum.Type, error) {
	row, known := c.types[id]
	if !known {
		rows, err := Select[typeRow](ctx, c, `
			SELECT CASE typtype WHEN 'b' THEN typname END AS name, typbasetype::int8 AS base, typtypmod AS modifier,
				CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem::int8 END AS element,
				(SELECT array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid) AS labels
			FROM pg_type t WHERE oid = $1`, id)
		if err != nil || len(rows) == 0 {
			return datum.Type{}, err
		}
		row, c.types[id] = rows[0], rows[0]
	}
	switch {
	case depth == 0:
		return datum.Type{}, nil
	case row.Base != 0:
		return c.resolve(ctx, row.Base, row.Modifier, depth-1)
	case row.Element != 0:
		element, err := c.resolve(ctx, row.Element, modifier, depth-1)
		return datum.Type{Element: &element}, err
	}
	return datum.Type{Name: row.Name, Modifier: modifier, Labels: row.Labels}, nil
}
