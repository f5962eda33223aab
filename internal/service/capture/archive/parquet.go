package archive

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"caudal/internal/record"
)

const (
	// rowGroupBytes bounds, before compression, what a writer holds.
	rowGroupBytes = 16 << 20
	pageBytes     = 256 << 10
	// Each column fills a page of its own, so many columns get smaller ones.
	allPagesBytes = 4 << 20
	// keptValues is the most room that a column keeps from one event to the next.
	keptValues = 2048

	markKey = "caudal.window"
)

// The leaf columns, in order. The payload's follow.
const (
	offsetColumn = iota
	partitionColumn
	timestampColumn
	keyColumn
	headerKeyColumn
	headerValueColumn
	bodyColumn
	payloadColumn
)

// ordered is a group that keeps its fields in the order of their adding.
type ordered struct {
	parquet.Group
	places map[string]int
}

func newOrdered() *ordered { return &ordered{parquet.Group{}, map[string]int{}} }

func (o *ordered) add(name string, node parquet.Node) *ordered {
	o.Group[name], o.places[name] = node, len(o.places)
	return o
}

func (o *ordered) Fields() []parquet.Field {
	fields := o.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return o.places[a.Name()] - o.places[b.Name()] })
	return fields
}

func optionalBytes() parquet.Node { return parquet.Optional(parquet.Leaf(parquet.ByteArrayType)) }

func eventColumns() *ordered {
	return newOrdered().
		add("offset", parquet.Int(64)).
		add("partition", parquet.Int(32)).
		add("timestamp", parquet.Timestamp(parquet.Millisecond)).
		add("key", optionalBytes()).
		add("headers", parquet.List(parquet.Group{"key": parquet.String(), "value": optionalBytes()})).
		add("body", optionalBytes())
}

// quickSnappy spares the search for longer matches, which takes the library's own encoder most of a file's time.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// row holds one event's values, by leaf column.
type row [][]parquet.Value

func (r row) put(column int, v parquet.Value, repetition, definition int) {
	r[column] = append(r[column], v.Level(repetition, definition, column))
}

// putBytes is for an optional column below that many levels.
func (r row) putBytes(column int, data []byte, repetition, definition int) {
	if data == nil {
		r.put(column, parquet.Value{}, repetition, definition)
	} else {
		r.put(column, parquet.ByteArrayValue(data), repetition, definition+1)
	}
}

type parquetWriter struct {
	file      *parquet.GenericWriter[any]
	columns   []*parquet.ColumnWriter
	row       row
	held      int
	partition int32
	payload   *Payload
	typed     *column
	room      int // see level
}

func newParquetWriter(out io.Writer, o Options) *parquetWriter {
	w := &parquetWriter{partition: o.Partition, payload: o.Payload}
	root := eventColumns()
	if o.Payload != nil {
		w.typed = planPayload(o.Payload.Shape)
		root.add("payload", w.typed.node)
	}
	schema := parquet.NewSchema("event", root)
	options := []parquet.WriterOption{
		schema, parquet.KeyValueMetadata(markKey, string(o.Mark)), parquet.Compression(quickSnappy{&parquet.Snappy}),
		// Every reader knows these two, which is not so of the library's defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
		parquet.PageBufferSize(min(pageBytes, allPagesBytes/len(schema.Columns()))), parquet.DataPageStatistics(false),
	}
	for _, path := range schema.Columns() {
		// The bounds of text and bytes are whole values, which would be held until the file ends.
		if leaf, _ := schema.Lookup(path...); leaf.Node.Type().Kind() == parquet.ByteArray {
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	w.file = parquet.NewGenericWriter[any](out, options...)
	w.columns = w.file.ColumnWriters()
	w.row = make(row, len(w.columns))
	return w
}

func (w *parquetWriter) Add(r *record.Record) error {
	w.row.put(offsetColumn, parquet.Int64Value(int64(r.Offset)), 0, 0)
	w.row.put(partitionColumn, parquet.Int32Value(w.partition), 0, 0)
	w.row.put(timestampColumn, parquet.Int64Value(r.Timestamp), 0, 0)
	w.row.putBytes(keyColumn, r.Key, 0, 0)
	w.row.putBytes(bodyColumn, r.Value, 0, 0)
	if len(r.Headers) == 0 {
		w.row.put(headerKeyColumn, parquet.Value{}, 0, 0)
		w.row.put(headerValueColumn, parquet.Value{}, 0, 0)
	}
	for i, h := range r.Headers {
		w.row.put(headerKeyColumn, textValue(strings.ToValidUTF8(h.Key, "\uFFFD")), min(i, 1), 1)
		w.row.putBytes(headerValueColumn, h.Value, min(i, 1), 1)
		w.held += len(h.Key) + len(h.Value)
	}
	if w.held += len(r.Key) + len(r.Value); w.typed != nil {
		if err := w.addPayload(r); err != nil {
			return err
		}
		w.held += len(r.Value)
	}
	for i, values := range w.row {
		if _, err := w.columns[i].WriteRowValues(values); err != nil {
			return err
		}
		if w.row[i], w.held = values[:0], w.held+4*len(values); cap(values) > keptValues {
			w.row[i] = nil
		}
	}
	if w.held < rowGroupBytes {
		return nil
	}
	w.held = 0
	return w.file.Flush()
}

func (w *parquetWriter) Finish() error { return w.file.Close() }

// textValue shares the text's bytes, which a column only copies.
func textValue(text string) parquet.Value {
	return parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(text), len(text)))
}

func readParquet(file *io.SectionReader, yield func(Event) bool) error {
	f, err := parquet.OpenFile(file, file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBytes))
	if err != nil {
		return err
	}
	own := parquet.NewSchema("event", eventColumns())
	sameColumn := func(a, b []string) bool {
		ours, _ := own.Lookup(a...)
		theirs, _ := f.Schema().Lookup(b...)
		return slices.Equal(a, b) && ours.Node.Type().Kind() == theirs.Node.Type().Kind()
	}
	if columns := f.Schema().Columns(); !slices.EqualFunc(own.Columns(), columns[:min(len(columns), payloadColumn)], sameColumn) {
		return errors.New("its columns are not those of captured events")
	}
	var read int64
	for _, group := range f.RowGroups() {
		rows := parquet.NewRowGroupRowReader(withoutPayload{group, own})
		more, err := yieldRows(rows, func(e Event) bool {
			read++
			e.Done = int64(float64(file.Size()) * float64(read) / float64(f.NumRows()))
			return yield(e)
		})
		if err = cmp.Or(err, rows.Close()); err != nil || !more {
			return err
		}
	}
	if read != f.NumRows() {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// withoutPayload spares reading the typed columns, which repeat the body.
type withoutPayload struct {
	parquet.RowGroup
	schema *parquet.Schema
}

func (g withoutPayload) Schema() *parquet.Schema { return g.schema }
func (g withoutPayload) ColumnChunks() []parquet.ColumnChunk {
	return g.RowGroup.ColumnChunks()[:payloadColumn]
}

func yieldRows(rows parquet.Rows, yield func(Event) bool) (more bool, _ error) {
	for some := make([]parquet.Row, 1); ; {
		n, err := rows.ReadRows(some)
		if n > 0 && !yield(eventOf(some[0])) {
			return false, nil
		}
		if errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
}

func eventOf(values parquet.Row) (e Event) {
	bytesOf := func(v parquet.Value) []byte {
		if v.IsNull() {
			return nil
		}
		return append([]byte{}, v.ByteArray()...)
	}
	filled := 0
	for _, v := range values {
		switch column := v.Column(); {
		case column == offsetColumn:
			e.Offset = record.Offset(v.Int64())
		case column == partitionColumn:
			e.Partition = v.Int32()
		case column == timestampColumn:
			e.Timestamp = v.Int64()
		case column == keyColumn:
			e.Key = bytesOf(v)
		case column == headerKeyColumn && !v.IsNull():
			e.Headers = append(e.Headers, record.Header{Key: string(v.ByteArray())})
		case column == headerValueColumn && filled < len(e.Headers):
			e.Headers[filled].Value = bytesOf(v)
			filled++
		case column == bodyColumn:
			e.Value = bytesOf(v)
		}
	}
	return e
}
