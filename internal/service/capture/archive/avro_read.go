package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro/ocf"

	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// readBytes is what one request to a store fetches.
const readBytes = 1 << 20

// maxBlockBytes has room for the largest event that a topic can be made to take.
const maxBlockBytes = 256 << 20

type eventData struct {
	SequenceNumber   int64          `avro:"SequenceNumber"`
	Offset           any            `avro:"Offset"`
	EnqueuedTimeUtc  string         `avro:"EnqueuedTimeUtc"`
	SystemProperties map[string]any `avro:"SystemProperties"`
	Properties       map[string]any `avro:"Properties"`
	Body             any            `avro:"Body"`
}

func readAvro(file *io.SectionReader, azure bool, yield func(Event) bool) error {
	reader, err := ocf.NewReader(bufio.NewReaderSize(file, int(min(file.Size(), readBytes))),
		ocf.WithMaxBlockBytes(maxBlockBytes), ocf.WithMaxDecompressedBlockBytes(maxBlockBytes))
	if err != nil {
		return fmt.Errorf("it is not a whole Avro file: %w", err)
	}
	defer func() { _ = reader.Close() }()
	if !strings.Contains(string(reader.Metadata()["avro.schema"]), `"EnqueuedTimeUtc"`) {
		return errors.New("its schema is not that of captured events")
	}
	for {
		var data eventData
		if err := reader.Decode(&data); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r, err := data.record(azure)
		if err != nil {
			return fmt.Errorf("sequence number %d: %w", data.SequenceNumber, err)
		}
		done, _ := file.Seek(0, io.SeekCurrent) // It cannot fail.
		if !yield(Event{r, NoPartition, done}) {
			return nil
		}
	}
}

// record gives what the server would store if the event were sent over AMQP.
func (d *eventData) record(azure bool) (record.Record, error) {
	timestamp, err := d.timestamp()
	if err != nil {
		return record.Record{}, err
	}
	m := event.Message{
		BodyKind: event.SectionData, Body: amqptype.Encoder{}.Descriptor(event.SectionData).Null(),
		Properties: takeMessageProperties(d.SystemProperties), Application: encodeMap(d.Properties, amqptype.Encoder.String),
	}
	// A key is taken apart, since Kafka's may be longer than a partition key.
	key, isKafkas := d.SystemProperties[event.KafkaKey].([]byte)
	if text, ok := d.SystemProperties[event.PartitionKey].(string); ok && !azure {
		key, isKafkas = []byte(text), true
		delete(d.SystemProperties, event.PartitionKey)
	}
	delete(d.SystemProperties, event.KafkaKey)
	m.Annotations = encodeMap(d.SystemProperties, amqptype.Encoder.Symbol)
	r, err := (&event.Packer{Azure: azure}).Pack(&m, nil)
	if isKafkas {
		r.Key = append([]byte{}, key...)
	}
	r.Offset, r.Timestamp, r.Value = record.Offset(d.SequenceNumber), timestamp, nil
	if body, ok := d.Body.([]byte); ok {
		r.Value = notNil(body)
	}
	return r, err
}

func notNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// enqueuedLayouts are .NET's for the United States and for no culture, and ISO 8601.
var enqueuedLayouts = []string{enqueuedLayout, "1/2/2006 15:04:05", time.RFC3339}

func (d *eventData) timestamp() (int64, error) {
	if ms, ok := d.SystemProperties[event.EnqueuedTime].(int64); ok {
		return ms, nil
	}
	// Fields also splits at the narrow space that newer .NET puts before PM.
	text := strings.ToUpper(strings.Join(strings.Fields(d.EnqueuedTimeUtc), " "))
	for _, layout := range enqueuedLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UnixMilli(), nil
		}
	}
	return 0, fmt.Errorf("EnqueuedTimeUtc is %.40q, which is not like %q", d.EnqueuedTimeUtc, enqueuedLayout)
}

// takeMessageProperties moves to their section the entries whose values have the type of their field.
func takeMessageProperties(system map[string]any) amqptype.Value {
	e, list := amqptype.Encoder{}.List()
	for _, name := range messageProperties {
		value := system[name]
		text, isText := value.(string)
		number, isNumber := value.(int64)
		_, isBinary := value.([]byte)
		isID, isTime := name == "message-id" || name == "correlation-id", strings.HasSuffix(name, "-time")
		switch {
		case isText && strings.HasPrefix(name, "content-"):
			e = e.Symbol(text)
		case isText && name == "user-id":
			e = e.Binary([]byte(text))
		case isNumber && isTime:
			e = e.Timestamp(number)
		case isNumber && isID && number >= 0:
			e = e.Ulong(uint64(number))
		case isNumber && name == "group-sequence" && number >= 0 && number <= math.MaxUint32:
			e = e.Uint(uint32(number))
		case isText && !isTime && name != "group-sequence", isBinary && (isID || name == "user-id"):
			e = encodeValue(e, value)
		default:
			e = e.Null()
			continue
		}
		delete(system, name)
	}
	return amqptype.Value(e.End(list, len(messageProperties)))
}

func encodeMap(entries map[string]any, encodeKey func(amqptype.Encoder, string) amqptype.Encoder) amqptype.Value {
	e, compound := amqptype.Encoder{}.Map()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e = encodeValue(encodeKey(e, key), entries[key])
	}
	return amqptype.Value(e.End(compound, 2*len(entries)))
}

func encodeValue(e amqptype.Encoder, value any) amqptype.Encoder {
	switch value := value.(type) {
	case nil:
		return e.Null()
	case int64:
		return e.Long(value)
	case float64:
		return e.Double(value)
	case []byte:
		return e.Binary(value)
	}
	return e.String(fmt.Sprint(value))
}
