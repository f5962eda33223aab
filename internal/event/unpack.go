package event

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// Unpacker turns records into messages. Its buffers are reused, so it serves one goroutine.
type Unpacker struct {
	// Azure gives the mapping of the topic setting interop=azure.
	Azure bool

	properties []property
	byName     map[string]int // index in properties
	text       []byte
}

type property struct {
	record.Header
	// typed is what the reserved header says of it.
	typed amqptype.Value
}

// Append appends the encoded message for a record. deliveryAnnotations is a map, or nil.
func (u *Unpacker) Append(dst []byte, r *record.Record, deliveryAnnotations amqptype.Value) []byte {
	headers, x := splitExtras(r)
	partitionKey, kafkaKey := []byte(nil), r.Key
	if !u.Azure && utf8.Valid(r.Key) {
		partitionKey, kafkaKey = r.Key, nil
	} else if u.Azure {
		headers, partitionKey = splitAzureKey(headers, x[tagTypes])
	}

	e := appendSection(dst, SectionHeader, x[tagHeader])
	e = appendSection(e, SectionDeliveryAnnotations, deliveryAnnotations)
	e = appendAnnotations(e, r, partitionKey, kafkaKey, x[tagAnnotations])
	e = appendSection(e, SectionProperties, x[tagProperties])
	if len(headers) > 0 {
		e = u.appendProperties(e, headers, x[tagTypes])
	}
	e = appendBody(e, x[tagBody], r.Value)
	return appendSection(e, SectionFooter, x[tagFooter])
}

// splitExtras takes the reserved header out of the others. A Kafka client that
// passes a record on may have added headers after it.
func splitExtras(r *record.Record) (headers []record.Header, x extras) {
	at := lastHeader(r.Headers, ReservedHeader)
	if at < 0 || !x.parse(r.Headers[at].Value, r.Value) {
		return r.Headers, extras{}
	}
	return without(r.Headers, at), x
}

// splitAzureKey takes the partition key out of the headers.
func splitAzureKey(headers []record.Header, types amqptype.Value) ([]record.Header, []byte) {
	at := lastHeader(headers, PartitionKey)
	if at < 0 || types.Get(PartitionKey) != nil && lastHeader(headers[:at], PartitionKey) < 0 {
		return headers, nil
	}
	if key := wholeValue(headers[at].Value); key.Kind() == amqptype.String {
		return without(headers, at), key.Bytes()
	}
	return headers, nil
}

func lastHeader(headers []record.Header, name string) int {
	at := len(headers) - 1
	for at >= 0 && headers[at].Key != name {
		at--
	}
	return at
}

// without leaves headers as they are, and copies them only if at is not the last.
func without(headers []record.Header, at int) []record.Header {
	return append(headers[:at:at], headers[at+1:]...)
}

// wholeValue is nil unless data is exactly one AMQP value.
func wholeValue(data []byte) amqptype.Value {
	if v, rest, err := amqptype.Split(data); err == nil && len(rest) == 0 {
		return v
	}
	return nil
}

func appendSection(e amqptype.Encoder, code byte, value amqptype.Value) amqptype.Encoder {
	if value == nil {
		return e
	}
	return e.Descriptor(code).Value(value)
}

func appendAnnotations(e amqptype.Encoder, r *record.Record, partitionKey, kafkaKey []byte, kept amqptype.Value) amqptype.Encoder {
	var digits [20]byte
	e, annotations := e.Descriptor(SectionAnnotations).Map()
	e = e.Symbol(SequenceNumber).Long(int64(r.Offset))
	e = e.Symbol(Offset).StringBytes(strconv.AppendInt(digits[:0], int64(r.Offset), 10))
	e = e.Symbol(EnqueuedTime).Timestamp(r.Timestamp)
	count := 6
	if partitionKey != nil {
		e, count = e.Symbol(PartitionKey).StringBytes(partitionKey), count+2
	}
	if kafkaKey != nil {
		e, count = e.Symbol(KafkaKey).Binary(kafkaKey), count+2
	}
	for key, value := range kept.Entries() {
		switch {
		case isServers(key):
		case key.Kind() == amqptype.String: // Some clients send these, and others cannot read them.
			e, count = e.Symbol(key.Text()).Value(value), count+2
		case key.Kind() == amqptype.Symbol || key.Kind() == amqptype.Unsigned:
			e, count = e.Value(key).Value(value), count+2
		}
	}
	return e.End(annotations, count)
}

func (u *Unpacker) appendProperties(e amqptype.Encoder, headers []record.Header, types amqptype.Value) amqptype.Encoder {
	// Clearing a map takes as long as it once was large.
	if u.byName == nil || len(u.byName) > 64 {
		u.byName, u.properties = map[string]int{}, nil
	}
	clear(u.byName)
	u.properties = u.properties[:0]
	for _, h := range headers {
		h.Key = strings.ToValidUTF8(h.Key, "\uFFFD")
		if at, repeated := u.byName[h.Key]; repeated {
			u.properties[at].Value = h.Value
			continue
		}
		u.byName[h.Key] = len(u.properties)
		u.properties = append(u.properties, property{Header: h})
	}
	for name, typed := range types.Entries() {
		if at, ok := u.byName[string(name.Bytes())]; ok {
			u.properties[at].typed = typed
		}
	}

	e, properties := e.Descriptor(SectionApplication).Map()
	for _, p := range u.properties {
		e = u.appendValue(e.String(p.Key), p)
	}
	return e.End(properties, 2*len(u.properties))
}

func (u *Unpacker) appendValue(e amqptype.Encoder, p property) amqptype.Encoder {
	if u.Azure {
		// Only a string can do without a mark: the words "start" and "P1" are AMQP values too.
		if v := wholeValue(p.Value); v != nil && (p.typed != nil || v.Kind() == amqptype.String) {
			return e.Value(v)
		}
	}
	switch {
	case p.Value == nil:
		return e.Null()
	case u.Azure || p.typed.Kind() == amqptype.Binary:
		return e.Binary(p.Value)
	case p.typed.Kind() != amqptype.Null:
		// A Kafka client may have changed the header and passed the old type along.
		if u.text = AppendText(u.text[:0], p.typed); bytes.Equal(u.text, p.Value) {
			return e.Value(p.typed)
		}
	}
	return appendPlain(e, p.Value)
}
