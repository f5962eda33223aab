package main

import (
	"strings"
	"testing"
)

func TestReportJudgesMedians(t *testing.T) {
	each := section{Name: "each", Description: "small events"}
	for i, caudal := range []float64{30000, 100, 20000} {
		each.add("events/s", noSlower, caudalName, caudal)
		each.add("events/s", noSlower, kafkaName, float64(9000+1000*i))
	}
	for _, caudal := range []float64{400, 600} {
		each.add("peak memory, MB", underHalf, caudalName, caudal)
		each.add("peak memory, MB", underHalf, kafkaName, 1000)
	}
	each.add("disk writes, B/event", nil, caudalName, 0.5)
	each.add("disk writes, B/event", nil, kafkaName, 0)

	var out strings.Builder
	each.print(&out)
	(&report{Sections: []section{each}}).printVerdict(&out)
	const want = `
each: small events
                             Caudal                         Kafka                          ratio   target
  events/s                   20000 (100 to 30000)           10000 (9000 to 11000)          2.00    ≥ 1 met
  peak memory, MB            500 (400 to 600)               1000 (1000 to 1000)            0.500   < 1/2 MISSED
  disk writes, B/event       0.500 (0.500 to 0.500)         0 (0 to 0)

1 of 2 targets met.
  missed: each peak memory, MB
`
	if out.String() != want {
		t.Errorf("got %s\nwant %s", &out, want)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--workloads each,bluk":       `"bluk"`,
		"each":                        `"each"`,
		"--rounds 0":                  "--rounds",
		"--caudal-only --kafka-dir k": "exclude",
	} {
		if _, err := parseSettings(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
