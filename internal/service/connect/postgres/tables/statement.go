package tables

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/service/connect/postgres/database"
	"caudal/internal/service/connect/postgres/datum"
)

// statement applies one record.
type statement struct {
	record     int
	table      tableName
	sql        string
	types      []uint32
	parameters [][]byte
	prepared   string
}

// statementOf writes a change for a table that has room for it. Its error is the reason to reject the record.
func (o *options) statementOf(t *table, c *change) (statement, error) {
	st := statement{table: t.name}
	if c.op == truncateTable {
		st.sql = "TRUNCATE " + t.name.String()
		return st, nil
	}
	var names, updated []string
	for i, f := range c.fields {
		column := t.column(f.name)
		switch {
		case column == nil && i < c.keys:
			return st, fmt.Errorf("%s has no column %.80q", t.name, f.name)
		case column == nil, column.Generated && i >= c.keys:
			continue
		case slices.Contains(names, column.Name):
			return st, fmt.Errorf("two of its fields belong in the column %q", column.Name)
		}
		var value []byte
		if i >= c.keys && datum.IsUnavailable(f.value) {
			// A row that is there keeps its value, and a new one shows the gap.
			value = datum.UnavailableText(column.kind)
		} else {
			var err error
			if value, err = o.parameter(f, column, c.style); err != nil {
				return st, fmt.Errorf("the field %q: %w", f.name, err)
			}
			if i >= c.keys && !column.Numbered {
				updated = append(updated, column.Name)
			}
		}
		names, st.types, st.parameters = append(names, column.Name), append(st.types, column.TypeID), append(st.parameters, value)
	}
	switch {
	case c.op == deleteRow:
		st.sql = fmt.Sprintf("DELETE FROM %s WHERE (%s) = (%s)", t.name, database.QuoteAll(names), numbered(len(names)))
	case names == nil:
		return st, errors.New("it has no field to write")
	default:
		st.sql = fmt.Sprintf("INSERT INTO %s AS target (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", t.name, database.QuoteAll(names), numbered(len(names)))
		if o.upserts {
			st.sql += onConflict(names[:c.keys], updated)
		}
	}
	return st, nil
}

// parameter is nil for NULL.
func (o *options) parameter(f field, column *column, written style) ([]byte, error) {
	if f.value == nil {
		return nil, nil
	}
	if text, isText := f.value.(string); isText && f.schema == nil && written == unknown && column.captured.Type != "string" && column.kind.Name != "bytea" {
		_, notNumber := strconv.ParseFloat(text, 64)
		_, notBase64 := base64.StdEncoding.DecodeString(text)
		if notBase64 != nil {
			written = plain
		} else if notNumber == nil && column.captured.Type == "bytes" {
			return nil, fmt.Errorf("%.40q could be a number or Base64; give the keys schemas, or set decimal.handling.mode=string", text)
		}
	}
	if f.schema == nil && written != plain {
		f.schema = &column.captured
	}
	text, err := o.modes.Text(f.value, f.schema, column.kind)
	return append([]byte{}, text...), err
}

func numbered(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = "$" + strconv.Itoa(i+1)
	}
	return strings.Join(list, ", ")
}

func onConflict(key, updated []string) string {
	clause := " ON CONFLICT (" + database.QuoteAll(key) + ") DO "
	if updated == nil {
		return clause + "NOTHING"
	}
	assignments := make([]string, len(updated))
	for i, name := range updated {
		assignments[i] = database.Quote(name) + " = " + database.Quote("excluded", name)
	}
	return clause + "UPDATE SET " + strings.Join(assignments, ", ")
}
