package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// The kinds of election (KIP-460).
const (
	preferredElection = 0
	uncleanElection   = 1
)

var (
	errHasLeader    = errors.New("the partition has a leader")
	errNoUnclean    = errors.New("a copy that may lack acknowledged events leads only after 'caudal cluster recover'")
	errElectionType = fmt.Errorf("%w: unknown election type", errNonsense)
)

// electLeaders serves versions 0 to 2, of which 1 adds the kind of election. An
// unclean one never finds an eligible copy.
func electLeaders(ctx context.Context, c *client, req *kmsg.ElectLeadersRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	asked := selectionOf(req.Topics, func(t kmsg.ElectLeadersRequestTopic) (string, []int32) { return t.Topic, t.Partitions })
	partitions := slices.SortedFunc(maps.Keys(asked), func(a, b broker.TopicPartition) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	if asked == nil {
		for _, t := range c.session.TopicsFor(access.AlterPlacement) {
			for i := range asked.in(t) {
				partitions = append(partitions, broker.TopicPartition{Topic: t.Name, Partition: i})
			}
		}
	}
	resp := kmsg.NewPtrElectLeadersResponse()
	resp.ErrorCode = errorCode(c.session.AuthorizePlacing())
	for i, err := range c.elect(ctx, req.ElectionType, partitions) {
		// Like Kafka, it keeps quiet about those that nobody named and that needed nothing.
		if asked == nil && (errors.Is(err, cluster.ErrAlreadyLeads) || errors.Is(err, errHasLeader)) {
			continue
		}
		if last := len(resp.Topics) - 1; last < 0 || resp.Topics[last].Topic != partitions[i].Topic {
			resp.Topics = append(resp.Topics, kmsg.ElectLeadersResponseTopic{Topic: partitions[i].Topic})
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{
			Partition: partitions[i].Partition, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		})
	}
	return resp
}

func (c *client) elect(ctx context.Context, kind int8, partitions []broker.TopicPartition) []error {
	if kind == preferredElection {
		return c.session.ElectPreferred(ctx, partitions)
	}
	refusals := make([]error, len(partitions))
	for i, p := range partitions {
		switch leader, err := c.session.LeaderToAlter(p); {
		case kind != uncleanElection:
			refusals[i] = errElectionType
		case err != nil:
			refusals[i] = err
		case leader.Node != cluster.NoNode:
			refusals[i] = errHasLeader
		default:
			refusals[i] = errNoUnclean
		}
	}
	return refusals
}
