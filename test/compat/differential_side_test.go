package compat

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A side is one of the two servers. It hides what may differ between correct servers: where a request must go, how soon
// it can be answered, and the ids that a server makes up, which its callers know by aliases.
type side struct {
	t     *testing.T
	nodes []wire
	spare []wire // for a request that is answered after later ones
	at    int    // the node that gave the last answer

	addresses []string
	versions  map[int16]kmsg.ApiVersionsResponseApiKey
	settled   int

	topics    aliases[[16]byte]
	producers aliases[int64]
	members   aliases[string]
}

// settleTopic takes the changes that show how far a node is.
const settleTopic = "settle"

func newSide(t *testing.T, s site) *side {
	d := &side{t: t, addresses: s.addresses, versions: map[int16]kmsg.ApiVersionsResponseApiKey{}}
	for _, address := range s.addresses {
		d.nodes, d.spare = append(d.nodes, s.dial(t, address)), append(d.spare, s.dial(t, address))
	}
	for _, api := range d.nodes[0].call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		d.versions[api.ApiKey] = api
	}
	s.admin(t).createTopic(settleTopic, 1)
	for kind := range int8(2) { // Kafka makes its internal topics when it is first asked for a coordinator.
		d.call(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "any", CoordinatorType: kind})
	}
	return d
}

// aliases lists ids in the order in which they first came up.
type aliases[ID comparable] []ID

// swap turns an id into its alias, or back. What has no alias going out is the caller's own invention, and passes.
func (a *aliases[ID]) swap(id *ID, alias func(int) ID, outgoing bool) {
	for i, known := range *a {
		if outgoing && alias(i) == *id {
			*id = known
			return
		}
	}
	if !outgoing {
		if !slices.Contains(*a, *id) {
			*a = append(*a, *id)
		}
		*id = alias(slices.Index(*a, *id))
	}
}

func topicAlias(i int) [16]byte { return [16]byte{15: byte(100 + i)} }
func producerAlias(i int) int64 { return int64(100 + i) }
func memberAlias(i int) string  { return "member-" + strconv.Itoa(i) }

// Ids that are the same on both sides.
var unknownTopicID = [16]byte{15: 99}

const ownMemberPrefix = "own-"

func (d *side) forget() { d.topics, d.producers, d.members = nil, nil, nil }

func (d *side) translate(message any, outgoing bool) {
	walkFields(reflect.ValueOf(message), "", func(path string, field reflect.Value) {
		switch value := field.Addr().Interface().(type) {
		case *[16]byte:
			if *value != [16]byte{} && *value != unknownTopicID {
				d.topics.swap(value, topicAlias, outgoing)
			}
		case *int64:
			if strings.Contains(path, "ProducerID") && *value >= 0 {
				d.producers.swap(value, producerAlias, outgoing)
			}
		case *string:
			if (strings.HasSuffix(path, "MemberID") || path == "LeaderID") && *value != "" && !strings.HasPrefix(*value, ownMemberPrefix) {
				d.members.swap(value, memberAlias, outgoing)
			}
		case *[]byte:
			if strings.HasSuffix(path, ".Records") {
				d.translateBatch(*value)
			} else if strings.HasSuffix(path, ".RecordBatches") {
				*value = []byte(batchesText(*value, d.translate))
			}
		}
	})
}

// Positions in a record batch.
const (
	batchLengthEnd  = 12
	batchChecksum   = 17
	batchAttributes = 21
	batchProducer   = 43
	batchHeaderEnd  = 61
)

func batchSum(batch []byte) uint32 {
	return crc32.Checksum(batch[batchAttributes:], crc32.MakeTable(crc32.Castagnoli))
}

// translateBatch leaves the checksum as right or as wrong as it was.
func (d *side) translateBatch(batch []byte) {
	if len(batch) < batchHeaderEnd {
		return
	}
	flaw, id := binary.BigEndian.Uint32(batch[batchChecksum:])^batchSum(batch), int64(binary.BigEndian.Uint64(batch[batchProducer:]))
	d.producers.swap(&id, producerAlias, true)
	binary.BigEndian.PutUint64(batch[batchProducer:], uint64(id))
	binary.BigEndian.PutUint32(batch[batchChecksum:], batchSum(batch)^flaw)
}

// onWire is a copy with only what the request's version has.
func onWire(t *testing.T, request kmsg.Request) kmsg.Request {
	sent := kmsg.RequestForKey(request.Key())
	sent.SetVersion(request.GetVersion())
	require.NoError(t, sent.ReadFrom(request.AppendTo(nil)))
	return sent
}

func (d *side) own(request kmsg.Request) kmsg.Request {
	sent := onWire(d.t, request)
	d.translate(sent, true)
	return sent
}

// passingCodes mean "not here" or "not yet".
var passingCodes = []int16{
	kerr.NotLeaderForPartition.Code, kerr.LeaderNotAvailable.Code, kerr.NotEnoughReplicas.Code, kerr.ConcurrentTransactions.Code,
	kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code,
}

// call asks the nodes in turn until one has a lasting answer.
func (d *side) call(request kmsg.Request) (response kmsg.Response) {
	sent := d.own(request)
	await(d.t, func() error {
		for range d.nodes {
			response = d.nodes[d.at].call(sent)
			if !slices.ContainsFunc(errorCodes(response), func(code int16) bool { return slices.Contains(passingCodes, code) }) {
				return nil
			}
			d.at = (d.at + 1) % len(d.nodes)
		}
		return fmt.Errorf("%s answers %s with %v", d.addresses, requestText(request), errorCodes(response))
	})
	if fetched, ok := response.(*kmsg.FetchResponse); ok {
		dropUnreachedAborts(fetched)
	}
	d.translate(response, false)
	return response
}

// dropUnreachedAborts drops transactions that begin after all the events of a reply. A server may list them or not.
func dropUnreachedAborts(response *kmsg.FetchResponse) {
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return a.FirstOffset >= p.LastStableOffset
			})
		}
	}
}

// begin sends a request to the node of the last answer, and returns a function that waits for its own.
func (d *side) begin(request kmsg.Request) func() kmsg.Response {
	node := d.spare[d.at]
	node.send(d.own(request))
	return func() kmsg.Response {
		response := node.receive(request)
		d.translate(response, false)
		return response
	}
}

// settle waits until the changes so far are in force on every node. A Kafka node shows a change before it has acted on
// it, so that takes two more.
func (d *side) settle() {
	for range 2 {
		d.settled++
		mark := strconv.Itoa(d.settled)
		d.call(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: settleTopic,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.bytes", Value: &mark}},
		}}})
		question := &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: settleTopic, ConfigNames: []string{"retention.bytes"},
		}}}
		for _, node := range d.nodes {
			d.until("a change is in force", func() bool {
				return *node.call(question).(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value == mark
			})
		}
	}
}

// until is await at a pace that suits thousands of short waits.
func (d *side) until(what string, holds func() bool) {
	for deadline, poll := time.Now().Add(*patience), time.Tick(2*time.Millisecond); !holds(); {
		require.True(d.t, (<-poll).Before(deadline), "gave up waiting until %s at %s", what, d.addresses)
	}
}
