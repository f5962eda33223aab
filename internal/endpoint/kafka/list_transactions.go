package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/coordinator/group"
	"caudal/internal/coordinator/txn"
)

const maxPatternBytes = 1024

// passingStates are those that Kafka knows, and never shows.
var passingStates = []string{"Dead", "PrepareEpochFence"}

// listTransactions serves ListTransactions 0 to 2 (KIP-664). Version 1 filters by
// duration (KIP-994), and 2 by a pattern in RE2's syntax (KIP-1152).
func listTransactions(ctx context.Context, c *client, req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrListTransactionsResponse()
	matches, ok := wholeMatch(emptyIfNull(req.TransactionalIDPattern))
	if !ok {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp
	}
	states, producers := map[string]bool{}, map[int64]bool{}
	for _, name := range req.StateFilters {
		if states[name] = true; !slices.Contains(txn.StateNames[:], name) && !slices.Contains(passingStates, name) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	for _, id := range req.ProducerIDFilters {
		producers[id] = true
	}
	transactions, err := c.session.Transactions(ctx)
	resp.ErrorCode = searchErrorCode(err)
	now := time.Now().UnixMilli()
	for _, t := range transactions {
		switch {
		case len(states) > 0 && !states[t.State.String()], len(producers) > 0 && !producers[t.Producer.ID]:
		case req.DurationFilterMillis >= 0 && now-t.Started <= req.DurationFilterMillis, !matches(t.Name):
		default:
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: t.Name, ProducerID: t.Producer.ID, TransactionState: t.State.String(),
			})
		}
	}
	return resp
}

// wholeMatch takes the empty pattern for one that matches every name.
func wholeMatch(pattern string) (matches func(string) bool, ok bool) {
	if len(pattern) > maxPatternBytes {
		return nil, false
	}
	whole, err := group.CompilePattern(pattern)
	return func(name string) bool { return pattern == "" || whole(name) }, err == nil
}
