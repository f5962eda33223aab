package browse

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

// unknown stands for a partition that has not been looked at.
const unknown record.Offset = -1

var errCursor = fmt.Errorf("%w: the cursor is not one of this topic, which may have been deleted and made again", cluster.ErrInvalid)

// cursor is a place in every partition. Its text is the topic's id and then varints, in base64.
type cursor struct {
	topic cluster.ID
	// first is the partition whose turn it is.
	first   int32
	offsets []record.Offset
}

func (c cursor) String() string {
	data := binary.AppendVarint(c.topic[:], int64(c.first))
	for _, offset := range c.offsets {
		data = binary.AppendVarint(data, int64(offset))
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

func parseCursor(text string, t *cluster.Topic) (cursor, error) {
	c := cursor{topic: t.ID, offsets: slices.Repeat([]record.Offset{unknown}, len(t.Partitions))}
	if text == "" {
		return c, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	data, ours := bytes.CutPrefix(data, t.ID[:])
	if err != nil || !ours {
		return c, errCursor
	}
	numbers := bytes.NewReader(data)
	first, err := binary.ReadVarint(numbers)
	if err != nil || first < 0 || first >= int64(len(c.offsets)) {
		return c, errCursor
	}
	c.first = int32(first)
	clear(c.offsets) // Partitions that were added since begin at 0.
	for i := 0; i < len(c.offsets) && numbers.Len() > 0; i++ {
		offset, err := binary.ReadVarint(numbers)
		if c.offsets[i] = record.Offset(offset); err != nil || c.offsets[i] < unknown {
			return c, errCursor
		}
	}
	return c, nil
}
