package kafka

import (
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// configEdit is what either request asks of one resource.
type configEdit struct {
	configResource
	changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
}

// alterConfigs serves versions 0 to 2. It replaces all of a resource's settings:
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
	switch {
	case e.kind == kmsg.ConfigResourceTypeBroker:
		// Any node takes the change, so unlike Kafka it need not be that broker.
		if id, err := strconv.ParseUint(e.name, 10, 31); e.name != "" && (err != nil || e.name != fmt.Sprint(id)) {
			return fmt.Errorf("%w: %.32q is no broker's id", errNonsense, e.name)
		}
		return c.session.AlterNode(ctx, e.name, how)
	case e.kind != kmsg.ConfigResourceTypeTopic && e.kind != kmsg.ConfigResourceTypeGroupConfig:
		return errNoSettings
	case e.name == "":
		return errUnnamed
	case e.kind == kmsg.ConfigResourceTypeGroupConfig:
		return c.session.AlterGroup(ctx, e.name, how)
	}
	_, err := c.session.AlterTopic(ctx, e.name, how)
	return err
}
