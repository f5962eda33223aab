package kafka_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const noQuota = -1

// quotaRequest reads an entity such as "user=ada client-id", where a type alone means its default.
func quotaRequest(entity, key string, value float64) *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value, Remove: value == noQuota}}}
	for field := range strings.FieldsSeq(entity) {
		part := kmsg.AlterClientQuotasRequestEntryEntity{Type: field}
		if kind, name, named := strings.Cut(field, "="); named {
			part.Type, part.Name = kind, &name
		}
		entry.Entity = append(entry.Entity, part)
	}
	return &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

func (c *conn) alterQuota(entity, key string, value float64) int16 {
	c.t.Helper()
	return c.roundTrip(quotaRequest(entity, key, value)).(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode
}

func (c *conn) quotas(strict bool, filter ...kmsg.DescribeClientQuotasRequestComponent) (text string) {
	c.t.Helper()
	resp := c.roundTrip(&kmsg.DescribeClientQuotasRequest{Version: 1, Strict: strict, Components: filter}).(*kmsg.DescribeClientQuotasResponse)
	if resp.ErrorCode != 0 {
		return kerr.TypedErrorForCode(resp.ErrorCode).Message
	}
	for _, e := range resp.Entries {
		for _, part := range e.Entity {
			if text += part.Type; part.Name != nil {
				text += "=" + *part.Name
			}
			text += " "
		}
		for _, v := range e.Values {
			text += fmt.Sprint(v.Key, "=", v.Value, "; ")
		}
	}
	return text
}

func (c *conn) throttleOfProduce(bytes int) time.Duration {
	c.t.Helper()
	resp := c.roundTrip(produceRequest("orders", batchOf(strings.Repeat("x", bytes)))).(*kmsg.ProduceResponse)
	wantCode(c.t, produced(resp)[0].ErrorCode, nil)
	return time.Duration(resp.ThrottleMillis) * time.Millisecond
}

func TestQuotasAreStoredFilteredOrRefused(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	const key = "producer_byte_rate"
	for i, entity := range []string{"client-id=till", "user", "user=ada", "user=ada client-id"} {
		wantCode(t, c.alterQuota(entity, key, float64(i+1)), nil)
	}
	for _, refused := range []*kmsg.AlterClientQuotasRequest{
		quotaRequest("", key, 1), quotaRequest("user=", key, 1), quotaRequest("user user=ada", key, 1), quotaRequest("user=\xff", key, 1),
		quotaRequest("ip=127.0.0.1", "connection_creation_rate", 1), quotaRequest("user", "request_percentage", 50),
		quotaRequest("user", key, 0), quotaRequest("user", key, 1.5), quotaRequest("user", key, math.NaN()), quotaRequest("user", key, 1e19),
	} {
		wantCode(t, c.roundTrip(refused).(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode, kerr.InvalidRequest)
	}
	dryRun := quotaRequest("user", key, noQuota)
	dryRun.ValidateOnly = true
	wantCode(t, c.roundTrip(dryRun).(*kmsg.AlterClientQuotasResponse).Entries[0].ErrorCode, nil)

	type part = kmsg.DescribeClientQuotasRequestComponent
	ada, anyUser := part{EntityType: "user", Match: new("ada")}, part{EntityType: "user", MatchType: kmsg.QuotasMatchTypeAny}
	for i, step := range [][2]string{
		{c.quotas(false), "client-id=till 1; user 2; user=ada 3; user=ada client-id 4; "},
		{c.quotas(true), ""},
		{c.quotas(false, ada), "user=ada 3; user=ada client-id 4; "},
		{c.quotas(true, anyUser), "user 2; user=ada 3; "},
		{c.quotas(false, part{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}), "user=ada client-id 4; "},
		{c.quotas(false, part{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}), ""},
		{c.quotas(false, ada, anyUser), "INVALID_REQUEST"},
		{c.quotas(false, part{EntityType: "user"}), "INVALID_REQUEST"},
		{c.quotas(false, part{EntityType: "team", MatchType: kmsg.QuotasMatchTypeAny}), "UNSUPPORTED_VERSION"},
	} {
		equal(t, fmt.Sprint("filter ", i), strings.ReplaceAll(step[0], key+"=", ""), step[1])
	}
}

func TestAProducerOverItsQuotaIsToldAndMuted(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	admin, c := dial(t, n.addr), dial(t, n.addr)
	admin.createTopic("orders", 1)
	equal(t, "without a quota", c.throttleOfProduce(100_000), 0)

	wantCode(t, admin.alterQuota("client-id=test", "producer_byte_rate", 100_000), nil)
	began := time.Now()
	pause := c.throttleOfProduce(120_000)
	equal(t, "the pause in tenths of a second", pause/(100*time.Millisecond), 2)
	c.roundTrip(&kmsg.ApiVersionsRequest{})
	equal(t, "the next request waited", time.Since(began) >= pause, true)

	// A pause that outlasts the test ends with its quota.
	wantCode(t, admin.alterQuota("client-id=test", "producer_byte_rate", 1), nil)
	equal(t, "a long pause", c.throttleOfProduce(200_000) > 2*patience, true)
	wantCode(t, admin.alterQuota("client-id=test", "producer_byte_rate", noQuota), nil)
	equal(t, "once the quota is gone", c.throttleOfProduce(100_000), 0)
}

func TestWhoSharesAQuota(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	root := n.dialRoot()
	root.createTopic("orders", 1)
	root.setACLs("User:* * Allow Write Topic orders")
	// At a byte a second, a pause in tens of hours counts the requests that went into its bucket.
	requestsBefore := func(c *conn) int { return int(c.throttleOfProduce(36_000)/(10*time.Hour)) - 1 }
	counts := func() string {
		return fmt.Sprint(requestsBefore(n.dialUser(root, "ada")), requestsBefore(n.dialUser(root, "bob")), requestsBefore(n.dialUser(root, "ada")))
	}
	wantCode(t, root.alterQuota("client-id", "producer_byte_rate", 1), nil)
	equal(t, "by client id", counts(), "0 1 2")
	wantCode(t, root.alterQuota("user", "producer_byte_rate", 1), nil)
	equal(t, "by user", counts(), "0 0 1")
	wantCode(t, root.alterQuota("user=Rule:RootManageSharedAccessKey", "producer_byte_rate", 1e9), nil)
	equal(t, "a rule's own quota", root.throttleOfProduce(36_000), 0)
}

func TestAConsumerOverItsQuotaGetsSmallRepliesAndPauses(t *testing.T) {
	t.Parallel()
	c := dial(t, startNode(t).addr)
	c.createTopic("orders", 1)
	for _, size := range []int{120_000, 10, 10} {
		c.throttleOfProduce(size)
	}
	wantCode(t, c.alterQuota("user=ANONYMOUS", "consumer_byte_rate", 100_000), nil)
	equal(t, "a producer's pause", c.throttleOfProduce(200_000), 0)
	began := time.Now()
	resp := c.roundTrip(fetchRequest("orders", 0)).(*kmsg.FetchResponse)
	equal(t, "batches", len(valuesIn(t, fetched(resp)[0])), 1)
	equal(t, "the pause in milliseconds", resp.ThrottleMillis, 200)
	c.roundTrip(&kmsg.ApiVersionsRequest{})
	equal(t, "the next request waited", time.Since(began) >= 200*time.Millisecond, true)
}
