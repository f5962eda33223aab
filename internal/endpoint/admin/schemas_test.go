package admin_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"caudal/internal/endpoint/metrics"
	"caudal/internal/node"
)

func TestASchemaWaitsForMemoryBeforeItIsRead(t *testing.T) {
	const patience, schema = time.Minute, `{"type":"avro","schema":"\"int\""}`
	n := start(t, true).node
	budget := n.Routes()[metrics.Pattern].(*metrics.Handler).Budget
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, c := range []struct {
		path, body string
		want       int
	}{
		{"versions", schema, http.StatusOK}, {"versions", "no JSON", http.StatusBadRequest},
		{"check", schema, http.StatusOK}, {"check", "no JSON", http.StatusBadRequest},
	} {
		t.Run(c.path, func(t *testing.T) {
			// All of the budget can be had only if the last request gave its share back.
			overdrawn, all := budget.Lease(), budget.Lease()
			defer overdrawn.Shrink(0)
			defer all.Shrink(0)
			require.NoError(t, overdrawn.Grow(ctx, node.DefaultMemory))
			require.NoError(t, all.Grow(ctx, node.DefaultMemory/3))

			url := "http://" + n.Info().Listeners[node.HTTP] + namespace + "/schemas/s/" + c.path
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(c.body))
			require.NoError(t, err)
			status := make(chan int, 1)
			go func() {
				defer close(status)
				if resp, err := http.DefaultTransport.RoundTrip(req); err == nil {
					status <- resp.StatusCode
					_ = resp.Body.Close()
				}
			}()
			require.Eventually(t, func() bool { return budget.Exhausted() || len(status) > 0 }, patience, time.Millisecond)
			require.Empty(t, status, "it was answered without memory")
			all.Shrink(0)
			require.Equal(t, c.want, <-status)
		})
	}
}
