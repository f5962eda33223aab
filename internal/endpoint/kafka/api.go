package kafka

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An api is one kind of request and the versions of it that are advertised.
type api struct {
	key      kmsg.Key
	min, max int16
	// answer runs the request and writes its reply. An error closes the connection.
	answer func(c *client, call *call) error
	// seconds holds its prometheus.Observer once it has been asked for. Only a table's own apis have it.
	seconds *atomic.Value
}

// observe records how long a call has taken to answer.
func (call *call) observe() {
	a := call.api
	if a.seconds == nil {
		return
	}
	seconds, ok := a.seconds.Load().(prometheus.Observer)
	if !ok {
		seconds = call.client.server.broker.RequestSeconds().WithLabelValues(a.key.Name())
		a.seconds.Store(seconds)
	}
	seconds.Observe(time.Since(call.began).Seconds())
}

// serve lists a handler for these versions of the request type that it takes.
// The version of its response is set for it.
func serve[R kmsg.Request](minVersion, maxVersion int16, handle func(context.Context, *client, R) kmsg.Response) api {
	var zero R
	return api{
		key: kmsg.Key(zero.Key()), min: minVersion, max: maxVersion,
		answer: func(c *client, call *call) error {
			c.reply(call.header, handle(c.ctx, c, call.request.(R)))
			return nil
		},
	}
}

// apiTable is indexed by key, and holds nil for what is not served.
type apiTable [kmsg.MaxKey + 1]*api

func newAPITable(lists ...[]api) (table apiTable) {
	for _, list := range lists {
		for _, a := range list {
			if table[a.key] != nil {
				panic(fmt.Sprintf("kafka: %s has two handlers", a.key.Name()))
			}
			a.seconds = new(atomic.Value)
			table[a.key] = &a
		}
	}
	return table
}

func (t *apiTable) find(key kmsg.Key, version int16) (*api, error) {
	if key < 0 || int(key) >= len(t) || t[key] == nil {
		return nil, fmt.Errorf("%w: API key %d is not served", errProtocol, key)
	}
	a := t[key]
	switch {
	case key == kmsg.ApiVersions && version > a.max:
		return &futureAPIVersions, nil
	case version < a.min || version > a.max, key == kmsg.Produce && version < firstProduceVersion:
		return nil, fmt.Errorf("%w: version %d of %s is not served", errProtocol, version, key.Name())
	}
	return a, nil
}
