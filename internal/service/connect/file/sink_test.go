package file

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/internal/service/connect/plugin"
)

func (r *rig) sink() *sink {
	s, err := Sink.NewSink(context.Background(), r.env)
	require.NoError(r, err)
	return s.(*sink)
}

func (r *rig) put(s *sink, values ...any) (rejected []int) {
	var records []plugin.Record
	for _, value := range values {
		records = append(records, plugin.Record{Value: plugin.Data{Value: value}})
	}
	require.NoError(r, s.Put(context.Background(), records, func(i int, _ error) error { rejected = append(rejected, i); return nil }))
	require.NoError(r, s.Flush(context.Background()))
	return rejected
}

func TestEachRecordIsOneLine(t *testing.T) {
	r := newRig(t, t.TempDir(), Sink)
	s := r.sink()
	defer s.Close()
	rejected := r.put(s, "text", nil, "{\n  \"b\": 9007199254740993,\r\n \"a\": 1}", "two\nlines", "ended\n", map[string]any{"n": int64(1)})
	require.Equal(t, []int{3}, rejected)
	require.Equal(t, "text\nnull\n{\"b\":9007199254740993,\"a\":1}\nended\n{\"n\":1}\n", r.content("app.log"))

	r.rename("app.log", "app.log.1")
	r.put(s, "new")
	require.Equal(t, "new\n", r.content("app.log"))
	r.truncate("app.log")
	r.put(s, "again")
	require.Equal(t, "again\n", r.content("app.log"))

	_, err := Sink.NewSink(t.Context(), r.env)
	require.ErrorContains(t, err, "another connector is writing")
}

func TestOnlyATornLineIsCutOff(t *testing.T) {
	r := newRig(t, t.TempDir(), Sink)
	r.write("app.log", "somebody's")
	s := r.sink()
	r.put(s, "one")

	// A crash leaves a part of a write, and closes the files without more ado.
	r.write("app.log", "tw")
	s.file.Close()
	s.marker.Close()
	s = r.sink()
	r.put(s, "two")
	require.NoError(t, s.Close())

	r.write("app.log", "a note")
	s = r.sink()
	defer s.Close()
	r.put(s, "three")
	require.Equal(t, "somebody's\none\ntwo\na note\nthree\n", r.content("app.log"))
}

func TestAFailedSyncIsNotForgotten(t *testing.T) {
	r := newRig(t, t.TempDir(), Sink)
	s := r.sink()
	defer s.Close()
	require.NoError(t, s.Put(t.Context(), []plugin.Record{{}}, nil))
	s.file.Close()
	for range 2 {
		err := s.Flush(t.Context())
		require.True(t, err != nil && !plugin.IsRetry(err), err)
	}
}
