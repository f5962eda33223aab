package changes

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pglogrepl"

	"caudal/internal/service/connect/plugin"
)

// position says which changes are in the topics.
type position struct {
	// LSN is where decoding resumes: every transaction that committed before it is done.
	LSN pglogrepl.LSN `json:"lsn"`
	// Changes counts those that are done of the transaction that commits at Partial.
	// An LSN would not do, since the rows of one COPY share theirs.
	Partial pglogrepl.LSN `json:"partial_lsn,omitempty"`
	Changes int           `json:"partial_changes,omitempty"`
	// System identifies the database cluster whose log this is.
	System string `json:"system,omitempty"`
}

func (s *source) partition() json.RawMessage {
	return json.RawMessage(`{"server":"` + s.prefix + `"}`) // A prefix needs no escapes.
}

// storedPosition has no LSN before the first commit.
func (s *source) storedPosition() (at position, err error) {
	for _, stored := range s.out.Positions() {
		var partition struct{ Server string }
		if json.Unmarshal(stored.Partition, &partition) != nil || partition.Server != s.prefix {
			continue
		}
		if json.Unmarshal(stored.Offset, &at) != nil || at.LSN == 0 {
			return at, fmt.Errorf(`the stored offset %.200s is not like {"lsn":24023128}`, stored.Offset)
		}
	}
	return at, nil
}

func (s *source) commit(ctx context.Context, at position) error {
	offset, err := json.Marshal(at)
	if err != nil {
		return err
	}
	return s.out.Commit(ctx, plugin.Position{Partition: s.partition(), Offset: offset})
}
