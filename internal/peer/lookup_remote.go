package peer

import (
	"context"

	"caudal/internal/record"
)

const lookupCall = "lookup"

type question struct {
	Topic          [16]byte
	Partition      int32
	Ask            Ask
	Timestamp      int64
	Epoch, OfEpoch record.Epoch
}

func (r *Router) lookupRemote(ctx context.Context, node int32, queries []located) {
	questions := make([]question, len(queries))
	for i, q := range queries {
		questions[i] = question{q.topic.ID, q.Partition, q.Ask, q.Timestamp, q.Epoch, q.OfEpoch}
	}
	answers, err := callGob[[]result[Answer]](ctx, r, node, lookupCall, questions)
	if err == nil && len(answers) != len(queries) {
		err = errMalformed
	}
	for i, q := range queries {
		if q.Err = err; err == nil {
			q.Answer, q.Err = answers[i].Value, answers[i].Outcome.Err
		}
	}
}

func (r *Router) serveLookup(ctx context.Context, questions []question) []result[Answer] {
	queries := make([]Query, len(questions))
	for i, q := range questions {
		queries[i] = Query{
			Topic: TopicRef{ID: q.Topic}, Partition: q.Partition, Ask: q.Ask, Timestamp: q.Timestamp, Epoch: q.Epoch, OfEpoch: q.OfEpoch,
		}
	}
	r.Lookup(ctx, queries, (*byID)(r), HereOnly)
	answers := make([]result[Answer], len(queries))
	for i, q := range queries {
		answers[i] = result[Answer]{q.Answer, Outcome{q.Err}}
	}
	return answers
}
