package archive

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"pgregory.net/rapid"

	"caudal/internal/cluster"
	"caudal/internal/event"
	"caudal/internal/event/amqptype"
	"caudal/internal/record"
	"caudal/internal/service/capture/store"
)

var encodings = []string{cluster.Avro, cluster.AvroDeflate, cluster.Parquet}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t rapid.TB, o Options, records ...record.Record) []byte {
	var file bytes.Buffer
	if o.Mark == "" {
		o.Mark = NewMark()
	}
	w := NewWriter(&file, o)
	for _, r := range records {
		must(t, w.Add(&r))
	}
	must(t, w.Finish())
	return file.Bytes()
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func decode(o Options, data []byte) (records []record.Record, _ error) {
	for e, err := range Read(Name{}.In("file", o.Encoding), section(data), o.Azure) {
		if err != nil {
			return records, err
		}
		records = append(records, e.Record)
	}
	return records, nil
}

func TestKafkaRecordsComeBack(t *testing.T) {
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 40), rapid.Just(bytes.Repeat([]byte("k"), 5000)))
	rapid.Check(t, func(t *rapid.T) {
		o := Options{Encoding: rapid.SampledFrom(encodings).Draw(t, "encoding"), Mark: NewMark()}
		var sent []record.Record
		for i := range rapid.IntRange(0, 8).Draw(t, "events") {
			r := record.Record{Offset: record.Offset(3 * i), Timestamp: rapid.Int64Min(-1).Draw(t, "time"), Key: data.Draw(t, "key"), Value: data.Draw(t, "value")}
			names := rapid.SliceOfN(rapid.StringN(0, 4, -1), 0, 3).Draw(t, "headers")
			if o.Encoding != cluster.Parquet { // Avro's map has no order, and each name once.
				slices.Sort(names)
				names = slices.Compact(names)
			}
			for _, name := range names {
				r.Headers = append(r.Headers, record.Header{Key: name, Value: data.Draw(t, "header")})
			}
			sent = append(sent, r)
		}
		file := encode(t, o, sent...)
		got, err := decode(o, file)
		if must(t, err); !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %#v\nsent %#v", got, sent)
		}
		for mark, want := range map[Mark]bool{o.Mark: true, NewMark(): false} {
			if on, err := mark.IsOn(section(file)); on != want || err != nil {
				t.Fatalf("the mark %s of %s: %t, %v", mark, o.Mark, on, err)
			}
		}
	})
}

func TestAvroHasAzuresFields(t *testing.T) {
	if size := len(encode(t, Options{Encoding: cluster.Avro})); size != 508 {
		t.Errorf("an empty file has %d bytes", size)
	}
	e, properties := amqptype.Encoder{}.Descriptor(event.SectionProperties).List()
	e = e.String("id-1").Nulls(5).Symbol("text/plain").End(properties, 7)
	e, application := e.Descriptor(event.SectionApplication).Map()
	e = e.String("b").Binary([]byte("raw")).String("d").Double(1.5).String("l").Long(-7).String("n").Null().String("t").String("true")
	m, err := event.Parse(e.End(application, 10).Descriptor(event.SectionData).Binary([]byte("body")))
	must(t, err)
	at := time.Date(2023, 2, 6, 18, 29, 45, 123e6, time.UTC).UnixMilli()
	for _, azure := range []bool{false, true} {
		r, err := (&event.Packer{Azure: azure}).Pack(&m, []byte("device"))
		must(t, err)
		r.Offset, r.Timestamp = 12, at
		o := Options{Encoding: cluster.Avro, Azure: azure}
		file := encode(t, o, r)
		reader, err := ocf.NewReader(bytes.NewReader(file))
		must(t, err)
		var got map[string]any
		must(t, reader.Decode(&got))
		want := map[string]any{
			"SequenceNumber": int64(12), "Offset": "12", "EnqueuedTimeUtc": "2/6/2023 6:29:45 PM", "Body": []byte("body"),
			"SystemProperties": map[string]any{event.EnqueuedTime: at, event.PartitionKey: "device", "message-id": "id-1", "content-type": "text/plain"},
			"Properties":       map[string]any{"b": []byte("raw"), "d": 1.5, "l": int64(-7), "n": nil, "t": "true"},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("azure %t: got %v\nwant %v", azure, got, want)
		}
		replayed, err := decode(o, file)
		must(t, err)
		o.Mark = Mark(file[len(file)-markBytes:])
		if !bytes.Equal(encode(t, o, replayed...), file) {
			t.Errorf("azure %t: %+v is not captured as %+v was", azure, replayed, r)
		}
	}
}

func TestReadsAzuresSpellingsOfTime(t *testing.T) {
	// The schema of 2020 has no null among the properties.
	schema := avro.MustParse(strings.Replace(avroSchema, `"bytes","null"]`, `"bytes"]`, 1))
	want := time.Date(2023, 2, 6, 18, 29, 45, 0, time.UTC).UnixMilli()
	for text, fits := range map[string]bool{
		"2/6/2023 6:29:45 PM": true, "2/6/2023 6:29:45\u202fpm": true, "02/06/2023 18:29:45": true, "2023-02-06T18:29:45Z": true, "6.2.2023": false,
	} {
		var file bytes.Buffer
		w, err := ocf.NewWriter(&file, schema, ocf.WithCodec(ocf.DeflateCodec(6)))
		must(t, err)
		must(t, w.Encode(map[string]any{
			"SequenceNumber": int64(1), "Offset": "4294967296", "EnqueuedTimeUtc": text,
			"SystemProperties": map[string]any{}, "Properties": map[string]any{}, "Body": []byte("x"),
		}))
		must(t, w.Close())
		got, err := decode(Options{}, file.Bytes())
		if fits && (err != nil || got[0].Timestamp != want) || !fits && !strings.Contains(fmt.Sprint(err), "EnqueuedTimeUtc") {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestCutFileIsAnError(t *testing.T) {
	for _, encoding := range encodings {
		o := Options{Encoding: encoding}
		file := encode(t, o, record.Record{Value: []byte("first")}, record.Record{Offset: 1, Value: []byte("second")})
		for _, size := range []int{0, 3, 100, len(file) - 20, len(file) - 1} {
			if got, err := decode(o, file[:size]); err == nil {
				t.Errorf("%s cut to %d bytes gave %v", encoding, size, got)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := record.Record{Key: bytes.Repeat([]byte("k"), 32<<10), Value: make([]byte, 32<<10)}
	for _, encoding := range []string{cluster.Avro, cluster.Parquet} {
		w, before := NewWriter(io.Discard, Options{Encoding: encoding, Mark: NewMark()}), heap()
		for range 2048 {
			must(t, w.Add(&r))
		}
		if held := heap() - before; held > 8<<20 {
			t.Errorf("%s holds %d bytes after 128 MiB", encoding, held)
		}
		must(t, w.Finish())
	}
}

func TestListOrdersByTheTimeInNames(t *testing.T) {
	const format = "{Second}/{Minute}/{Hour}/{Day}/{Month}/{Year}/p={PartitionId}/{EventHub}.{Namespace}"
	dir, begin := t.TempDir(), time.Date(2025, 12, 31, 23, 59, 58, 0, time.UTC)
	put := func(name string, first record.Offset) {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, encode(t, Options{}, record.Record{Offset: first}), 0o600))
	}
	var want []Name
	for i := range 4 {
		want = append(want, Name{"shop", "a.b", 12, begin.Add(time.Duration(i) * time.Second)})
		put(want[i].In(format, cluster.Avro), 0)
	}
	put(Name{"shop", "other", 0, begin}.In(format, cluster.Avro), 0)
	put("loose/b.avro", 5)
	put("loose/a.AVRO", 9)
	put("loose/notes.txt", 0)
	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "loose/elsewhere")))

	wanted := Selection{Pattern: NewPattern(format)}
	if _, err := List(t.Context(), store.Folder(dir), wanted); !strings.Contains(fmt.Sprint(err), "3 archives") {
		t.Errorf("several topics gave %v", err)
	}
	wanted.Topic = "a.b"
	entries, err := List(t.Context(), store.Folder(dir), wanted)
	if must(t, err); !slices.EqualFunc(entries, want, func(e Entry, n Name) bool { return e.Says == n }) {
		t.Errorf("got %v, want %v", entries, want)
	}
	entries, err = List(t.Context(), store.Folder(dir+"/loose"), Selection{Pattern: wanted.Pattern})
	if must(t, err); len(entries) != 2 || entries[0].Name != "b.avro" || entries[0].Says.Partition != NoPartition {
		t.Errorf("files with other names came as %v", entries)
	}
	// One file is taken without a look at the others, which may be a whole home folder.
	only := store.File{Name: want[0].In(format, cluster.Avro)}
	entries, err = List(t.Context(), store.Folder(dir+"/loose/notes.txt"), Selection{Pattern: wanted.Pattern, Only: &only})
	if must(t, err); len(entries) != 1 || entries[0].Says != want[0] {
		t.Errorf("one file came as %v", entries)
	}
}
