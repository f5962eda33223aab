package compat

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	firstSeed = flag.Int("first-seed", 0, "the first seed of the request sequences for Kafka and Caudal")
	seedCount = flag.Int("seeds", 8, "how many request sequences of each kind Kafka and Caudal get")
)

const stepsInSequence = 50

// scenarios prepare a sequence, and return the moves that it draws from. A move that is listed twice is twice as likely.
var scenarios = []struct {
	name    string
	prepare func(*sequence) []func()
}{
	{"log", logMoves},
	{"topics", topicMoves},
	{"classic-group", classicGroupMoves},
	{"consumer-group", consumerGroupMoves},
	{"range", rangeMoves},
	{"transactions", transactionMoves},
	{"security", securityMoves},
	{"parting", partingMoves},
}

// comparison sends each request to both sides.
type comparison struct {
	t             *testing.T
	kafka, caudal *side
	requests      int
	codes         map[int16]bool // that both have answered with
	met           map[string]int // by the name of an intended difference
}

func compareAnswers(t *testing.T, kafka, caudal site) {
	c := &comparison{t: t, kafka: newSide(t, kafka), caudal: newSide(t, caudal), codes: map[int16]bool{}, met: map[string]int{}}
	for _, scenario := range scenarios {
		for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
			s := &sequence{comparison: c, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), name: fmt.Sprint(scenario.name, "-", seed), seed: seed}
			s.run(scenario.prepare)
		}
	}
	t.Logf("%d requests, %d error codes in common, intended differences: %v", c.requests, len(c.codes)-1, c.met)
	for _, d := range differences {
		if c.met[d.name] == 0 && *firstSeed == 0 {
			t.Errorf("no sequence has met the difference %q (%s): is it gone?", d.name, d.reason)
		}
	}
}

// A sequence is one seed's requests. Its moves see Kafka's answers.
type sequence struct {
	*comparison
	*rand.Rand
	name    string // also of its topic, its group and its transactional id
	seed    int
	flawed  bool   // the next request has something wrong with it, or must get no flaw
	remark  string // on the next request, for a difference to match
	history []string
}

// parted ends a sequence whose sides no longer hold the same.
type parted struct{}

func (s *sequence) run(prepare func(*sequence) []func()) {
	defer func() {
		if reason := recover(); reason != nil && reason != (parted{}) {
			panic(reason)
		}
	}()
	s.each((*side).forget)
	moves := prepare(s)
	for range stepsInSequence {
		pick(s, moves...)()
	}
}

func (s *sequence) each(do func(*side)) {
	do(s.kafka)
	do(s.caudal)
}

func pick[T any](s *sequence, choices ...T) T { return choices[s.IntN(len(choices))] }

// mostly is now and then one of the odd values. It gives a request one flaw at most, since no client relies on
// which of several is reported.
func mostly[T any](s *sequence, usual T, odd ...T) T {
	if s.flawed || s.IntN(10) != 0 {
		return usual
	}
	s.flawed = true
	return pick(s, odd...)
}

func (s *sequence) sometimes() bool { return s.IntN(4) == 0 }

// version is one that both sides have, within limits if a first or a first and a last are given. The newest is the likeliest.
func (s *sequence) version(key kmsg.Key, limits ...int16) int16 {
	kafka, caudal := s.kafka.versions[key.Int16()], s.caudal.versions[key.Int16()]
	require.Equal(s.t, key.Int16(), caudal.ApiKey, "Caudal lists %s", key.Name())
	first, last := max(kafka.MinVersion, caudal.MinVersion), min(kafka.MaxVersion, caudal.MaxVersion)
	if len(limits) > 0 {
		first = max(first, limits[0])
	}
	if len(limits) > 1 {
		last = min(last, limits[1])
	}
	return pick(s, last, first+int16(s.IntN(int(last-first+1))))
}

// ask compares the answers, and returns Kafka's.
func (s *sequence) ask(request kmsg.Request) kmsg.Response {
	return s.compare(request, s.kafka.call(request), s.caudal.call(request))
}

// change is ask for a request that changes the cluster's metadata.
func (s *sequence) change(request kmsg.Request) kmsg.Response {
	response := s.ask(request)
	if errorCodes(response)[0] == 0 {
		s.each((*side).settle)
	}
	return response
}

// questions are the requests that change nothing, so a sequence can go on after any answer.
var questions = []kmsg.Key{
	kmsg.Fetch, kmsg.ListOffsets, kmsg.Metadata, kmsg.OffsetFetch, kmsg.DescribeConfigs, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe,
	kmsg.DescribeProducers, kmsg.DescribeTransactions, kmsg.ListTransactions, kmsg.DescribeACLs, kmsg.DescribeClientQuotas,
	kmsg.DescribeUserSCRAMCredentials,
}

func (s *sequence) compare(request kmsg.Request, kafka, caudal kmsg.Response) kmsg.Response {
	asked := strings.TrimSpace(requestText(onWire(s.t, request)) + " " + s.remark)
	s.flawed, s.remark = false, ""
	s.requests++
	s.history = append(s.history, fmt.Sprint(asked, " -> ", errorCodes(kafka)))

	var unintended []string
	for _, mismatch := range mismatches(answerFields(kafka), answerFields(caudal)) {
		if d := intended(asked, mismatch); d != nil {
			s.met[d.name]++
			if d.parts { // and any other mismatch follows from that
				panic(parted{})
			}
		} else {
			unintended = append(unintended, mismatch)
		}
	}
	if unintended != nil {
		s.t.Errorf("%s: Kafka | Caudal\n%s\nin the last of:\n%s", s.name, strings.Join(unintended, "\n"), strings.Join(s.history, "\n"))
		if !slices.Contains(questions, kmsg.Key(request.Key())) && slices.Contains(append(errorCodes(kafka), errorCodes(caudal)...), 0) {
			panic(parted{})
		}
	}
	for _, code := range errorCodes(kafka) {
		if slices.Contains(errorCodes(caudal), code) {
			s.codes[code] = true
		}
	}
	return kafka
}

// mismatches have the form "path: Kafka's value | Caudal's value". If error codes differ, the rest follows from that.
func mismatches(kafka, caudal map[string]string) (all []string) {
	var codes []string
	paths := maps.Clone(kafka)
	maps.Copy(paths, caudal)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if kafka[path] == caudal[path] {
			continue
		}
		mismatch := fmt.Sprintf("%s: %s | %s", path, cmp.Or(kafka[path], "absent"), cmp.Or(caudal[path], "absent"))
		if all = append(all, mismatch); strings.HasSuffix(path, "ErrorCode") {
			codes = append(codes, mismatch)
		}
	}
	if codes != nil {
		return codes
	}
	return all
}
