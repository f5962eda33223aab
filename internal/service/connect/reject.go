package connect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"caudal/internal/record"
)

// Where a record was rejected, in the names of Connect's Stage.
const (
	pollStage      = "TASK_POLL"
	putStage       = "TASK_PUT"
	keyStage       = "KEY_CONVERTER"
	valueStage     = "VALUE_CONVERTER"
	transformStage = "TRANSFORMATION"
	produceStage   = "KAFKA_PRODUCE"
)

const deadLetterPrefix = "__connect.errors."

// rejection is a record that cannot be handled, as it was before any conversion. As an error it stops the task.
type rejection struct {
	record.Record
	topic string
	// stored says that it is a sink's, and so has a partition and an offset.
	stored    bool
	partition int32

	stage, by string
	// reason is not unwrapped: nothing in it may make the task retry.
	reason error
}

func (r rejection) Error() string {
	what := fmt.Sprintf("a record for the topic %.250q", r.topic)
	if r.stored {
		what = fmt.Sprintf("the record at offset %d in partition %d of %s", r.Offset, r.partition, r.topic)
	}
	return fmt.Sprintf("%s cannot be handled (%s): %v", what, r.stage, r.reason)
}

func (a *attempt) tolerates() bool { return a.config[toleranceSetting] == "all" }

// reject adds the record to the transaction as a dead letter, or returns it as the error that stops the task.
func (w *writer) reject(ctx context.Context, r rejection) error {
	if !w.tolerates() {
		return r
	}
	t, err := w.topic(ctx, w.config[deadTopicSetting])
	if err != nil {
		return fmt.Errorf("%w; it was needed since %s", err, r.Error())
	}
	if w.config.Bool(logSetting) {
		details := []any{"reason", w.trace(r)}
		if w.config.Bool(logValuesSetting) {
			details = append(details, "value", fmt.Sprintf("%.200s", r.Value))
		}
		w.logger.Warn("a record goes to the dead-letter topic", details...)
	}
	letter := r.Record
	if now := time.Now().UnixMilli(); letter.Timestamp < 0 || letter.Timestamp > now {
		letter.Timestamp = now
	}
	if w.config.Bool(deadHeadersSetting) {
		letter.Headers = slices.Concat(letter.Headers, w.explain(r))
	}
	if err := w.add(ctx, t, letter); err != nil {
		return err
	}
	w.tally.deadLetters++
	return nil
}

func (w *writer) explain(r rejection) (headers []record.Header) {
	add := func(name, value string) {
		headers = append(headers, record.Header{Key: deadLetterPrefix + name, Value: []byte(value)})
	}
	if add("topic", r.topic); r.stored {
		add("partition", strconv.Itoa(int(r.partition)))
		add("offset", strconv.FormatInt(int64(r.Offset), 10))
	}
	add("connector.name", w.Name)
	add("task.id", strconv.Itoa(w.Task))
	add("stage", r.stage)
	add("class.name", r.by)
	// Go's errors have no classes. This is the one that Connect has for a record at fault.
	add("exception.class.name", "org.apache.kafka.connect.errors.DataException")
	add("exception.message", w.trace(r.reason))
	add("exception.stacktrace", w.trace(r))
	return headers
}
