// Package bridge serves the HTTP API of Strimzi's Kafka bridge.
//
// No node holds a consumer. Its settings, its place in its group and its positions
// are one entry of the ledger, which each request reads and replaces by
// compare-and-set. So any node serves it, and of two requests at once only one counts.
// To its group it is a member like any other (KIP-848), which beats when it polls.
package bridge

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"caudal/internal/broker"
	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
)

const (
	prefix      = "/bridge"
	controlType = "application/vnd.kafka.v2+json"

	maxControlBody = 1 << 20
	// workTimeout is below the HTTP server's own, so that the client still gets an answer.
	workTimeout = 20 * time.Second
)

// Bridge serves Routes. All fields are required.
type Bridge struct {
	Gate    *web.Gate
	Budget  *memory.Budget
	Version string
	// Stopping ends the polls that are waiting.
	Stopping func() bool
	Logger   *slog.Logger
}

// call is a request that has logged in.
type call struct {
	*Bridge
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	session *broker.Session
}

// Routes are the API. A handler either answers or returns an error.
func (b *Bridge) Routes() web.Routes {
	const topic, consumer = "/topics/{topic}", "/consumers/{group}/instances/{name}"
	routes := web.Routes{}
	for pattern, handle := range map[string]func(*call) error{
		"GET /{$}":                     (*call).version,
		"GET /topics":                  (*call).listTopics,
		"POST /admin/topics":           (*call).createTopic,
		"GET " + topic:                 (*call).getTopic,
		"POST " + topic:                (*call).send,
		"GET " + topic + "/partitions": (*call).listPartitions,

		"GET " + topic + "/partitions/{partition}":         (*call).getPartition,
		"POST " + topic + "/partitions/{partition}":        (*call).send,
		"GET " + topic + "/partitions/{partition}/offsets": (*call).getOffsets,

		"POST /consumers/{group}":                   (*call).createConsumer,
		"DELETE " + consumer:                        (*call).deleteConsumer,
		"POST " + consumer + "/subscription":        (*call).subscribe,
		"GET " + consumer + "/subscription":         (*call).listSubscription,
		"DELETE " + consumer + "/subscription":      (*call).unsubscribe,
		"POST " + consumer + "/assignments":         (*call).assign,
		"GET " + consumer + "/records":              (*call).poll,
		"POST " + consumer + "/offsets":             (*call).commit,
		"POST " + consumer + "/positions":           (*call).seek,
		"POST " + consumer + "/positions/beginning": (*call).seekToBeginning,
		"POST " + consumer + "/positions/end":       (*call).seekToEnd,
	} {
		routes[strings.Replace(pattern, " ", " "+prefix, 1)] = b.serve(handle)
	}
	return routes
}

func (b *Bridge) serve(handle func(*call) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), workTimeout)
		defer cancel()
		c := &call{Bridge: b, ctx: ctx, w: w, r: r}
		var err error
		if c.session, err = b.Gate.Login(r); err == nil {
			err = handle(c)
		}
		if err != nil {
			failure := c.describe(err)
			web.Reply(w, failure.Code, controlType, failure)
		}
	}
}

func (c *call) answer(body any) error {
	web.Reply(c.w, http.StatusOK, controlType, body)
	return nil
}

// finish answers a request that has no result, unless it has failed.
func (c *call) finish(err error) error {
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// decode reads a body that is not records. One that is empty leaves into alone.
func (c *call) decode(into any) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	return web.Decode(c.r, maxControlBody, into)
}

func (c *call) version() error { return c.answer(map[string]string{"bridge_version": c.Version}) }
