package replica

import (
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"

	"caudal/internal/memory"
	"caudal/internal/storage"
)

// A follower's batches live from their arrival until they are applied, as a leader's live in
// their requests. Pooled buffers save it a fifth of its CPU under bulk writes.
const (
	leastLent    = 512
	entriesField = 7 // of raftpb.Message
)

// unmarshal is m.Unmarshal with pooled buffers for the larger entries.
func unmarshal(m *raftpb.Message, data []byte) error {
	if len(data) < leastLent {
		return m.Unmarshal(data)
	}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		var err error
		if number == entriesField && kind == protowire.BytesType && size >= leastLent {
			_, _, tag := protowire.ConsumeTag(data)
			encoded, _ := protowire.ConsumeBytes(data[tag:])
			m.Entries = append(m.Entries, raftpb.Entry{Data: memory.Get(len(encoded))[:0]})
			err = m.Entries[len(m.Entries)-1].Unmarshal(encoded)
		} else {
			err = m.Unmarshal(data[:size]) // It adds to what m has.
		}
		if data = data[size:]; err != nil {
			return err
		}
	}
	return nil
}

// lent are received batches that are not applied yet, in order. Raft may have kept other bytes under any of their indexes.
type lent []raftpb.Entry

func (l *lent) note(entries []raftpb.Entry, applied uint64) {
	after := applied
	if n := len(*l); n > 0 {
		after = (*l)[n-1].Index
	}
	for _, e := range entries {
		if batch, _ := storage.Payload(e); len(batch) >= leastLent && e.Index > after {
			*l = append(*l, e)
		}
	}
}

// giveBack recycles the bytes of an applied entry, if they were received.
func (l *lent) giveBack(applied *raftpb.Entry) {
	done := 0
	for ; done < len(*l) && (*l)[done].Index <= applied.Index; done++ {
		if data := (*l)[done].Data; len(applied.Data) > 0 && &data[0] == &applied.Data[0] {
			memory.Put(data)
		}
	}
	clear((*l)[:done])
	if *l = (*l)[done:]; len(*l) == 0 {
		*l = nil
	}
}
