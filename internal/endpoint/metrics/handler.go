// Package metrics serves /metrics for Prometheus. A namespace's credential gets that
// namespace's figures, and the operator's gets all, with the node's own.
//
// A node answers with its part, so Prometheus scrapes every one. With scope=cluster
// it gathers the parts of all, for a scraper that reaches only a balancer.
package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
	"caudal/internal/service/monitor"
	"caudal/internal/service/pair"
)

// Pattern is the route that a Handler serves.
const Pattern = "GET /metrics"

const (
	// maxGatherings bounds the processor time that scrapes take. Further ones wait.
	maxGatherings = 2
	smallPage     = 2 << 20
)

// Options are what New needs.
type Options struct {
	Gate    *web.Gate
	Monitor *monitor.Service
	Pairs   *pair.Service
	Budget  *memory.Budget
	Version string
	Logger  *slog.Logger
}

// Handler serves Pattern.
type Handler struct {
	Options
	http.Handler
	syncSeconds prometheus.Histogram
	gatherings  chan struct{}
}

// New starts to time the node's syncs.
func New(o Options) *Handler {
	h := &Handler{Options: o, gatherings: make(chan struct{}, maxGatherings)}
	compressing, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed)) // It fails only for an unknown level.
	h.Handler = compressing(http.HandlerFunc(h.serve))
	h.syncSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "caudal_sync_duration_seconds", Buckets: broker.LatencyBuckets, Help: "Time of each write and sync that appends wait for.",
	})
	o.Gate.Broker.Cluster().TimeSyncs(func(d time.Duration) { h.syncSeconds.Observe(d.Seconds()) })
	return h
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) {
	lease := h.Budget.Lease()
	defer lease.Shrink(0)
	p, err := h.gather(r, &lease)
	if err != nil {
		status, _ := web.Classify(w.Header(), err)
		if status == http.StatusInternalServerError {
			h.Logger.Error("cannot gather the metrics", "error", err)
			http.Error(w, "the server failed; its log says why", status)
		} else {
			http.Error(w, err.Error(), status)
		}
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	p.drainTo(w)
}

const memoryPatience = 2 * time.Second

// gather leases the page's memory, since its client may be slow to take it.
func (h *Handler) gather(r *http.Request, lease *memory.Lease) (*page, error) {
	var scope monitor.Scope
	session, _, err := h.Gate.Either(r)
	if session != nil && err == nil {
		scope.Namespace, err = session.Namespace(), session.Authorize(access.ReadMetrics, "")
	}
	if err != nil {
		return nil, err
	}
	select {
	case h.gatherings <- struct{}{}:
		defer func() { <-h.gatherings }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	p := &page{}
	switch reach := r.URL.Query().Get("scope"); reach {
	case "", "node":
		p.add(h.Monitor.Snapshot(r.Context(), scope), unlabelled)
		if err := p.addGathered(h.instruments(scope)); err != nil {
			return nil, err
		}
	case "cluster":
		parts, _ := h.Monitor.Snapshots(r.Context(), scope)
		for _, part := range parts {
			p.add(part, unlabelled.with("node", fmt.Sprint(part.Node)))
		}
	default:
		return nil, fmt.Errorf("%w: the scope must be node or cluster, not %.40q", cluster.ErrInvalid, reach)
	}
	h.addPairs(r.Context(), p, scope)
	// A small page does not queue for memory: a node that has none left is one to look at.
	// A large one must not keep it from its turn for long.
	ctx, cancel := context.WithTimeout(r.Context(), memoryPatience)
	defer cancel()
	return p, lease.Grow(ctx, max(p.size()-smallPage, 0))
}

func (p *page) addGathered(from prometheus.Gatherer) error {
	families, err := from.Gather()
	if err != nil {
		return err
	}
	rest := p.begin()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(rest, family); err != nil {
			return err
		}
	}
	return nil
}

// instruments are the histograms and, for the operator, the figures of the process.
func (h *Handler) instruments(scope monitor.Scope) prometheus.Gatherer {
	registry, b := prometheus.NewRegistry(), h.Gate.Broker
	for n := range b.Cluster().View().AllNamespaces() {
		if scope.Namespace == "" || scope.Namespace == n.Name {
			registry.MustRegister(b.AppendSeconds(n))
		}
	}
	if scope.Namespace == "" {
		info := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "caudal_node_info", Help: "The node's id and version.",
			ConstLabels: prometheus.Labels{"id": fmt.Sprint(b.NodeID()), "version": h.Version},
		}, func() float64 { return 1 })
		registry.MustRegister(info, h.syncSeconds, b.RequestSeconds(),
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	return registry
}
