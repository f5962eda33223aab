package kafka

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
)

// consumerGroupHeartbeat serves ConsumerGroupHeartbeat 0 and 1 (KIP-848). Version 1
// added patterns, and has the client choose its member id (KIP-1082).
func consumerGroupHeartbeat(ctx context.Context, c *client, req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	var result group.BeatResult
	err := checkNotBlank(req)
	if err == nil {
		result, err = c.session.Beat(ctx, req.Group, c.beatRequest(req))
	}
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	if resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err); err != nil {
		return resp
	}
	resp.MemberID, resp.MemberEpoch = &result.MemberID, result.Epoch
	resp.HeartbeatIntervalMillis = int32(result.Interval.Milliseconds())
	if result.Assignment.Given {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for _, share := range result.Assignment.Value {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{
				TopicID: c.session.PublicID(share.TopicID), Partitions: share.Partitions,
			})
		}
	}
	return resp
}

func checkNotBlank(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	if blank(req.InstanceID) || blank(req.RackID) || req.Version >= 1 && blank(&req.MemberID) {
		return fmt.Errorf("%w: its member id, instance id or rack is blank", group.ErrInvalidRequest)
	}
	return nil
}

func (c *client) beatRequest(req *kmsg.ConsumerGroupHeartbeatRequest) group.Beat {
	text := func(s *string) group.Optional[string] {
		return group.Optional[string]{Value: emptyIfNull(s), Given: s != nil}
	}
	r := group.Beat{
		Caller:   groupCaller(req.MemberID, req.InstanceID, req.MemberEpoch),
		ClientID: c.clientID, ClientHost: c.memberHost(),
		Pattern: text(req.SubscribedTopicRegex), Rack: text(req.RackID), Assignor: text(req.ServerAssignor),
	}
	if req.RebalanceTimeoutMillis != -1 {
		r.RebalanceTimeout.Value, r.RebalanceTimeout.Given = time.Duration(req.RebalanceTimeoutMillis)*time.Millisecond, true
	}
	r.Topics.Value, r.Topics.Given = req.SubscribedTopicNames, req.SubscribedTopicNames != nil
	r.Owned.Given = req.Topics != nil
	for _, t := range req.Topics {
		r.Owned.Value = append(r.Owned.Value, group.Share{TopicID: c.session.OwnID(t.TopicID), Partitions: t.Partitions})
	}
	return r
}
