package archive

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

func FuzzRead(f *testing.F) {
	for _, encoding := range []string{cluster.Avro, cluster.Parquet} {
		var file bytes.Buffer
		w := NewWriter(&file, Options{Encoding: encoding, Mark: NewMark()})
		event := record.Record{Key: []byte("k"), Value: []byte("v"), Headers: []record.Header{{Key: "h", Value: []byte("1")}}}
		if err := errors.Join(w.Add(&event), w.Finish()); err != nil {
			f.Fatal(err)
		}
		f.Add(file.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{avroExtension, parquetExtension} {
			var failure error
			for _, err := range Read(name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), false) {
				if failure != nil {
					t.Fatalf("it goes on after %v", failure)
				}
				failure = err
			}
		}
	})
}

func FuzzName(f *testing.F) {
	f.Add(cluster.DefaultNameFormat, "default/orders/3/2026/03/01/12/00/59.avro")
	f.Fuzz(func(t *testing.T, text, path string) {
		if format, err := cluster.ParseNameFormat(text); err == nil {
			if name, ok := NewPattern(format).Parse(path); ok && (name.Topic == "" || name.Partition < 0) {
				t.Errorf("it names %+v", name)
			}
		}
	})
}
