package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/endpoint/kafka"
)

func (c *conn) fetchInSession(id, epoch int32, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	c.t.Helper()
	req.SessionID, req.SessionEpoch = id, epoch
	return c.roundTrip(req).(*kmsg.FetchResponse)
}

// news lists a reply's partitions, each with its events.
func news(t testing.TB, resp *kmsg.FetchResponse) (list string) {
	t.Helper()
	wantCode(t, resp.ErrorCode, nil)
	for _, p := range fetched(resp) {
		list += fmt.Sprint(p.Partition, valuesIn(t, p))
	}
	return list
}

func TestFetchSessionCarriesOnlyChanges(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 3)
	opened := c.fetchInSession(0, 0, fetchRequest("orders", 0, 0))
	id := opened.SessionID
	equal(t, "full fetch", news(t, opened), "0 []1 []")
	equal(t, "nothing new", news(t, c.fetchInSession(id, 1, fetchRequest("orders"))), "")
	c.produce("orders", batchOf("a"))
	equal(t, "one event", news(t, c.fetchInSession(id, 2, fetchRequest("orders"))), "0 [a]")
	equal(t, "moved on, and added one", news(t, c.fetchInSession(id, 3, fetchRequest("orders", 1, 0, 0))), "2 []")

	c.produce("orders", batchOf("b"), batchOf("c"))
	forget := fetchRequest("orders")
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "orders", Partitions: []int32{1}}}
	equal(t, "forgot one", news(t, c.fetchInSession(id, 4, forget)), "0 [b]")

	wantCode(t, c.fetchInSession(id, 4, fetchRequest("orders")).ErrorCode, kerr.InvalidFetchSessionEpoch)
	byID := fetchRequest("orders")
	byID.Version = 13
	wantCode(t, c.fetchInSession(id, 5, byID).ErrorCode, kerr.FetchSessionTopicIDError)

	closed := c.fetchInSession(id, -1, fetchRequest("orders", 2))
	equal(t, "closing fetch", news(t, closed), "0 []")
	equal(t, "its session", closed.SessionID, 0)
	wantCode(t, c.fetchInSession(id, 5, fetchRequest("orders")).ErrorCode, kerr.FetchSessionIDNotFound)
}

func TestFetchSessionTakesPartitionsInTurn(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 3)
	id := c.fetchInSession(0, 0, fetchRequest("orders", 0, 0, 0)).SessionID
	c.produce("orders", batchOf("a"), batchOf("b"), batchOf("c"))
	for i, want := range []string{"0 [a]1 []2 []", "1 [b]", "2 [c]", "0 [a]"} {
		req := fetchRequest("orders")
		req.MaxBytes = 1
		equal(t, "turn", news(t, c.fetchInSession(id, int32(i+1), req)), want)
	}
}

func TestFetchSessionBelongsToItsPrincipal(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	owner, ownerAgain, stranger := dial(t, n.addr), dial(t, n.addr), dial(t, n.addr)
	owner.login(n.Info().ConnectionString)
	ownerAgain.login(n.Info().ConnectionString)
	owner.createTopic("orders", 1)
	id := owner.fetchInSession(0, 0, fetchRequest("orders", 0)).SessionID
	wantCode(t, stranger.fetchInSession(id, 1, fetchRequest("orders")).ErrorCode, kerr.FetchSessionIDNotFound)
	stranger.fetchInSession(id, -1, fetchRequest("orders"))
	equal(t, "session", ownerAgain.fetchInSession(id, 1, fetchRequest("orders")).SessionID, id)
}

func TestFullSessionCacheEvictsOnlyAbandonedSessions(t *testing.T) {
	n, probe := startProbedNode(t)
	c := dial(t, n.addr)
	c.createTopic("orders", 1)
	open := func() *kmsg.FetchResponse { return c.fetchInSession(0, 0, fetchRequest("orders", 0)) }
	live, abandoned := open().SessionID, open().SessionID
	probe.LimitFetchSessions(2)
	refused := open()
	equal(t, "session beyond the limit", refused.SessionID, 0)
	equal(t, "its reply", news(t, refused), "0 []")

	probe.Pass(kafka.FetchSessionEviction + time.Second)
	equal(t, "live session", c.fetchInSession(live, 1, fetchRequest("orders")).SessionID, live)
	equal(t, "got a session", open().SessionID != 0, true)
	equal(t, "live session", c.fetchInSession(live, 2, fetchRequest("orders")).SessionID, live)
	wantCode(t, c.fetchInSession(abandoned, 1, fetchRequest("orders")).ErrorCode, kerr.FetchSessionIDNotFound)
}
