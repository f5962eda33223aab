package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"

	"caudal/test/harness"
)

type object = map[string]any

func encode(body any) string {
	data, _ := json.Marshal(body) // The tests give it nothing that it refuses.
	return string(data)
}

// webClient keeps no connection, since Go would repeat a poll whose old connection broke, and so pass over its answer.
func (c *traffic) webClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true}}
}

func (c *traffic) post(node int, path, mediaType, body string) harness.Call {
	return harness.Call{Client: c.webClient(), Method: http.MethodPost, URL: "http://" + c.whole.httpAddresses[node] + path, MediaType: mediaType, Body: body}
}

// hubSender uses Event Hubs' send API.
func (c *traffic) hubSender(_ context.Context, node int) (sender, error) {
	return func(ctx context.Context, id eventID) (int64, error) {
		_, err := c.post(node, fmt.Sprintf("/%s/partitions/%d/messages", topic, id.partition()), "application/octet-stream", string(id.value())).Do(ctx)
		return unknownOffset, err
	}, nil
}

func (c *traffic) bridgeSender(_ context.Context, node int) (sender, error) {
	return func(ctx context.Context, id eventID) (int64, error) {
		var answer struct {
			Offsets [1]struct {
				Offset  *int64
				Message string
			}
		}
		body := encode(object{"records": []object{{"partition": id.partition(), "value": id.value()}}})
		if err := c.post(node, "/bridge/topics/"+topic, harness.BridgeBinary, body).Decode(ctx, &answer); err != nil {
			return 0, err
		} else if answer.Offsets[0].Offset == nil {
			return 0, fmt.Errorf("refused: %s", answer.Offsets[0].Message)
		}
		return *answer.Offsets[0].Offset, nil
	}, nil
}

// pollBridge makes a new consumer, since a poll that was given up may still move the old one.
func (c *traffic) pollBridge(ctx context.Context, node int) error {
	name := fmt.Sprint(rand.Uint64())
	consumer := "/bridge/consumers/web/instances/" + name
	var assigned, positions []object
	for p, next := range c.nextOffsets(polling) {
		assigned, positions = append(assigned, object{"topic": topic, "partition": p}), append(positions, object{"topic": topic, "partition": p, "offset": next})
	}
	for _, step := range []struct {
		path string
		body object
	}{
		{"/bridge/consumers/web", object{"name": name, "enable.auto.commit": false, "auto.offset.reset": "none"}},
		{consumer + "/assignments", object{"partitions": assigned}},
		{consumer + "/positions", object{"offsets": positions}},
	} {
		if _, err := c.post(node, step.path, harness.BridgeControl, encode(step.body)).Do(ctx); err != nil {
			return err
		}
	}
	poll := c.post(node, consumer+"/records?timeout=200", harness.BridgeBinary, "")
	for poll.Method = http.MethodGet; rest(ctx, 2*thinkTime); {
		var records []struct {
			Partition int32
			Offset    int64
			Value     []byte
		}
		if err := poll.Decode(ctx, &records); err != nil {
			return err
		}
		for _, r := range records {
			c.promise(activity{polling, int(r.Partition)}, sightValue(r.Value, r.Partition, r.Offset))
		}
	}
	return nil
}
