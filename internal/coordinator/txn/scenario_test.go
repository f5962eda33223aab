package txn

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"caudal/internal/coordinator"
)

// TestScenarios plays the files in testdata. To accept new output, run
//
//	go test ./internal/coordinator/txn -run Scenarios -rewrite
//
// A request's first word is its producer, as ID/EPOCH. The further words of add and
// verify are partitions if they are numbers, and groups otherwise. Transactions time
// out after 10 s. No marker is stored before the command "markers".
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{world: newWorld(), t: t}
		s.observe, s.mark = s.printRecords, s.printMarkers
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.began = s.now
			var words []string
			for _, arg := range d.CmdArgs {
				words = append(words, arg.Key)
			}
			s.run(d.Cmd, words)
			return s.out.String()
		})
	})
}

type scenario struct {
	*world
	t     *testing.T
	began time.Time
	out   strings.Builder
}

func (s *scenario) run(command string, words []string) {
	asked := strings.Join(append([]string{command}, words...), " ")
	answer := func(result string, err error) {
		if err != nil {
			result = "error: " + err.Error()
		}
		s.printf("%s: %s", asked, result)
	}
	withProducer := func(p Producer, err error) { answer(show(p), err) }
	switch command {
	case "init":
		s.init(InitRequest{10 * time.Second, s.producer(words), false}, withProducer)
	case "add", "verify":
		s.enroll(EnrollRequest{s.producer(words), participants(words[1:]), command == "verify"}, func(e Enrollment, err error) {
			answer(strings.TrimSuffix(fmt.Sprintf("serial %d, missing %v", e.Serial, e.Missing), ", missing []"), err)
		})
	case "commit", "abort", "commit2", "abort2":
		s.end(EndRequest{s.producer(words), command[0] == 'c', strings.HasSuffix(command, "2")}, withProducer)
	case "evict":
		s.step(func(st *step) {
			s.machine.evict(st, billing, s.producer(words), func(aborted bool, err error) { answer(fmt.Sprint("aborted: ", aborted), err) })
		})
	case "describe":
		d, err := s.machine.describe(billing)
		answer(fmt.Sprintf("%s, %s, %s", d.State, show(d.Producer), showAll(d.Participants)), err)
	case "markers":
		s.finishEffects()
	case "fail-over":
		s.failOver()
	case "compact":
		s.compact()
		s.printf("the log has %d records", len(s.log))
	case "skip-to":
		s.skipEpochs(s.producer(words).Epoch)
	case "wait":
		d, err := time.ParseDuration(words[0])
		if err != nil {
			s.t.Fatal(err)
		}
		s.wait(d)
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *scenario) producer(words []string) (p Producer) {
	if len(words) == 0 {
		return NoProducer
	}
	if _, err := fmt.Sscanf(words[0], "%d/%d", &p.ID, &p.Epoch); err != nil {
		s.t.Fatal(err)
	}
	return p
}

func participants(words []string) (all []Participant) {
	for _, word := range words {
		if index, err := strconv.Atoi(word); err == nil {
			all = append(all, partitionOf(int32(index)))
		} else {
			all = append(all, Participant{Group: word})
		}
	}
	return all
}

func show(p Producer) string { return fmt.Sprintf("%d/%d", p.ID, p.Epoch) }

func showAll(participants []Participant) string {
	var names []any
	for _, p := range participants {
		if p.IsGroup() {
			names = append(names, p.Group)
		} else {
			names = append(names, p.Index)
		}
	}
	return fmt.Sprint(names)
}

func (s *scenario) printf(format string, args ...any) {
	if s.now.After(s.began) {
		fmt.Fprintf(&s.out, "after %s: ", s.now.Sub(s.began))
	}
	fmt.Fprintf(&s.out, format+"\n", args...)
}

func (s *scenario) printRecords(st *step) {
	for _, r := range st.Records {
		if r.Value == nil {
			s.printf("store: nothing")
		} else if t := s.load([]coordinator.Record{r}).transactions[billing]; t != nil {
			s.printf("store: %s, %s", t.state, show(t.producer))
		}
	}
}

func (s *scenario) printMarkers(e Ending) {
	m := e.Marker
	s.printf("mark %s: commit %t, %s, serial %d, coordinator epoch %d",
		showAll(e.Participants), m.Commit, show(Producer{m.ProducerID, m.ProducerEpoch}), m.Serial, m.CoordinatorEpoch)
}
