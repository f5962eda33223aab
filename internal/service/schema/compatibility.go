package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// comparisonTimeout bounds a transitive check of many large versions.
const comparisonTimeout = time.Minute

// Check reports ErrIncompatible if the subject's level would refuse the proposal. Unless
// against is 0, only that version counts.
func (r Registry) Check(ctx context.Context, p Proposal, against int32) error {
	s, err := r.read(ctx)
	if err != nil {
		return err
	}
	earlier := s.subject(p.Subject).live()
	if against != 0 && (against != Latest || len(earlier) > 0) {
		v, err := s.version(p.Subject, against, false)
		if err != nil {
			return err
		}
		earlier = []version{{Number: v.Number, ID: v.ID}}
	}
	c, err := r.consider(ctx, s, p)
	if err != nil {
		return err
	}
	if _, known := s.holding(p.Subject, c.GUID, false); known && against == 0 {
		return nil
	}
	return r.agrees(ctx, s, p.Subject, c, earlier)
}

func (r Registry) agrees(ctx context.Context, s *state, subject string, c candidate, earlier []version) error {
	level, parser := s.inForce(subject).Compatibility, r.service.parser
	way, transitive := strings.CutSuffix(string(level), "_TRANSITIVE")
	if level == None {
		return nil
	} else if !transitive {
		earlier = earlier[max(len(earlier)-1, 0):]
	}
	ctx, cancel := context.WithTimeout(ctx, comparisonTimeout)
	defer cancel()
	for _, v := range slices.Backward(earlier) {
		old, err := parser.stored(ctx, s, s.schemas[v.ID])
		if err != nil {
			return err
		}
		refuse := func(how string, err error) error {
			return fmt.Errorf("%w with version %d of %q, whose level is %s: %s: %w", ErrIncompatible, v.Number, subject, level, how, err)
		}
		err = parser.inTurn(ctx, func() error {
			if Level(way) != Forward {
				if err := c.parsed.Reads(old); err != nil {
					return refuse("as the reader of that version's events", err)
				}
			}
			if Level(way) != Backward {
				if err := old.Reads(c.parsed); err != nil {
					return refuse("as the writer of events for that version", err)
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
