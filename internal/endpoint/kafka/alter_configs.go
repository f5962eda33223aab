package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// configEdit is what either request asks of one resource.
type configEdit struct {
	configResource
	changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
}

// alterConfigs serves versions 0 to 2. It replaces all of a topic's settings:
// those that it does not name return to their defaults.
func alterConfigs(ctx context.Context, c *client, req *kmsg.AlterConfigsRequest) kmsg.Response {
	edits := make([]configEdit, len(req.Resources))
	for i, r := range req.Resources {
		edits[i].configResource = configResource{r.ResourceType, r.ResourceName}
		for _, config := range r.Configs {
			edits[i].changes = append(edits[i].changes, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: config.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: config.Value,
			})
		}
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, answer := range c.editConfigs(ctx, edits, broker.Alteration{Reset: true, DryRun: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(answer))
	}
	return resp
}

// incrementalAlterConfigs serves versions 0 and 1 (KIP-339). It changes only
// the settings that it names.
func incrementalAlterConfigs(ctx context.Context, c *client, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	edits := make([]configEdit, len(req.Resources))
	for i, r := range req.Resources {
		edits[i] = configEdit{configResource{r.ResourceType, r.ResourceName}, r.Configs}
	}
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	resp.Resources = c.editConfigs(ctx, edits, broker.Alteration{DryRun: req.ValidateOnly})
	return resp
}

func (c *client) editConfigs(ctx context.Context, edits []configEdit, how broker.Alteration) []kmsg.IncrementalAlterConfigsResponseResource {
	_, count := distinct(edits, func(e configEdit) configResource { return e.configResource })
	return changeEach(ctx, edits, func(ctx context.Context, e configEdit) kmsg.IncrementalAlterConfigsResponseResource {
		err := errNamedTwice
		if count[e.configResource] == 1 {
			err = c.editConfig(ctx, e, how)
		}
		return kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: e.kind, ResourceName: e.name, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		}
	})
}

func (c *client) editConfig(ctx context.Context, e configEdit, how broker.Alteration) error {
	if e.clearsThrottles() {
		return nil
	}
	if e.kind != kmsg.ConfigResourceTypeTopic || e.name == "" {
		return fmt.Errorf("%w: only a named topic's settings can be changed; a node takes its own from flags at start", errNonsense)
	}
	seen := map[string]bool{}
	for _, config := range e.changes {
		change := cluster.ConfigChange{Name: config.Name, Op: cluster.ConfigOp(config.Op)}
		switch {
		case seen[config.Name]:
			return fmt.Errorf("%w: it changes %.100q more than once", errNonsense, config.Name)
		case config.Value != nil:
			change.Value = *config.Value
		case change.Op != cluster.DeleteConfig:
			return fmt.Errorf("%w: %.100q has a null value", errNonsense, config.Name)
		}
		seen[config.Name] = true
		how.Changes = append(how.Changes, change)
	}
	_, err := c.session.AlterTopic(ctx, e.name, how)
	return err
}

// brokerThrottles are never set, so they are already as whoever deletes them wants.
var brokerThrottles = []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second"}

// clearsThrottles recognises what kafka-reassign-partitions.sh --verify ends with.
func (e configEdit) clearsThrottles() bool {
	return e.kind == kmsg.ConfigResourceTypeBroker && len(e.changes) > 0 &&
		!slices.ContainsFunc(e.changes, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
			return c.Op != kmsg.IncrementalAlterConfigOpDelete || !slices.Contains(brokerThrottles, c.Name)
		})
}
