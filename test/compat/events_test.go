package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/test/compat/protocol"
)

// epoch is when the first order was placed: recent enough for any retention, and well before any append time.
var epoch = time.Now().Add(-time.Hour).UnixMilli()

// orders makes count orders, numbered from first, for 97 customers. Each shrinks under every codec even on its own,
// since clients send a batch uncompressed if it does not.
func orders(first, count int) []protocol.Event {
	events := make([]protocol.Event, count)
	for i := range events {
		n := first + i
		events[i] = protocol.Event{
			Timestamp: epoch + int64(n),
			Key:       fmt.Appendf(nil, "customer-%d", n%97),
			Value:     fmt.Appendf(nil, `{"order":%d,"items":"%s"}`, n, strings.Repeat("café ", 50)),
		}
	}
	return events
}

// requireSame checks that got is exactly want, with nothing repeated or missing, and in the same order for each key.
func requireSame(t *testing.T, want, got []protocol.Event) {
	t.Helper()
	wantByKey, gotByKey := byKey(want), byKey(got)
	for key, events := range wantByKey {
		require.Equal(t, events, gotByKey[key], "events of %s (%d in all, want %d)", key, len(got), len(want))
	}
	require.Equal(t, len(want), len(got), "number of events")
}

func byKey(events []protocol.Event) map[string][]string {
	lines := map[string][]string{}
	for _, e := range events {
		key := e.Topic + " " + quote(e.Key)
		line := fmt.Sprintf("%d@%d time %d %s", e.Partition, e.Offset, e.Timestamp, quote(e.Value))
		for _, h := range e.Headers {
			line += fmt.Sprintf(" %q=%q", h.Key, h.Value)
		}
		lines[key] = append(lines[key], line)
	}
	return lines
}

func quote(data []byte) string {
	if data == nil {
		return "null"
	}
	return fmt.Sprintf("%q", data)
}
