package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/load"
)

// A growth has two nodes take turns: one with the full size of something, and one with a tenth.
type growth struct {
	name, description string
	full              int64
	label             func(size int64) string
	open              func(ctx context.Context, label string, size int64) (*lane, error)
}

func counted(noun string) func(int64) string {
	return func(size int64) string { return humanize.Comma(size) + " " + noun }
}

func (g growth) measure(ctx context.Context, c *contest, limit load.Limit) ([]section, error) {
	full := max(10, c.sized(g.full))
	result := section{Name: g.name, Description: g.description, Baseline: g.label(full / 10)}
	for _, size := range []int64{full, full / 10} {
		log.Printf("%s: preparing %s", g.name, g.label(size))
		if _, err := g.open(ctx, g.label(size), size); err != nil {
			return nil, err
		}
	}
	err := c.takeTurns(ctx, g.name, c.lanes, limit, func(l *lane, s sample) {
		result.add(eventsFigure, nil, l.name, s.eventsPerSecond())
		result.add(cpuFigure, halfAsMuch, l.name, s.cpuPerEvent())
		result.add(peakFigure, nil, l.name, megabytes(s.server.peak))
	})
	return []section{result}, err
}

func measurePartitions(ctx context.Context, c *contest) ([]section, error) {
	return growth{"partitions", "spread, over ten times the partitions", 10_000, counted("partitions"),
		func(ctx context.Context, label string, size int64) (*lane, error) {
			w := load.Spread
			w.Partitions = int32(size)
			return c.openSolo(ctx, label, 1, w)
		}}.measure(ctx, c, c.roundLimit())
}

// busyConnections is the room that each's clients get. Each has three or so.
const busyConnections = 200

func measureConnections(ctx context.Context, c *contest) ([]section, error) {
	return growth{"connections", "each, among ten times the connections; all but its own have logged in and are idle", 10_000, counted("connections"),
		func(ctx context.Context, label string, size int64) (*lane, error) {
			l, err := c.openSolo(ctx, label, 1, load.Each)
			if err != nil {
				return nil, err
			}
			idle := make([]*wire, max(1, size-busyConnections))
			for i := range idle {
				if idle[i], err = l.server.dialWire(ctx); err != nil {
					return nil, fmt.Errorf("open connection %d: %w", i+1, err)
				}
				c.onClose(idle[i].Close)
			}
			// The oldest would be the first to be closed for idleness, or to make room.
			l.verify = func(ctx context.Context) error {
				_, err := idle[0].ask(new(kmsg.ApiVersionsRequest))
				return errors.Join(err, l.Verify(ctx))
			}
			return l, nil
		}}.measure(ctx, c, c.roundLimit())
}

func measureGroups(ctx context.Context, c *contest) ([]section, error) {
	return growth{"groups", "each, beside ten times the groups; each has a member that reads and commits an event a second", 1000, counted("groups"),
		func(ctx context.Context, label string, size int64) (*lane, error) {
			l, err := c.openSolo(ctx, label, 1, load.Each)
			if err != nil {
				return nil, err
			}
			return l, c.addGroups(ctx, l, size)
		}}.measure(ctx, c, c.roundLimit())
}

// doesNotGrow leaves room for the noise of a few restarts.
var doesNotGrow = atMost("1.25", 1.25)

func measureStored(ctx context.Context, c *contest) ([]section, error) {
	const full = 20e9
	// The rounds must not add much to the smaller node.
	limit := load.Limit{Time: c.round, Bytes: c.sized(full) / 10 / 2 / int64(c.rounds+1)}
	sections, err := growth{"stored", "bulk and a restart, on ten times the stored data", full,
		func(size int64) string { return humanize.Bytes(uint64(size)) },
		func(ctx context.Context, label string, size int64) (*lane, error) {
			l, err := c.openSolo(ctx, label, 1, load.Bulk)
			if err == nil {
				_, err = l.run(ctx, load.Limit{Time: time.Hour, Bytes: size})
			}
			return l, err
		}}.measure(ctx, c, limit)
	if err != nil {
		return nil, err
	}
	var entrants []entrant
	for _, l := range c.lanes {
		entrants = append(entrants, entrant{name: l.name, server: l.server})
	}
	return sections, c.timeRestarts(ctx, entrants, func(name string, ready time.Duration, idle usage) {
		sections[0].add(readyFigure, doesNotGrow, name, milliseconds(ready))
		sections[0].add(idleMemoryFigure, doesNotGrow, name, megabytes(idle.resident))
	})
}

// overloadMemory is given to the nodes as --memory.
const overloadMemory = 256 << 20

// measureOverload offers twice what bulk has just reached, from clients that together may hold twice --memory.
func measureOverload(ctx context.Context, c *contest) ([]section, error) {
	result := section{Name: "overload", Baseline: "bulk", Description: fmt.Sprintf(
		"16 clients offer twice what bulk reaches, and drop what finds no room; --memory is %s", humanize.IBytes(overloadMemory))}
	w, memory := load.Bulk, fmt.Sprint("--memory=", overloadMemory)
	w.Clients, w.InFlight = 16, 2*overloadMemory/16/w.ValueBytes
	usual, err := c.openSolo(ctx, result.Baseline, 1, load.Bulk, memory)
	if err != nil {
		return nil, err
	}
	doubled, err := c.openSolo(ctx, "twice the load", 1, w, memory)
	if err != nil {
		return nil, err
	}
	var reached float64
	usual.run = func(ctx context.Context, limit load.Limit) (load.Result, error) {
		r, err := usual.Run(ctx, limit)
		reached = sample{Result: r}.eventsPerSecond()
		return r, err
	}
	doubled.run = func(ctx context.Context, limit load.Limit) (load.Result, error) {
		limit.Offer = 2 * reached
		return doubled.Run(ctx, limit)
	}
	inside := neverAbove(threeDigits(megabytes(overloadMemory)), megabytes(overloadMemory))
	err = c.takeTurns(ctx, result.Name, c.lanes, c.roundLimit(), func(l *lane, s sample) {
		result.add(bytesFigure, atLeast("0.9", 0.9), l.name, s.mbPerSecond())
		result.add(peakFigure, inside, l.name, megabytes(s.server.peak))
		result.add("acknowledgement p99, ms", nil, l.name, milliseconds(s.Percentile(99)))
		result.add("dropped by the clients, %", nil, l.name, 100*float64(s.Dropped)/float64(s.Dropped+s.Events))
	})
	return []section{result}, err
}
