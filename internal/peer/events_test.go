package peer

import (
	"errors"
	"io"
	"testing"
	"time"

	"caudal/internal/record"
	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage/segment"
	"caudal/internal/storage/vfs"
)

func TestEventsThatAreCompactedBeforeTheyAreCopiedCanBeReadAgain(t *testing.T) {
	log, b, now := segment.Open(vfs.NewMem(), "/log", 1, segment.State{}), oneEvent(), time.Now()
	log.Stage(1, b, 0, now)
	log.Commit(b)
	span, err := log.Read(0, 1000, true)
	if err := errors.Join(err, log.Sync()); err != nil {
		t.Fatal(err)
	}
	keep := func(b record.Batch, _ bool) (record.Batch, error) { return b, nil }
	_, err = log.Rewrite(log.Finished(now.AddDate(1, 0, 0)), keep, func() segment.Cleaning { return segment.Cleaning{Offset: 1} })
	log.Adopt()
	if err := errors.Join(err, log.Tidy()); err != nil {
		t.Fatal(err)
	}

	events := Events{span: span}
	_, forwarded := appendGot(nil, &Got{Events: events})
	for _, err := range []error{events.CopyTo(io.Discard), transport.DecodeError(encodeError(forwarded))} {
		if !errors.Is(err, replica.ErrNotLeader) {
			t.Errorf("got %v", err)
		}
	}
}
