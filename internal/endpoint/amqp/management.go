package amqp

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/event/amqptype"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// What $management can read.
const (
	hubType       = "com.microsoft:eventhub"
	partitionType = "com.microsoft:partition"
)

var managementRequests = []string{"READ " + hubType, "READ " + partitionType}

// manage answers a READ. The SDKs are strict about each value's type.
func (q *request) manage(ctx context.Context) (amqptype.Encoder, error) {
	operation, kind := q.property("operation"), q.property("type")
	if !slices.Contains(managementRequests, operation+" "+kind) {
		return nil, fmt.Errorf("%w: %s can READ %s and %s, and not %.40q %.40q", errNotAllowed, managementNode, hubType, partitionType, operation, kind)
	}
	auth, hub, err := q.authorize(ctx)
	if err != nil {
		return nil, err
	}
	e, entries := amqptype.Encoder(nil).Map()
	e = e.String("name").String(hub.Name).String("type").String(kind)
	if kind == hubType {
		return appendHub(e, hub).End(entries, 2*6), nil
	}
	index, err := cluster.ParsePartition(q.property("partition"))
	if err != nil {
		return nil, err
	}
	if e, err = appendPartition(ctx, e, auth, broker.TopicRef{ID: hub.ID}, index); err != nil {
		return nil, err
	}
	return e.End(entries, 2*8), nil
}

// authorize prefers the request's own token, which is all that the .NET SDK sends.
func (q *request) authorize(ctx context.Context) (*broker.Session, *cluster.Topic, error) {
	c, entity := q.link.session.conn, access.Entity{Topic: q.property("name"), Below: managementNode}
	if entity.Topic == "" || len(entity.Topic) > maxName {
		return nil, nil, fmt.Errorf("%w: the request must name a hub", errArgument)
	}
	token := q.Application.Get("security_token")
	if descriptor, _ := token.Described(); descriptor != nil {
		token = descriptor // as older Python SDKs send it
	}
	if token.Text() == "" {
		return c.authorize(ctx, entity, access.DescribeTopic)
	}
	return c.openHub(ctx, c.byToken(grant{token: token.Text()}, entity), entity, access.DescribeTopic)
}

func appendHub(e amqptype.Encoder, hub *cluster.Topic) amqptype.Encoder {
	ids := make([]string, len(hub.Partitions))
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	e = e.String("created_at").Timestamp(hub.Created.UnixMilli())
	e = e.String("partition_count").Int(int32(len(ids))).String("partition_ids").Strings(ids...)
	return e.String("georeplication_factor").Int(1)
}

func appendPartition(ctx context.Context, e amqptype.Encoder, auth *broker.Session, hub broker.TopicRef, index int32) (amqptype.Encoder, error) {
	queries := []peer.Query{{Topic: hub, Partition: index, Epoch: record.NoEpoch, Ask: peer.AskEnd}}
	if auth.Lookup(ctx, queries); queries[0].Err != nil {
		return nil, queries[0].Err
	}
	log := queries[0].Status
	last, err := auth.LastEvent(ctx, hub, index, log.Stable)
	if err != nil {
		return nil, err
	}
	begin := int64(log.Start)
	if log.End == 0 {
		begin = -1 // as Azure has it for a partition that was never used
	}
	e = e.String("partition").String(strconv.Itoa(int(index))).String("begin_sequence_number").Long(begin)
	e = appendLastEnqueued(e, last, amqptype.Encoder.String)
	return e.String("is_partition_empty").Bool(last.Offset < log.Start), nil
}
