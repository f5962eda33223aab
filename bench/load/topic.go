package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	// patience is how long a server may take over anything but the run itself.
	patience     = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Verify fails unless the topic holds exactly as many events as were acknowledged.
func (g *Generator) Verify(ctx context.Context) error {
	stored, err := g.stored(ctx)
	if err == nil && stored != g.acknowledged {
		return fmt.Errorf("topic %s holds %d events, and %d were acknowledged", g.topic, stored, g.acknowledged)
	}
	return err
}

// stored fails unless every partition answers.
func (g *Generator) stored(ctx context.Context) (int64, error) {
	ends, err := g.admin.ListEndOffsets(ctx, g.topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return 0, fmt.Errorf("list the offsets of %s: %w", g.topic, err)
	}
	if listed := len(ends[g.topic]); listed != int(g.workload.Partitions) {
		return 0, fmt.Errorf("topic %s lists %d of its %d partitions", g.topic, listed, g.workload.Partitions)
	}
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	return total, nil
}

// awaitLeaders is for Kafka, which confirms a topic before its partitions serve.
func (g *Generator) awaitLeaders(ctx context.Context) error {
	return poll(ctx, func(ctx context.Context) error {
		_, err := g.stored(ctx)
		return err
	})
}

// poll tries until there is no error, or patience has run out.
func poll(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}
