package broker

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/record"
)

// readerMemory is how long the place of a reader that has left still counts as its group's.
const readerMemory = 7 * 24 * time.Hour

// readers are the Event Hubs readers of this node. They commit nothing, so their lag
// goes by what they have been sent, and is kept in memory only.
type readers struct {
	mu     sync.Mutex
	active map[*Reader]struct{}
	left   map[claimPlace]ReaderPosition
}

// Reader is one reader's progress through a partition.
type Reader struct {
	all   *readers
	place claimPlace
	next  atomic.Int64
}

// ReaderPosition is where a reader is, or where the last one of its group was.
type ReaderPosition struct {
	Topic     cluster.ID    `json:"topic"`
	Partition int32         `json:"partition"`
	Group     string        `json:"group"`
	Next      record.Offset `json:"next"`
	// Left is zero while it reads.
	Left time.Time `json:"left,omitzero"`
}

// TrackReader makes a reader's lag known. The caller must Leave.
func (b *Broker) TrackReader(topic cluster.ID, index int32, group string, next record.Offset) *Reader {
	all := &b.meters.readers
	r := &Reader{all: all, place: claimPlace{topic, index, strings.ToLower(group)}}
	r.MoveTo(next)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.active == nil {
		all.active, all.left = map[*Reader]struct{}{}, map[claimPlace]ReaderPosition{}
	}
	all.active[r] = struct{}{}
	return r
}

// MoveTo gives the offset of the next event that the reader is to be sent.
func (r *Reader) MoveTo(next record.Offset) { r.next.Store(int64(next)) }

// Leave keeps the reader's last position as its group's.
func (r *Reader) Leave() {
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	delete(r.all.active, r)
	r.all.left[r.place] = r.position(time.Now())
}

func (r *Reader) position(left time.Time) ReaderPosition {
	return ReaderPosition{r.place.topic, r.place.index, r.place.group, record.Offset(r.next.Load()), left}
}

// ReaderPositions lists this node's, and forgets those whose hub or consumer group is gone.
func (b *Broker) ReaderPositions() (positions []ReaderPosition) {
	all, view := &b.meters.readers, b.cluster.View()
	all.mu.Lock()
	defer all.mu.Unlock()
	for r := range all.active {
		positions = append(positions, r.position(time.Time{}))
	}
	for place, p := range all.left {
		if t := view.TopicByID(p.Topic); t != nil && time.Since(p.Left) < readerMemory {
			if g, err := t.ConsumerGroup(p.Group); err == nil && !g.Created.After(p.Left) {
				positions = append(positions, p)
				continue
			}
		}
		delete(all.left, place)
	}
	return positions
}
