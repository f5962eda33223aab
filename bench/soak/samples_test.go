package main

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestOnlyLastingGrowthFails(t *testing.T) {
	for _, g := range gauges {
		for name, c := range map[string]struct {
			at    func(minute int) float64
			grows bool
		}{
			"flat":            {func(int) float64 { return 100 }, false},
			"warming up":      {func(minute int) float64 { return float64(10 * min(minute, 15)) }, false},
			"a late spike":    {func(minute int) float64 { return float64(100 + 500*(minute/58)) }, false},
			"one each minute": {func(minute int) float64 { return float64(100 + minute) }, true},
		} {
			var taken []sample
			for minute := range samples {
				taken = append(taken, sample{g.metric: c.at(minute) * g.unit})
			}
			if err := judgeNodes(io.Discard, [][]sample{taken}); (err != nil) != c.grows || c.grows && !strings.Contains(err.Error(), g.name) {
				t.Errorf("%s, %s: %v", g.name, name, err)
			}
		}
	}
}

func TestClientsThatDoNoWorkFail(t *testing.T) {
	refused := errors.New("refused")
	for _, c := range []struct {
		tally
		fails bool
	}{
		{tally{visits: 100, done: 5000, failed: 1, lastFailure: refused}, false},
		{tally{visits: 100, done: 5000, failed: 10, lastFailure: refused}, true},
		{tally{visits: 100}, true},
		{tally{visits: 100, done: 5000, idle: 20}, true},
	} {
		if err := judgeVisitors(io.Discard, []tally{c.tally}); (err != nil) != c.fails {
			t.Errorf("%+v: %v", c.tally, err)
		}
	}
}
