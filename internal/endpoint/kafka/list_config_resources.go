package kafka

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
)

var configResourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig,
	kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics, // of which there are none
}

// listConfigResources serves versions 0 and 1 (KIP-1142). Version 0 lists only
// subscriptions to client metrics.
func listConfigResources(_ context.Context, c *client, req *kmsg.ListConfigResourcesRequest) kmsg.Response {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	if resp.ErrorCode = errorCode(c.session.Authorize(access.DescribeClusterSettings, "")); resp.ErrorCode != 0 || req.Version == 0 {
		return resp
	}
	for _, kind := range req.ResourceTypes {
		if !slices.Contains(configResourceTypes, kmsg.ConfigResourceType(kind)) {
			resp.ErrorCode = kerr.UnsupportedVersion.Code
			return resp
		}
	}
	for _, kind := range configResourceTypes {
		if len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind)) {
			for _, name := range c.configResources(kind) {
				resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
			}
		}
	}
	return resp
}

func (c *client) configResources(kind kmsg.ConfigResourceType) (names []string) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		for _, t := range c.session.TopicsFor(access.DescribeTopicSettings) {
			names = append(names, t.Name)
		}
	case kmsg.ConfigResourceTypeBroker:
		for _, b := range c.brokers() {
			names = append(names, strconv.Itoa(int(b.NodeID)))
		}
	case kmsg.ConfigResourceTypeGroupConfig:
		names = c.session.TunedGroups()
	}
	return names
}
