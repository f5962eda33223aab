package frame

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"caudal/internal/event/amqptype"
)

var (
	failure = &Error{"amqp:not-found", "gone"}
	attach  = Attach{Name: "n", Handle: 3, Source: Terminus{Address: "a"}}
	// Each frame that a server writes, with the number of fields that the standard gives it.
	written = map[int][]byte{
		10: Open{MaxFrameSize: MaxSize}.Append(nil, "c", 1, nil), 8: AppendBegin(nil, 1), 14: attach.Append(nil, 1, false),
		11: Transfer{Handle: 3, More: true}.Append(nil, 1, 0), 6: AppendDisposition(nil, 1, 2, failure),
		3: Detach{Handle: 3}.Append(nil, 1, failure), 1: AppendClose(nil, nil), 2: AppendOutcome(nil, SASLOK),
	}
)

// The Python SDK finds fields by position, and reads only descriptors of one byte.
func TestFramesHaveEveryField(t *testing.T) {
	for want, data := range written {
		performative, _, err := amqptype.Split(data[headerSize:])
		if err != nil || !bytes.HasPrefix(performative, []byte{0, 0x53}) {
			t.Fatalf("% x: %v", data, err)
		}
		_, list := performative.Described()
		got := 0
		for field, rest := amqptype.Next(list.Items()); field != nil; field, rest = amqptype.Next(rest) {
			got++
		}
		if got != want {
			t.Errorf("% x has %d fields, want %d", data, got, want)
		}
	}
	if got := len(written[11]); got != TransferOverhead {
		t.Errorf("a transfer takes %d bytes, and TransferOverhead is %d", got, TransferOverhead)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"past the limit, with no body yet": "\x00\x01\x00\x01\x02\x00\x00\x00",
		"shorter than its header":          "\x00\x00\x00\x04\x02\x00\x00\x00",
		"a body inside the header":         "\x00\x00\x00\x08\x01\x00\x00\x00",
		"an unknown type":                  "\x00\x00\x00\x08\x02\x07\x00\x00",
		"no performative":                  "\x00\x00\x00\x09\x02\x00\x00\x00\x45",
		"SASL in an AMQP frame":            "\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x41\x45",
	} {
		if err := new(Frame).Read(strings.NewReader(data)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	var f Frame
	if err := f.Read(strings.NewReader("\x00\x00\x00\x1b\x02\x00\x00\x00\x00\xa3\x0famqp:begin:list\x45")); err != nil || f.Code != CodeBegin {
		t.Fatalf("a descriptor by name: code %x, %v", f.Code, err)
	}
	if _, err := f.Begin(); !errors.Is(err, ErrMalformed) {
		t.Errorf("a begin without its windows: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range written {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var frame Frame
		if frame.Read(bytes.NewReader(data)) != nil {
			return
		}
		_, _ = frame.Open()
		_, _ = frame.Begin()
		_, _ = frame.Flow()
		_, _ = frame.Transfer()
		_, _ = frame.Detach()
		// A server echoes parts of an attach.
		if a, err := frame.Attach(); err == nil {
			if _, _, err := amqptype.Split(a.Append(nil, 0, false)[headerSize:]); err != nil {
				t.Fatal(err)
			}
		}
	})
}
