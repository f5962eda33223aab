package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"caudal/internal/endpoint/admin"
)

func testGroups(c client) {
	const name = "billing/eu ?#%"
	path := "/groups/" + url.PathEscape(name)
	c.create("billed", 1)
	consumer := c.kafka(kgo.ConsumerGroup(name), kgo.ConsumeTopics("billed"), kgo.DisableAutoCommit(), kgo.ClientID("till"))
	for i := range 5 {
		check(c.T, consumer.ProduceSync(c.Context(), &kgo.Record{Topic: "billed", Timestamp: dawn.Add(time.Duration(i) * time.Hour)}).FirstErr())
	}
	check(c.T, consumer.CommitRecords(c.Context(), consumer.PollRecords(c.Context(), 1).Records()...))

	report := ask[admin.GroupReport](c, http.MethodGet, path, nil)
	want := admin.GroupProgress{Topic: "billed", Member: report.Members[0].ID, Committed: 1, EndOffset: 5, Lag: 4}
	if report.State != "Stable" || report.Members[0].ClientID != "till" || !slices.Equal(report.Partitions, []admin.GroupProgress{want}) {
		c.Errorf("the report is %+v", report)
	}
	if groups := ask[admin.Groups](c, http.MethodGet, "/groups", nil).Groups; !slices.Contains(groups, report.GroupSummary) {
		c.Errorf("the groups are %+v", groups)
	}
	c.call(http.StatusConflict, http.MethodPost, path+"/reset", `{"topic": "billed", "to": "latest"}`)
	c.call(http.StatusConflict, http.MethodDelete, path, "")
	consumer.LeaveGroup()

	at := int64(1)
	for _, test := range []struct {
		reset admin.GroupReset
		want  int64
	}{
		{admin.GroupReset{To: "latest", DryRun: true}, 5},
		{admin.GroupReset{To: "earliest"}, 0},
		{admin.GroupReset{To: "offset", Offset: new(int64(99))}, 5},
		{admin.GroupReset{To: "time", Time: new(dawn.Add(90 * time.Minute))}, 2},
		{admin.GroupReset{To: "time", Time: new(dawn.Add(9 * time.Hour))}, 5},
		{admin.GroupReset{To: "offset", Offset: new(int64(3)), Partition: new(int32(0))}, 3},
	} {
		test.reset.Topic = "billed"
		moves := ask[admin.GroupMoves](c, http.MethodPost, path+"/reset", test.reset).Moves
		if !slices.Equal(moves, []admin.GroupMove{{From: at, To: test.want}}) {
			c.Errorf("%+v gave %+v; want from %d to %d", test.reset, moves, at, test.want)
		}
		if !test.reset.DryRun {
			at = test.want
		}
	}
	for body, status := range map[string]int{
		`"to": "soon"`: http.StatusBadRequest, `"to": "offset"`: http.StatusBadRequest, `"to": "latest", "offset": 1`: http.StatusBadRequest,
		`"to": "latest", "partition": 1`: http.StatusNotFound,
	} {
		c.call(status, http.MethodPost, path+"/reset", fmt.Sprintf(`{"topic": "billed", %s}`, body))
	}
	if p := ask[admin.GroupReport](c, http.MethodGet, path, nil).Partitions[0]; p.Committed != at {
		c.Errorf("the group is at %d; want %d", p.Committed, at)
	}
	c.call(http.StatusNoContent, http.MethodDelete, path, "")
	c.call(http.StatusNotFound, http.MethodGet, path, "")
}
