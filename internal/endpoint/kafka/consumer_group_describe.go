package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
)

// consumerGroupDescribe serves ConsumerGroupDescribe 0 and 1 (KIP-848). Version 1
// says which members are classic (KIP-1099). A classic group is "not found", which
// sends clients on to DescribeGroups.
func consumerGroupDescribe(ctx context.Context, c *client, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	resp.Groups = answerGroups(req.Groups, itself, func(name string) kmsg.ConsumerGroupDescribeResponseGroup {
		return c.describeModernGroup(ctx, name, req.IncludeAuthorizedOperations)
	})
	return resp
}

func (c *client) describeModernGroup(ctx context.Context, name string, withOperations bool) kmsg.ConsumerGroupDescribeResponseGroup {
	g := kmsg.NewConsumerGroupDescribeResponseGroup()
	g.Group = name
	d, err := c.session.DescribeModernGroup(ctx, name)
	if g.ErrorCode, g.ErrorMessage = errorCode(err), errorMessage(err); err != nil {
		return g
	}
	g.State, g.Epoch, g.AssignmentEpoch, g.AssignorName = d.State.String(), d.Generation, d.TargetEpoch, d.Protocol
	for _, m := range d.Members {
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.MemberID, InstanceID: nullIfEmpty(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost,
			RackID: nullIfEmpty(m.Standing.Rack), MemberEpoch: m.Standing.Epoch,
			SubscribedTopics: m.Standing.Topics, SubscribedTopicRegex: &m.Standing.Pattern,
			Assignment: c.describeShares(m.Standing.Held), TargetAssignment: c.describeShares(m.Standing.Target),
		}
		if !m.Standing.Classic {
			member.MemberType = 1
		}
		g.Members = append(g.Members, member)
	}
	if withOperations {
		g.AuthorizedOperations = c.session.Operations(cluster.GroupResource, name)
	}
	return g
}

func (c *client) describeShares(shares []group.Share) (a kmsg.Assignment) {
	for _, s := range shares {
		a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: c.session.PublicID(s.TopicID), Topic: s.Topic, Partitions: s.Partitions})
	}
	return a
}
