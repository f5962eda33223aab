package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/load"
	"caudal/internal/record"
)

// measureReplay has a reader go through old events as fast as it can, from the disk.
func measureReplay(ctx context.Context, c *contest) ([]section, error) {
	result := section{Name: "replay", Description: fmt.Sprintf("paced, while a reader goes through %.0f MB that are not in the page cache", megabytes(c.backlog()))}
	s, err := c.solo(ctx, 1)
	if err != nil {
		return nil, err
	}
	old, err := c.open(ctx, "the old topic", s, load.Backlog, load.Target{})
	if err != nil {
		return nil, err
	}
	old.Disconnect()
	r := replayer{server: s, topic: old.Topic}
	if r.ends, err = old.Ends(ctx); err != nil {
		return nil, err
	}
	// A clean stop leaves every event in its segment, and none in the node's memory.
	if err := s.stop(); err != nil {
		return nil, err
	}
	if _, err := s.start(); err != nil {
		return nil, err
	}
	if r.wire, err = s.dialWire(ctx); err != nil {
		return nil, err
	}
	c.onClose(r.wire.Close)

	const name = "beside a replay"
	var before usage
	var began time.Time
	err = disturbance{
		name: name,
		begin: func(ctx context.Context) (err error) {
			evictErr := errors.Join(r.evict(), c.awaitCalmDisk(ctx))
			before, err = s.usage()
			began, r.bytes = time.Now(), 0
			return errors.Join(evictErr, err)
		},
		last: r.read,
		end: func(context.Context) error {
			after, err := s.usage()
			result.add("replayed, MB", nil, name, megabytes(r.bytes))
			result.add("read from the disk, MB", nil, name, megabytes(after.read-before.read))
			result.add("replay, MB/s", nil, name, megabytes(r.bytes)/r.ended.Sub(began).Seconds())
			if err == nil && after.read-before.read < r.bytes/2 {
				err = fmt.Errorf("only %d of %d replayed bytes came from the disk", after.read-before.read, r.bytes)
			}
			return err
		},
	}.measure(ctx, c, &result, s, load.Target{})
	return []section{result}, err
}

// A replayer asks as franz-go does, but looks only at the batches' headers. A reader that decoded
// them would delay paced in the generator, which is not the server's doing.
type replayer struct {
	server *server
	wire   *wire
	topic  string
	ends   []int64
	bytes  int64
	ended  time.Time
}

func (r *replayer) evict() error {
	return filepath.WalkDir(r.server.nodes[0].DataDir, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".seg" {
			err = evict(name)
		}
		return err
	})
}

// read goes from the topic's start to its end, or until ctx ends.
func (r *replayer) read(ctx context.Context) error {
	defer func() { r.ended = time.Now() }()
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxBytes, request.Topics = 11, 50<<20, []kmsg.FetchRequestTopic{{Topic: r.topic}}
	for next := make([]int64, len(r.ends)); !slices.Equal(next, r.ends) && ctx.Err() == nil; {
		request.Topics[0].Partitions = nil
		for p, offset := range next {
			want := kmsg.NewFetchRequestTopicPartition()
			want.Partition, want.FetchOffset, want.PartitionMaxBytes = int32(p), offset, 1<<20
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, want)
		}
		reply, err := r.wire.ask(request)
		if err != nil {
			return err
		}
		for _, topic := range reply.(*kmsg.FetchResponse).Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return err
				}
				for batch, err := range record.Split(p.RecordBatches) {
					if err != nil {
						return err
					}
					next[p.Partition], r.bytes = int64(batch.NextOffset()), r.bytes+int64(len(batch))
				}
			}
		}
	}
	return nil
}
