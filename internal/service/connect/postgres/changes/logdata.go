package changes

import (
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/twmb/franz-go/pkg/kbin"
)

var errCutShort = errors.New("a message is cut short")

// parseLogData guards a parser that trusts the lengths in a message, since a host that a user has named must not end the node.
func parseLogData(data []byte) (lsn pglogrepl.LSN, message pglogrepl.Message, err error) {
	defer func() {
		if recover() != nil {
			err = errCutShort
		}
	}()
	if data[0] != pglogrepl.XLogDataByteID {
		return 0, nil, fmt.Errorf("a message has the unknown type %q", data[0])
	}
	logged, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return 0, nil, err
	}
	if !holdsWhatItClaims(logged.WALData) {
		return 0, nil, errCutShort
	}
	message, err = pglogrepl.Parse(logged.WALData)
	return logged.WALStart, message, err
}

// holdsWhatItClaims checks the lengths by which the parser allocates, up to 16 GiB.
func holdsWhatItClaims(message []byte) bool {
	r := kbin.Reader{Src: message}
	switch pglogrepl.MessageType(r.Int8()) {
	case pglogrepl.MessageTypeTruncate:
		return int64(r.Uint32()) <= int64(len(r.Src)/4)
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		for r.Uint32(); len(r.Src) > 0; { // After the table come one or two rows, each with a tag.
			r.Int8()
			for columns := r.Uint16(); columns > 0 && r.Ok(); columns-- {
				if kind := uint8(r.Int8()); kind == pglogrepl.TupleDataTypeText || kind == pglogrepl.TupleDataTypeBinary {
					r.Span(int(r.Int32()))
				}
			}
		}
	}
	return r.Ok()
}
