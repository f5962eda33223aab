package archive

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// avroSchema is Azure's to the byte. Its readers take any file above 508 bytes to hold events,
// so the container is written here too: a library's header would differ in length.
const avroSchema = `{"type":"record","name":"EventData","namespace":"Microsoft.ServiceBus.Messaging","fields":[` +
	`{"name":"SequenceNumber","type":"long"},{"name":"Offset","type":"string"},{"name":"EnqueuedTimeUtc","type":"string"},` +
	`{"name":"SystemProperties","type":{"type":"map","values":["long","double","string","bytes"]}},` +
	`{"name":"Properties","type":{"type":"map","values":["long","double","string","bytes","null"]}},` +
	`{"name":"Body","type":["null","bytes"]}]}`

// The branches of a property's union.
const (
	asLong = iota
	asDouble
	asString
	asBytes
	asNull
)

const (
	enqueuedLayout = "1/2/2006 3:04:05 PM"
	avroBlockBytes = 256 << 10
)

// messageProperties are the fields of AMQP's properties section, by the names that Azure's SDKs give them.
var messageProperties = [...]string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

type avroWriter struct {
	out  io.Writer
	mark Mark
	// framing waits to be written before the next block.
	framing []byte
	block   []byte
	count   int64
	wrote   bool

	deflater *flate.Writer
	deflated bytes.Buffer

	unpacker      event.Unpacker
	message, text []byte
	second        int64 // that enqueued spells
	enqueued      []byte
}

func newAvroWriter(out io.Writer, o Options) *avroWriter {
	w := &avroWriter{out: out, mark: o.Mark, unpacker: event.Unpacker{Azure: o.Azure}, second: math.MinInt64}
	codec := "null"
	if o.Encoding == cluster.AvroDeflate {
		codec = "deflate"
		w.deflater, _ = flate.NewWriter(nil, flate.BestSpeed) // It fails for an unknown level only.
	}
	w.framing = binary.AppendVarint([]byte("Obj\x01"), 2)
	for _, text := range []string{"avro.codec", codec, "avro.schema", avroSchema} {
		w.framing = appendSized(w.framing, text)
	}
	w.framing = append(append(w.framing, 0), w.mark...)
	return w
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

func appendBranch(dst []byte, branch byte) []byte { return append(dst, branch<<1) }

func (w *avroWriter) Add(r *record.Record) error {
	if at := time.UnixMilli(r.Timestamp); at.Unix() != w.second {
		w.second, w.enqueued = at.Unix(), at.UTC().AppendFormat(w.enqueued[:0], enqueuedLayout)
	}
	w.text = strconv.AppendInt(w.text[:0], int64(r.Offset), 10)
	w.block = appendSized(appendSized(binary.AppendVarint(w.block, int64(r.Offset)), w.text), w.enqueued)
	if len(r.Headers) == 0 {
		w.addBare(r)
	} else if err := w.addProperties(r); err != nil {
		return err
	}
	if r.Value == nil {
		w.block = appendBranch(w.block, 0)
	} else {
		w.block = appendSized(appendBranch(w.block, 1), r.Value)
	}
	if w.count++; len(w.block) < avroBlockBytes {
		return nil
	}
	return w.flush()
}

// addBare is what addProperties comes to for a record without headers, at a fraction of the cost.
func (w *avroWriter) addBare(r *record.Record) {
	entries := int64(2)
	if r.Key == nil {
		entries = 1
	}
	b := binary.AppendVarint(w.block, entries)
	b = binary.AppendVarint(appendBranch(appendSized(b, event.EnqueuedTime), asLong), r.Timestamp)
	switch {
	case r.Key == nil:
	case !w.unpacker.Azure && utf8.Valid(r.Key):
		b = appendSized(appendBranch(appendSized(b, event.PartitionKey), asString), r.Key)
	default:
		b = appendSized(appendBranch(appendSized(b, event.KafkaKey), asBytes), r.Key)
	}
	w.block = append(b, 0, 0)
}

// addProperties writes the two maps from the message that an AMQP reader would get.
func (w *avroWriter) addProperties(r *record.Record) error {
	w.message = w.unpacker.Append(w.message[:0], r, nil)
	m, err := event.Parse(w.message)
	if err != nil {
		return err
	}
	for key, value := range m.Annotations.Entries() {
		named := key.IsText() && utf8.Valid(key.Bytes())
		if named && !key.Is(event.SequenceNumber) && !key.Is(event.Offset) && value.Kind() != amqptype.Null {
			w.addEntry(key.Bytes(), value)
		}
	}
	var fields [len(messageProperties)]amqptype.Value
	m.Properties.Fields(fields[:])
	for i, value := range fields {
		if value.Kind() != amqptype.Null {
			w.addEntry([]byte(messageProperties[i]), value)
		}
	}
	w.block = append(w.block, 0)
	for key, value := range m.Application.Entries() {
		w.addEntry(key.Bytes(), value)
	}
	w.block = append(w.block, 0)
	return nil
}

// addEntry writes a map's block of one entry, which spares counting them first.
func (w *avroWriter) addEntry(key []byte, value amqptype.Value) {
	b := appendSized(binary.AppendVarint(w.block, 1), key)
	n, whole := value.Int()
	switch kind := value.Kind(); {
	case whole:
		b = binary.AppendVarint(appendBranch(b, asLong), n)
	case kind == amqptype.Float:
		x, _ := value.Float()
		b = binary.LittleEndian.AppendUint64(appendBranch(b, asDouble), math.Float64bits(x))
	case kind == amqptype.Null:
		b = appendBranch(b, asNull)
	default:
		branch := byte(asBytes)
		if w.text = event.AppendText(w.text[:0], value); kind != amqptype.Binary && utf8.Valid(w.text) {
			branch = asString
		}
		b = appendSized(appendBranch(b, branch), w.text)
	}
	w.block = b
}

func (w *avroWriter) flush() error {
	data := w.block
	if w.deflater != nil {
		w.deflated.Reset()
		w.deflater.Reset(&w.deflated)
		_, _ = w.deflater.Write(data) // A Buffer never fails.
		_ = w.deflater.Close()
		data = w.deflated.Bytes()
	}
	if _, err := w.out.Write(binary.AppendVarint(binary.AppendVarint(w.framing, w.count), int64(len(data)))); err != nil {
		return err
	}
	_, err := w.out.Write(append(data, w.mark...))
	w.framing, w.block, w.count, w.wrote = w.framing[:0], w.block[:0], 0, true
	return err
}

// Finish gives a file without events one empty block, as Azure does.
func (w *avroWriter) Finish() error {
	if w.count == 0 && w.wrote {
		return nil
	}
	return w.flush()
}
