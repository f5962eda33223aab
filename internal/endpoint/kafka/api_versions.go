package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// features are fixed, so their epoch is too (KIP-584).
var features = []struct {
	name  string
	level int16
}{
	{"group.version", 1},       // KIP-848
	{"transaction.version", 2}, // KIP-890
}

const featuresEpoch = 1

// apiVersions serves ApiVersions 0 to 4.
func apiVersions(_ context.Context, c *client, _ *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	for _, a := range c.server.apis {
		if a != nil {
			resp.ApiKeys = append(resp.ApiKeys, a.advertised())
		}
	}
	resp.FinalizedFeaturesEpoch = featuresEpoch
	for _, f := range features {
		// Older Java clients cannot read a range that starts at 0.
		resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
			Name: f.name, MinVersion: f.level, MaxVersion: f.level,
		})
		resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
			Name: f.name, MinVersionLevel: f.level, MaxVersionLevel: f.level,
		})
	}
	return resp
}

// futureAPIVersions answers a version whose body is unknown. The reply has the
// layout of version 0 and tells the client which versions to try (KIP-511).
var futureAPIVersions = api{
	key: kmsg.ApiVersions,
	answer: func(c *client, call *call) error {
		resp := kmsg.NewPtrApiVersionsResponse()
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		resp.ApiKeys = append(resp.ApiKeys, c.server.apis[kmsg.ApiVersions].advertised())
		c.reply(header{key: kmsg.ApiVersions, correlationID: call.correlationID}, resp)
		return nil
	},
}

func (a *api) advertised() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: a.key.Int16(), MinVersion: a.min, MaxVersion: a.max}
}
