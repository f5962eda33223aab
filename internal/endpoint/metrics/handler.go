// Package metrics serves /metrics for Prometheus. A namespace's credential gets that
// namespace's figures, and the operator's gets all, with the node's own.
//
// A node answers with its part, so Prometheus scrapes every one. With scope=cluster
// it gathers the parts of all, for a scraper that reaches only a balancer.
package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/monitor"
)

// Pattern is the route that a Handler serves.
const Pattern = "GET /metrics"

// maxGatherings bounds the processor time that scrapes take. Further ones wait.
const maxGatherings = 2

// Options are what New needs.
type Options struct {
	Gate    *web.Gate
	Monitor *monitor.Service
	Version string
	Logger  *slog.Logger
}

// Handler serves Pattern.
type Handler struct {
	Options
	syncSeconds prometheus.Histogram
	gatherings  chan struct{}
}

// New starts to time the node's syncs.
func New(o Options) *Handler {
	h := &Handler{Options: o, gatherings: make(chan struct{}, maxGatherings)}
	h.syncSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "caudal_sync_duration_seconds", Buckets: broker.LatencyBuckets, Help: "Time of each write and sync that appends wait for.",
	})
	o.Gate.Broker.Cluster().TimeSyncs(func(d time.Duration) { h.syncSeconds.Observe(d.Seconds()) })
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	families, err := h.gather(r)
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
	gathered := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, nil })
	promhttp.HandlerFor(gathered, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (h *Handler) gather(r *http.Request) ([]*dto.MetricFamily, error) {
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
	var p page
	switch reach := r.URL.Query().Get("scope"); reach {
	case "", "node":
		p.add(h.Monitor.Snapshot(r.Context(), scope), nil)
		more, err := h.instruments(scope).Gather()
		return append(p.families, more...), err
	case "cluster":
		parts, _ := h.Monitor.Snapshots(r.Context(), scope)
		for _, part := range parts {
			p.add(part, labels{}.with("node", fmt.Sprint(part.Node)))
		}
		return p.families, nil
	default:
		return nil, fmt.Errorf("%w: the scope must be node or cluster, not %.40q", cluster.ErrInvalid, reach)
	}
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
