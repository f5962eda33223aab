package changes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/postgres/datum"
)

// A row has a cell for each of its table's columns.
type row []cell

type cell struct {
	kind cellKind
	text string
}

type cellKind uint8

const (
	absent    cellKind = iota // from an old row, which has only the replica identity
	null                      // NULL
	unchanged                 // a large value that an update left out of the log
	present
)

func cellOf(value []byte) cell {
	if value == nil {
		return cell{kind: null}
	}
	return cell{present, string(value)}
}

// origin says where in the database an event comes from.
type origin struct {
	time     time.Time
	snapshot string
	xid      uint32
	// lsn is the change's, and previous is the position before its transaction.
	lsn, previous pglogrepl.LSN
	// relay is set if the transaction was replicated into the database.
	relay *pglogrepl.OriginMessage
}

type event struct {
	table         *table
	op            string
	before, after row
	origin        *origin
	headers       []plugin.Header
}

// emit writes an event, and the tombstone that follows a delete.
func (s *source) emit(ctx context.Context, e event) error {
	t, keyed := e.table, e.after
	if keyed == nil {
		keyed = e.before
	}
	key, keyErr := t.keyOf(keyed)
	value, valueErr := s.envelope(e)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return s.reject(ctx, e, err)
	}
	r := plugin.Record{Topic: t.topic, Value: plugin.Data{Value: value, Schema: t.valueSchema}, Headers: e.headers}
	if key != nil {
		r.Key = plugin.Data{Value: key, Schema: t.keySchema}
	}
	err := s.out.Emit(ctx, r)
	if err == nil && e.op == "d" && key != nil && s.tombstones {
		r.Value = plugin.Data{}
		err = s.out.Emit(ctx, r)
	}
	return e.blame(err)
}

func (e event) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("a row of %s.%s at %s: %w", e.table.schema, e.table.name, e.origin.lsn, err)
}

// reject hands over the change with its values in the database's own text.
func (s *source) reject(ctx context.Context, e event, reason error) error {
	change := map[string]any{"op": e.op, "schema": e.table.schema, "table": e.table.name, "lsn": e.origin.lsn}
	for side, cells := range map[string]row{"before": e.before, "after": e.after} {
		values := map[string]*string{}
		for i, c := range cells {
			if column := e.table.columns[i]; column.captured && c.kind == null {
				values[column.name] = nil
			} else if column.captured && c.kind == present {
				values[column.name] = &c.text
			}
		}
		change[side] = values
	}
	text, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return s.out.Reject(ctx, plugin.Record{Topic: e.table.topic, Value: plugin.Data{Bytes: text}}, e.blame(reason))
}

// keyOf is nil for a table without a key, and for no row.
func (t *table) keyOf(cells row) (key json.RawMessage, err error) {
	if cells == nil || len(t.key) == 0 {
		return nil, nil
	}
	separator := byte('{')
	for _, i := range t.key {
		if cells[i].kind == absent || cells[i].kind == unchanged {
			return nil, fmt.Errorf("the log lacks the key's column %q; give the table REPLICA IDENTITY FULL", t.columns[i].name)
		}
		if key, err = t.appendField(append(key, separator), i, cells[i]); err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(key, '}'), nil
}

func (t *table) appendRow(dst []byte, cells row) (_ []byte, err error) {
	if cells == nil {
		return append(dst, "null"...), nil
	}
	dst = append(dst, '{')
	for i, start := 0, len(dst); i < len(cells) && err == nil; i++ {
		if !t.columns[i].captured {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst, err = t.appendField(dst, i, cells[i])
	}
	return append(dst, '}'), err
}

func (t *table) appendField(dst []byte, i int, value cell) (_ []byte, err error) {
	c := &t.columns[i]
	dst = append(dst, c.label...)
	switch value.kind {
	case absent:
		return c.Schema.AppendZero(dst), nil
	case unchanged:
		return c.Schema.AppendUnavailable(dst), nil
	case null:
		if !c.Schema.Optional { // NOT NULL is newer than this row.
			c.Schema.Optional = true
			t.writeSchemas()
		}
		return append(dst, "null"...), nil
	}
	if dst, err = c.Append(dst, value.text); err != nil {
		return dst, fmt.Errorf("column %q: %w", c.name, err)
	}
	return dst, nil
}

func (s *source) envelope(e event) (json.RawMessage, error) {
	dst, beforeErr := e.table.appendRow(append(make([]byte, 0, 1024), `{"before":`...), e.before)
	dst, afterErr := e.table.appendRow(append(dst, `,"after":`...), e.after)
	text := func(label, value string) { dst = datum.AppendString(append(dst, label...), value) }
	number := func(label string, value int64) { dst = strconv.AppendInt(append(dst, label...), value, 10) }
	numberOrNull := func(label string, value int64) {
		if value == 0 {
			dst = append(append(dst, label...), "null"...)
		} else {
			number(label, value)
		}
	}

	o := e.origin
	text(`,"source":{"version":"caudal","connector":"postgresql","name":`, s.prefix)
	number(`,"ts_ms":`, o.time.UnixMilli())
	text(`,"snapshot":`, o.snapshot)
	text(`,"db":`, s.server.Database)
	if o.previous == 0 {
		number(`,"sequence":"[null,\"`, int64(o.lsn))
	} else {
		number(`,"sequence":"[\"`, int64(o.previous))
		number(`\",\"`, int64(o.lsn))
	}
	number(`\"]","ts_us":`, o.time.UnixMicro())
	number(`,"ts_ns":`, o.time.UnixMicro()*1000)
	text(`,"schema":`, e.table.schema)
	text(`,"table":`, e.table.name)
	numberOrNull(`,"txId":`, int64(o.xid))
	number(`,"lsn":`, int64(o.lsn))
	if o.relay == nil {
		dst = append(dst, `,"xmin":null,"origin":null,"origin_lsn":null`...)
	} else {
		text(`,"xmin":null,"origin":`, o.relay.Name)
		numberOrNull(`,"origin_lsn":`, int64(o.relay.CommitLSN))
	}

	now := time.Now()
	text(`},"transaction":null,"op":`, e.op)
	number(`,"ts_ms":`, now.UnixMilli())
	number(`,"ts_us":`, now.UnixMicro())
	number(`,"ts_ns":`, now.UnixNano())
	return append(dst, '}'), errors.Join(beforeErr, afterErr)
}
