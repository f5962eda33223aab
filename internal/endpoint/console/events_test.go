package console_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/endpoint/admin"
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// all follows a search's cursors to its end.
func (c client) all(topic string, search admin.EventSearch) (events []admin.Event, scanned, pages int) {
	for {
		page := c.search(topic, search)
		if search.Limit > 0 && len(page.Events) > search.Limit || pages > 1000 {
			c.Fatalf("page %d of %+v has %d events", pages, search, len(page.Events))
		}
		events, scanned, pages = append(events, page.Events...), scanned+page.Scanned, pages+1
		if search.Cursor = page.Next; page.Next == "" {
			return events, scanned, pages
		}
	}
}

func values(events []admin.Event) string {
	var texts []string
	for _, e := range events {
		texts = append(texts, *e.Value.Text)
	}
	return strings.Join(texts, " ")
}

// testPaging writes batches of any size and codec, with disordered times and aborted transactions among them.
func testPaging(c client) {
	const partitions = 3
	c.create("mixed", partitions)
	random := rand.New(rand.NewPCG(1, 2))
	plain := c.kafka(kgo.ProducerBatchCompression(kgo.NoCompression()))
	transactional := c.kafka(kgo.TransactionalID("mixer"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var stored [partitions][]*kgo.Record
	for round := range 24 {
		var batch []*kgo.Record
		for range 1 + random.IntN(1<<random.IntN(8)) {
			value := []string{"hay", "hay", "hay", "a NEEDLE"}[random.IntN(4)] + strings.Repeat(".", random.IntN(1<<random.IntN(14)))
			at := dawn.Add(time.Duration(round*10+random.IntN(30)) * time.Second)
			batch = append(batch, &kgo.Record{Topic: "mixed", Partition: random.Int32N(partitions), Value: []byte(value), Timestamp: at})
		}
		commits := round%3 != 2
		if round%3 == 0 {
			check(c.T, plain.ProduceSync(c.Context(), batch...).FirstErr())
		} else {
			check(c.T, transactional.BeginTransaction())
			check(c.T, transactional.ProduceSync(c.Context(), batch...).FirstErr())
			check(c.T, transactional.EndTransaction(c.Context(), kgo.TransactionEndTry(commits)))
		}
		for _, r := range batch {
			if commits {
				stored[r.Partition] = append(stored[r.Partition], r)
			}
		}
	}
	// The last transaction that commits has ended before this one could begin, which stays open.
	check(c.T, transactional.BeginTransaction())
	check(c.T, transactional.ProduceSync(c.Context(), &kgo.Record{Topic: "mixed", Value: []byte("an open needle")}).FirstErr())
	_, err := kadm.NewClient(plain).DeleteRecords(c.Context(), kadm.Offsets{"mixed": {1: {Topic: "mixed", Partition: 1, At: stored[1][5].Offset}}})
	check(c.T, err)
	stored[1] = stored[1][5:]

	for i := range 24 {
		search := admin.EventSearch{Forward: i%2 == 0, Text: []string{"", "needle"}[i/2%2], Limit: []int{7, 50, 500}[i/4%3]}
		if i >= 12 {
			search.Offset = new(random.Int64N(150))
		}
		events, scanned, _ := c.all("mixed", search)
		var got, want [partitions][]string
		for _, e := range events {
			got[e.Partition] = append(got[e.Partition], fmt.Sprint(e.Offset, e.Timestamp, len(*e.Value.Text)))
		}
		for _, r := range slices.Concat(stored[:]...) {
			if search.Offset != nil && (search.Forward && r.Offset < *search.Offset || !search.Forward && r.Offset > *search.Offset) {
				continue
			}
			if scanned--; search.Text == "" || r.Value[0] == 'a' {
				want[r.Partition] = append(want[r.Partition], fmt.Sprint(r.Offset, r.Timestamp.UnixMilli(), len(r.Value)))
			}
		}
		for p := range want {
			if !search.Forward {
				slices.Reverse(want[p])
			}
			if !slices.Equal(got[p], want[p]) || scanned != 0 {
				c.Fatalf("search %d scanned %d too many, and gave in partition %d\n%q\nwant\n%q", i, scanned, p, got[p], want[p])
			}
		}
	}
}

func testPlaces(c client) {
	c.create("timed", 2)
	var records []*kgo.Record
	for i := range 6 {
		records = append(records, &kgo.Record{Topic: "timed", Partition: int32(i % 2), Value: fmt.Append(nil, i), Timestamp: dawn.Add(time.Duration(i) * time.Hour)})
	}
	records[1].Key, records[4].Headers = []byte("ÉTÉ"), []kgo.RecordHeader{{Key: "season", Value: []byte("été")}}
	check(c.T, c.kafka().ProduceSync(c.Context(), records...).FirstErr())
	two, late := dawn.Add(2*time.Hour), dawn.Add(9*time.Hour)
	for _, test := range []struct {
		search admin.EventSearch
		want   string
	}{
		{admin.EventSearch{}, "5 4 3 2 1 0"},
		{admin.EventSearch{Limit: 1}, "5 4 3 2 1 0"},
		{admin.EventSearch{Forward: true, Limit: 4}, "0 1 2 3 4 5"},
		{admin.EventSearch{Partition: new(int32(1))}, "5 3 1"},
		{admin.EventSearch{Time: &two}, "2 1 0"},
		{admin.EventSearch{Time: &two, Forward: true, Limit: 1}, "2 3 4 5"},
		{admin.EventSearch{Time: &late, Forward: true}, ""},
		{admin.EventSearch{Offset: new(int64(math.MaxInt64)), Partition: new(int32(0))}, "4 2 0"},
		{admin.EventSearch{Offset: new(int64(math.MaxInt64)), Forward: true}, ""},
		{admin.EventSearch{Text: "Été"}, "4 1"},
	} {
		if events, _, _ := c.all("timed", test.search); values(events) != test.want {
			c.Errorf("%+v gave %q; want %q", test.search, values(events), test.want)
		}
	}
}

// testBounds has a few kilobytes on disk that expand to 15 MB.
func testBounds(c client) {
	c.create("large", 1)
	k := c.kafka(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(4<<20))
	for range 5 {
		check(c.T, k.ProduceSync(c.Context(), &kgo.Record{Topic: "large", Value: []byte(strings.Repeat("é", 3<<19))[1:]}).FirstErr())
	}
	if page := c.search("large", admin.EventSearch{Text: "absent"}); page.Scanned == 0 || page.Scanned > 3 || page.Next == "" {
		c.Errorf("one request scanned %d events, and the next is %q", page.Scanned, page.Next)
	}
	page := c.search("large", admin.EventSearch{})
	if e := page.Events[0]; len(page.Events) > 2 || !e.Cut || e.Bytes != 3<<20-1 || len(e.Value.Base64) != 2<<20 {
		c.Errorf("a page has %d events, the first with %d of %d bytes", len(page.Events), len(e.Value.Base64), e.Bytes)
	}
}

func testTail(c client) {
	c.create("tailed", 1)
	send := func(partition int32, value string) {
		ask[admin.EventReceipt](c, http.MethodPost, "/topics/tailed/events", admin.EventToSend{Partition: &partition, Value: admin.Content{Text: &value}})
	}
	send(0, "old")
	end := c.search("tailed", admin.EventSearch{}).End
	if page := c.search("tailed", admin.EventSearch{After: end}); len(page.Events) > 0 || page.End != end || page.Next != "" {
		c.Errorf("with nothing new, the page is %+v", page)
	}
	c.call(http.StatusOK, http.MethodPatch, "/topics/tailed", `{"partition_count": 2}`)
	send(1, "in a new partition")
	page := c.search("tailed", admin.EventSearch{After: end})
	send(0, "skipped")
	send(0, "newest")
	flood := c.search("tailed", admin.EventSearch{After: page.End, Limit: 1})
	if values(page.Events) != "in a new partition" || values(flood.Events) != "newest" || flood.Next == "" {
		c.Errorf("the tail gave %q, and then %q", values(page.Events), values(flood.Events))
	}
	c.call(http.StatusNoContent, http.MethodDelete, "/topics/tailed", "")
	c.create("tailed", 2)
	c.call(http.StatusBadRequest, http.MethodPost, "/topics/tailed/events/search", fmt.Sprintf(`{"after": %q}`, end))
}

func testSend(c client) {
	c.create("sent", 4)
	const event = `"key":{"text":"alice"},"value":{"base64":"/wA="},"headers":[{"name":"a","value":{"text":""}},{"name":"a","value":{}}]`
	// The Java producer puts this key there.
	if receipt := c.call(http.StatusOK, http.MethodPost, "/topics/sent/events", "\uFEFF{"+event+"}\r\n"); receipt != `{"partition":1,"offset":0}`+"\n" {
		c.Errorf("the receipt is %s", receipt)
	}
	if page := c.call(http.StatusOK, http.MethodPost, "/topics/sent/events/search", `{}`); !strings.Contains(page, event) {
		c.Errorf("the page is %s", page)
	}
	got := c.kafka(kgo.ConsumeTopics("sent")).PollRecords(c.Context(), 1).Records()[0]
	if string(got.Key) != "alice" || string(got.Value) != "\xff\x00" || len(got.Headers) != 2 || got.Headers[0].Value == nil || got.Headers[1].Value != nil {
		c.Errorf("a Kafka client read %+v", got)
	}
	partitions := ask[admin.PartitionStates](c, http.MethodGet, "/topics/sent/partitions", nil).Partitions
	if p := partitions[1]; len(partitions) != 4 || p.EndOffset != 1 || !slices.Equal(p.InSync, []int32{p.Leader}) {
		c.Errorf("the partitions are %+v", partitions)
	}
}

func testRefusals(c client) {
	c.create("strict", 1)
	for _, test := range []struct {
		status     int
		path, body string
	}{
		{http.StatusBadRequest, "strict/events/search", `{"limit": 501}`},
		{http.StatusBadRequest, "strict/events/search", `{"offset": -1}`},
		{http.StatusBadRequest, "strict/events/search", `{"offset": 1, "time": "2026-01-01T00:00:00Z"}`},
		{http.StatusBadRequest, "strict/events/search", `{"cursor": "AAAA"}`},
		{http.StatusBadRequest, "strict/events/search", `{"text": "` + strings.Repeat("a", 1025) + `"}`},
		{http.StatusNotFound, "strict/events/search", `{"partition": 1}`},
		{http.StatusNotFound, "absent/events/search", `{}`},
		{http.StatusBadRequest, "strict/events", `{"value": {"text": "a", "base64": "YQ=="}}`},
		{http.StatusBadRequest, "strict/events", `{"value": {"decoded": "{}"}}`},
		{http.StatusBadRequest, "strict/events", `{"value": {"base64": "not base64"}}`},
		{http.StatusRequestEntityTooLarge, "strict/events", `{"value": {"text": "` + strings.Repeat("a", 1100<<10) + `"}}`},
		{http.StatusNotFound, "strict/events", `{"partition": -1}`},
		{http.StatusNotFound, "absent/events", `{}`},
	} {
		c.call(test.status, http.MethodPost, "/topics/"+test.path, test.body)
	}
	if page := c.search("strict", admin.EventSearch{}); len(page.Events) > 0 {
		c.Errorf("a refused event was stored: %+v", page)
	}
}
