package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	faultLogPeriod  = time.Minute
	faultsPerPeriod = 100
)

// A faultLog remembers which failed reads the operator was told of lately.
// Clients retry many times a second, and Fetch has no field for a message.
type faultLog struct {
	mu    sync.Mutex
	since time.Duration
	seen  map[string]bool
}

// logReadFault logs err if the server is to blame for it, and not the request.
func (c *client) logReadFault(id topicPartition, err error) {
	code := errorCode(err)
	if code != kerr.KafkaStorageError.Code && code != kerr.UnknownServerError.Code {
		return
	}
	if s := c.server; s.faults.isNews(err.Error(), s.now()) {
		name := id.topic.Name
		if topic, err := c.session.Topic(id.topic); err == nil {
			name = topic.Name
		}
		s.logger.Error("cannot read a partition", "namespace", c.session.Namespace(), "topic", name, "partition", id.index, "error", err)
	}
}

func (l *faultLog) isNews(fault string, now time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil || now-l.since > faultLogPeriod {
		l.since, l.seen = now, map[string]bool{}
	}
	if l.seen[fault] || len(l.seen) == faultsPerPeriod {
		return false
	}
	l.seen[fault] = true
	return true
}
