package peer

import (
	"bufio"
	"bytes"
	"testing"

	"caudal/internal/replica/transport"
)

func FuzzFrame(f *testing.F) {
	fetch := encodeFetch([]*Read{{Partition: 3}}, Fetch{MaxBytes: 1 << 20})
	f.Add(append([]byte{0, 0, 0, byte(len(fetch)), byte(requestFrame), 0, 0, 0, 0, 0, 0, 0, 1}, fetch...))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := readFrame(bufio.NewReader(bytes.NewReader(data)))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data[frameHeaderSize:], got.head) || (transport.DecodeError(got.head) == nil) != (len(got.head) == 0) {
			t.Errorf("the payload is %q, or as an error %v", got.head, transport.DecodeError(got.head))
		}
		_, _ = decodeFetch(got.head)
	})
}
