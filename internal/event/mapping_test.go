package event

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"

	"caudal/internal/event/amqptype"
	"caudal/internal/record"
)

// Messages are written and read by another implementation of AMQP.

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func encode(t failer, m *amqp.Message) []byte {
	t.Helper()
	data, err := m.MarshalBinary()
	if err != nil {
		t.Fatalf("encode: %v", err)
	}
	return data
}

func decode(t failer, data []byte) *amqp.Message {
	t.Helper()
	m := new(amqp.Message)
	if err := m.UnmarshalBinary(data); err != nil {
		t.Fatalf("decode % x: %v", data, err)
	}
	return m
}

func pack(t failer, azure bool, data []byte) record.Record {
	t.Helper()
	m, err := Parse(data)
	if err != nil {
		t.Fatalf("parse: %v", err)
	}
	r, err := (&Packer{Azure: azure}).Pack(&m, nil)
	if err != nil {
		t.Fatalf("pack: %v", err)
	}
	return r
}

// unpack leaves out the three annotations that every event has.
func unpack(t failer, azure bool, r record.Record) *amqp.Message {
	t.Helper()
	r.Offset, r.Timestamp = 7, 1000
	m := decode(t, (&Unpacker{Azure: azure}).Append(nil, &r, nil))
	for name, want := range map[string]any{SequenceNumber: int64(7), Offset: "7", EnqueuedTime: time.UnixMilli(1000)} {
		if got := m.Annotations[name]; got != want {
			t.Fatalf("%s is %#v, want %#v", name, got, want)
		}
		delete(m.Annotations, name)
	}
	if len(m.Annotations) == 0 {
		m.Annotations = nil
	}
	return m
}

// Each type of property, with what a Kafka reader sees of it.
var texts = []struct {
	value any
	text  string
}{
	{"été", "été"}, {"", ""}, {amqp.Symbol("sym"), "sym"}, {[]byte("text"), "text"}, {[]byte{}, ""}, {[]byte{0xff}, "\xff"},
	{true, "true"}, {false, "false"}, {int8(-8), "-8"}, {int16(-16), "-16"}, {int32(-32), "-32"}, {int64(math.MinInt64), "-9223372036854775808"},
	{uint8(8), "8"}, {uint16(16), "16"}, {uint32(0), "0"}, {uint64(math.MaxUint64), "18446744073709551615"},
	{float32(0.1), "0.1"}, {1234567.5, "1234567.5"}, {1e300, "1e+300"}, {math.Inf(-1), "-Inf"},
	{time.UnixMilli(1).UTC(), "1970-01-01T00:00:00.001Z"}, {amqp.UUID{1, 15: 2}, "01000000-0000-0000-0000-000000000002"},
	{[]any{true}, "\xd0\x00\x00\x00\x05\x00\x00\x00\x01\x41"},
}

func TestKafkaReadersSeeText(t *testing.T) {
	for _, c := range texts {
		r := pack(t, false, encode(t, &amqp.Message{ApplicationProperties: map[string]any{"p": c.value}, Data: [][]byte{{}}}))
		if h := r.Headers[0]; h.Key != "p" || h.Value == nil || string(h.Value) != c.text {
			t.Errorf("%#v became %q", c.value, h.Value)
		}
	}
	r := pack(t, false, encode(t, &amqp.Message{
		Properties: &amqp.MessageProperties{}, Annotations: amqp.Annotations{PartitionKey: "k", Offset: "9"},
		ApplicationProperties: map[string]any{"null": nil}, Data: [][]byte{[]byte("body")},
	}))
	if want := (record.Record{Key: []byte("k"), Value: []byte("body"), Headers: []record.Header{{Key: "null"}}}); !reflect.DeepEqual(r, want) {
		t.Errorf("an ordinary event became %q", r.Headers)
	}
}

func TestAMQPToAMQPLosesNothing(t *testing.T) {
	values := []any{nil}
	for _, c := range texts {
		values = append(values, c.value)
	}
	value, some := rapid.SampledFrom(values), rapid.Bool()
	names := rapid.SampledFrom([]string{"a", "b", "", ReservedHeader, PartitionKey})
	rapid.Check(t, func(t *rapid.T) {
		m := &amqp.Message{Annotations: amqp.Annotations{}, ApplicationProperties: rapid.MapOf(names, value).Draw(t, "properties")}
		switch rapid.IntRange(0, 2).Draw(t, "body") {
		case 0:
			m.Data = rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 0, 3).Draw(t, "data")
		case 1:
			m.Value = value.Draw(t, "value")
		case 2:
			m.Sequence = rapid.SliceOfN(rapid.SliceOf(value), 1, 2).Draw(t, "sequence")
		}
		if some.Draw(t, "sections") {
			m.Header, m.Footer = &amqp.MessageHeader{Durable: true, TTL: time.Second}, amqp.Annotations{"f": value.Draw(t, "footer")}
			m.Properties = &amqp.MessageProperties{MessageID: uint64(3), ContentType: new("text/plain")}
			m.Annotations["x-own"] = value.Draw(t, "annotation")
		}
		maps.Copy(m.Annotations, rapid.SampledFrom([]amqp.Annotations{nil, {PartitionKey: "k"}, {PartitionKey: ""}, {KafkaKey: []byte{0xff}}}).Draw(t, "key"))
		if len(m.Annotations) == 0 {
			m.Annotations = nil
		}
		if len(m.ApplicationProperties) == 0 {
			m.ApplicationProperties = nil
		}
		azure, sent := some.Draw(t, "azure"), encode(t, m)
		if got, want := unpack(t, azure, pack(t, azure, sent)), decode(t, sent); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %#v\nwant %#v", got, want)
		}
	})
}

// That library cannot write these.
func TestRareTypesKeepTheirBytes(t *testing.T) {
	for value, text := range map[string]string{
		"\x73\x00\x00\x00\xe9": "é", "\x74\x01\x02\x03\x04": "\x74\x01\x02\x03\x04", "\x00\xa3\x03uri\xa1\x02a:": "a:", "\x00\x53\x01\x40": "\x40",
	} {
		e, entries := amqptype.Encoder(nil).Descriptor(SectionApplication).Map()
		sent := e.String("p").Value(amqptype.Value(value)).End(entries, 2).Descriptor(SectionValue).Null()
		r := pack(t, false, sent)
		if got := new(Unpacker).Append(nil, &r, nil); string(r.Headers[0].Value) != text || r.Value != nil || !bytes.HasSuffix(got, sent) {
			t.Errorf("% x became %q and then % x", value, r.Headers, got)
		}
	}
}

func TestKafkaRecordsReachAMQP(t *testing.T) {
	forged := amqptype.Encoder{extrasVersion, tagAnnotations}
	forged, entries := forged.Map()
	forged = forged.Symbol(Offset).String("9").Symbol(PartitionKey).String("other").End(entries, 4)
	typed := pack(t, false, encode(t, &amqp.Message{ApplicationProperties: map[string]any{"n": int32(1)}, Data: [][]byte{{}}})).Headers[1]
	valueBody := pack(t, false, encode(t, &amqp.Message{Value: "text"})).Headers[0]
	h := func(key, value string) record.Header { return record.Header{Key: key, Value: []byte(value)} }
	type properties = map[string]any
	for name, c := range map[string]struct {
		azure bool
		record.Record
		annotations amqp.Annotations
		properties  properties
	}{
		"null":         {},
		"text key":     {Record: record.Record{Key: []byte("k")}, annotations: amqp.Annotations{PartitionKey: "k"}},
		"binary key":   {Record: record.Record{Key: []byte{0xff}}, annotations: amqp.Annotations{KafkaKey: []byte{0xff}}},
		"headers":      {Record: record.Record{Headers: []record.Header{h("a", "1"), h("\xff", "\xff"), {Key: "null"}, h("a", "2")}}, properties: properties{"a": "2", "\uFFFD": []byte{0xff}, "null": nil}},
		"malformed":    {Record: record.Record{Headers: []record.Header{h(ReservedHeader, "\x01\x03\x40")}}, properties: properties{ReservedHeader: "\x01\x03\x40"}},
		"forged":       {Record: record.Record{Headers: []record.Header{h(ReservedHeader, string(forged))}}},
		"changed":      {Record: record.Record{Headers: []record.Header{h("n", "2"), typed, h("added", "")}}, properties: properties{"n": "2", "added": ""}},
		"another body": {Record: record.Record{Value: []byte{0xff}, Headers: []record.Header{valueBody}}, properties: properties{ReservedHeader: string(valueBody.Value)}},
		"azure": {
			azure: true, Record: record.Record{Key: []byte("k"), Headers: []record.Header{h("plain", "hi"), h("encoded", "\xa1\x02hi")}},
			annotations: amqp.Annotations{KafkaKey: []byte("k")}, properties: properties{"plain": []byte("hi"), "encoded": "hi"},
		},
		"words that spell AMQP values": {
			azure: true, Record: record.Record{Headers: []record.Header{h("bool", "A"), h("ubyte", "P1"), h("char", "start"), h("decimal", "trace")}},
			properties: properties{"bool": []byte("A"), "ubyte": []byte("P1"), "char": []byte("start"), "decimal": []byte("trace")},
		},
	} {
		want := &amqp.Message{Annotations: c.annotations, ApplicationProperties: c.properties, Data: [][]byte{append([]byte{}, c.Value...)}}
		if got := unpack(t, c.azure, c.Record); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %#v\nwant %#v", name, got, want)
		}
	}
}

func TestAzuresOwnMapping(t *testing.T) {
	r := pack(t, true, encode(t, &amqp.Message{Annotations: amqp.Annotations{PartitionKey: "k"}, ApplicationProperties: map[string]any{"p": "hi"}, Data: [][]byte{{1}}}))
	want := record.Record{Value: []byte{1}, Headers: []record.Header{{Key: "p", Value: []byte("\xa1\x02hi")}, {Key: PartitionKey, Value: []byte("\xa1\x01k")}}}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %q %q", r.Key, r.Headers)
	}
	r = pack(t, true, encode(t, &amqp.Message{ApplicationProperties: map[string]any{"n": true}, Data: [][]byte{{1}}}))
	want.Headers = []record.Header{{Key: "n", Value: []byte("A")}, {Key: ReservedHeader, Value: []byte("\x01\x04\xd1\x00\x00\x00\x08\x00\x00\x00\x02\xa1\x01n\x40")}}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %q %q", r.Key, r.Headers)
	}
}

// Stored events hold these bytes, which docs/format-events.md explains.
func TestReservedHeaderFormat(t *testing.T) {
	sent, _ := hex.DecodeString("005370c0020141" + "005372c10502a3016140" + "005373c00401a10169" + "005374c10602a1016e5407" + "005377a10162" + "005378c10502a3016641")
	const want = "01" + "01c0020141" + "02d10000000800000002a3016140" + "03c00401a10169" + "04d10000000900000002a1016e5407" + "055001" + "06c10502a3016641"
	r := pack(t, false, sent)
	if got := hex.EncodeToString(r.Headers[1].Value); got != want || string(r.Value) != "b" {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	data, value := amqptype.Encoder(nil).Descriptor(SectionData).Binary(nil), amqptype.Encoder(nil).Descriptor(SectionValue).Null()
	for name, message := range map[string][]byte{
		"no section":     {0x40},
		"cut short":      data[:len(data)-1],
		"two values":     slices.Concat(value, value),
		"mixed body":     slices.Concat(data, value),
		"text as data":   amqptype.Encoder(nil).Descriptor(SectionData).String("a"),
		"a numeric key":  encode(t, &amqp.Message{Annotations: amqp.Annotations{PartitionKey: 1}}),
		"a long key":     encode(t, &amqp.Message{Annotations: amqp.Annotations{PartitionKey: fmt.Sprintf("%*s", MaxKey+1, "")}}),
		"a numeric name": []byte("\x00\x53\x74\xc1\x03\x02\x43\x43"),
	} {
		m, err := Parse(message)
		if err == nil {
			_, err = new(Packer).Pack(&m, nil)
		}
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Whatever a sender or a Kafka producer writes, readers get a valid message.
func FuzzMapping(f *testing.F) {
	for _, c := range texts {
		sent := encode(f, &amqp.Message{ApplicationProperties: map[string]any{"p": c.value}, Value: c.value, Annotations: amqp.Annotations{PartitionKey: "k"}})
		r := pack(f, false, sent)
		f.Add(sent, r.Headers[len(r.Headers)-1].Value, false)
	}
	f.Fuzz(func(t *testing.T, data, header []byte, azure bool) {
		records := []record.Record{{Value: data, Headers: []record.Header{{Key: "p", Value: data}, {Key: ReservedHeader, Value: header}}}}
		if m, err := Parse(data); err == nil {
			if r, err := (&Packer{Azure: azure}).Pack(&m, nil); err == nil {
				records = append(records, r)
			}
		}
		for _, r := range records {
			if _, err := Parse((&Unpacker{Azure: azure}).Append(nil, &r, nil)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
