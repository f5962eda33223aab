package monitor

import (
	"context"
	"sync"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/partition"
	"caudal/internal/record"
)

const (
	// diskTime bounds what one call spends on reading timestamps. The next goes on with the others.
	diskTime        = 150 * time.Millisecond
	rememberedTimes = 200_000
	// markersPassed bounds the search for an event among the ends of transactions.
	markersPassed = 8

	unknown = -1
)

// place is a reader's next offset in a partition.
type place struct {
	Topic  cluster.ID    `json:"t"`
	Index  int32         `json:"p"`
	Offset record.Offset `json:"o"`
}

// distance is what lies between a place and its partition's end.
type distance struct {
	Events int64 `json:"e"`
	Millis int64 `json:"m"` // the age of the first of them
}

// measure fills in the lags, with one call to each leader. Where there is none, this node's copy must do.
func (s *Service) measure(ctx context.Context, view *cluster.View, groups []GroupFigures) {
	byNode := map[int32][]*PartitionLag{}
	for _, g := range groups {
		for i := range g.Lags {
			lag := &g.Lags[i]
			node := s.cluster.Leader(view.TopicByID(lag.topic).Partitions[lag.Partition]).Node
			byNode[node] = append(byNode[node], lag)
		}
	}
	var asking sync.WaitGroup
	for node, lags := range byNode {
		asking.Go(func() {
			places := make([]place, len(lags))
			for i, lag := range lags {
				places[i] = place{lag.topic, lag.Partition, lag.Offset}
			}
			distances, err := s.measures.ask(ctx, node, places)
			if err != nil || len(distances) != len(places) {
				distances, _ = s.measureHere(ctx, places)
			}
			for i, d := range distances {
				if lags[i].Events, lags[i].Seconds = d.Events, unknown; d.Millis != unknown {
					lags[i].Seconds = float64(d.Millis) / 1000
				}
			}
		})
	}
	asking.Wait()
}

func (s *Service) measureHere(_ context.Context, places []place) ([]distance, error) {
	view, now := s.cluster.View(), time.Now()
	distances := make([]distance, len(places))
	for i, at := range places {
		distances[i] = distance{unknown, unknown}
		t := view.TopicByID(at.Topic)
		if t == nil || t.CheckPartition(at.Index) != nil {
			continue
		}
		local := s.cluster.Partition(t.Partitions[at.Index])
		if local == nil {
			continue
		}
		// As in Kafka's tools, the count includes what retention has removed.
		status := local.Status()
		d := &distances[i]
		d.Events, at.Offset = max(int64(status.End-at.Offset), 0), max(at.Offset, status.Start)
		if at.Offset >= status.End {
			d.Millis = 0
			continue
		}
		written, known := s.times.Get(at)
		if !known && time.Since(now) < diskTime {
			if written, known = writtenAt(local, at.Offset); known && written != record.NoTimestamp {
				s.times.Add(at, written)
			}
		}
		if known && written == record.NoTimestamp {
			d.Millis = 0
		} else if known {
			d.Millis = max(now.UnixMilli()-written, 0)
		}
	}
	return distances, nil
}

// writtenAt gives the newest timestamp in the first batch of events from an offset on.
// That is record.NoTimestamp if only markers follow.
func writtenAt(p *partition.Partition, from record.Offset) (millis int64, known bool) {
	header := make(record.Batch, record.HeaderSize)
	for range markersPassed {
		span, _, err := p.ReadCopy(from, 1, true)
		if err == nil && span.Len() == 0 {
			return record.NoTimestamp, true
		}
		if err != nil || span.Fill(header, 0) != nil {
			break
		}
		if !header.IsControl() {
			return header.MaxTimestamp(), true
		}
		from = header.NextOffset()
	}
	return 0, false
}
