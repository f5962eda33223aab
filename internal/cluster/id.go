package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// ID names a cluster, a topic or a rule for ever: a successor of the same name
// has another. Its text is Kafka's spelling of a UUID.
type ID [16]byte

func newID() ID {
	for {
		var id ID
		_, _ = rand.Read(id[:]) // It never fails.
		// Kafka's tools would take a leading dash for an option.
		if id.String()[0] != '-' {
			return id
		}
	}
}

func (id ID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, id[:]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("%q is not an id", text)
	}
	*id = ID(raw)
	return nil
}
