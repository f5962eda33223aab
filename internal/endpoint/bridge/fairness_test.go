package bridge_test

import (
	"fmt"
	"slices"
	"strings"
)

// holdingAll makes a topic, and a consumer that is assigned all of it.
func holdingAll(c client, topic string, partitions int) string {
	c.topic(topic, partitions)
	var all []string
	for p := range partitions {
		all = append(all, fmt.Sprintf(`{"topic":%q,"partition":%d}`, topic, p))
	}
	consumer := c.consumer(topic, "a", "")
	c.want(204, "POST "+consumer+"/assignments", `{"partitions":[`+strings.Join(all, ",")+`]}`)
	return consumer
}

// wantServed needs partition 1 to get its turn, though the busy ones have news at every poll.
func wantServed(c client, topic, consumer, query string, busy ...int) {
	c.t.Helper()
	for range 4 {
		for _, p := range busy {
			c.want(200, fmt.Sprintf("POST /topics/%s/partitions/%d", topic, p), numbers(0, 1))
		}
		if slices.ContainsFunc(c.poll(consumer, query), func(r polled) bool { return r.Partition == 1 }) {
			return
		}
	}
	c.t.Error("partition 1 is never read")
}

func servesARecordThatNeedsAWholeAnswer(c client) {
	consumer := holdingAll(c, "whole", 2)
	c.want(200, "POST /topics/whole/partitions/1", `{"records":[{"value":"`+strings.Repeat("x", 300)+`"}]}`)
	wantServed(c, "whole", consumer, "max_bytes=460", 0)
}

func servesABatchThatNeedsAWholeRead(c client) {
	consumer := holdingAll(c, "batch", 3)
	c.want(200, "POST /topics/batch/partitions/1", numbers(0, 200))
	wantServed(c, "batch", consumer, "max_bytes=500", 0, 2)
}

func resetsBesideABusyPartition(c client) {
	consumer := holdingAll(c, "lost", 2)
	c.want(200, "POST /topics/lost/partitions/1", numbers(0, 1))
	c.want(204, "POST "+consumer+"/positions", `{"offsets":[{"topic":"lost","partition":1,"offset":99}]}`)
	wantServed(c, "lost", consumer, "", 0)
}

// Otherwise a consumer that lost its partitions before its second poll would begin at a later end.
func commitsWhereItBegins(c client) {
	c.topic("begins", 1)
	c.want(200, "POST /topics/begins", numbers(0, 3))
	consumer := assigned(c, "begins", `,"auto.offset.reset":"latest"`)
	c.wantValues(consumer, "timeout=0")
	c.wantCommitted("begins", "begins", 3)
}
