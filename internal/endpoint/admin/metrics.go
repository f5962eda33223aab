package admin

import (
	"fmt"
	"net/http"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/service/monitor"
	"caudal/internal/service/usage"
)

func metricsRoutes() map[string]methods {
	period := map[string]string{
		"from": "The period's start, in RFC 3339. By default it is the start of the month in UTC.",
		"to":   "The period's end, in RFC 3339. By default it is now.",
	}
	get := func(r route) methods { return methods{http.MethodGet: r} }
	return map[string]methods{
		namespacePath + "/metrics": get(route{
			handle: (*Server).getRates, summary: "Show a namespace's recent traffic, over all nodes", gives: monitor.Rates{},
			query: map[string]string{"topic": "Only this topic's."},
		}),
		namespacePath + "/metrics/lag": get(route{
			handle: (*Server).getLags, summary: "Show how far a namespace's groups are behind", gives: monitor.Lags{},
			query: map[string]string{"group": "Only the groups with this name."},
		}),
		namespacePath + "/alerts": get(route{handle: (*Server).getAlerts, summary: "List a namespace's firing alerts", gives: monitor.Alerts{}}),
		namespacePath + "/usage":  get(route{handle: (*Server).getUsage, summary: "Report a namespace's usage and cost", query: period, gives: usage.Report{}}),

		ClusterPath + "/metrics": get(route{handle: (*Server).getRates, operator: true, summary: "Show the cluster's recent traffic", gives: monitor.Rates{}}),
		ClusterPath + "/alerts":  get(route{handle: (*Server).getAlerts, operator: true, summary: "List all firing alerts", gives: monitor.Alerts{}}),
		ClusterPath + "/usage": get(route{
			handle: (*Server).getUsage, operator: true, summary: "Report every namespace's usage and cost", query: period, gives: usage.Report{},
		}),
	}
}

// monitored returns the namespace whose figures a request may see, or nil for the whole cluster.
func (s *Server) monitored(r request) (*cluster.Namespace, error) {
	if r.session == nil {
		return nil, nil
	}
	if err := r.session.Authorize(access.ReadMetrics, ""); err != nil {
		return nil, err
	}
	if n := s.options.Broker.Cluster().View().Namespace(r.session.Namespace()); n != nil {
		return n, nil
	}
	return nil, cluster.ErrUnknownNamespace
}

func (s *Server) getRates(r request) (any, error) {
	var topic *cluster.Topic
	n, err := s.monitored(r)
	if name := r.URL.Query().Get("topic"); name != "" && n != nil {
		topic, err = r.session.Topic(broker.TopicRef{Name: r.session.Spelling(name)})
	}
	if err != nil {
		return nil, err
	}
	return s.options.Monitor.Rates(r.Context(), n, topic), nil
}

func (s *Server) getLags(r request) (any, error) {
	n, err := s.monitored(r)
	if err != nil {
		return nil, err
	}
	return s.options.Monitor.Lags(r.Context(), n, r.URL.Query().Get("group")), nil
}

func (s *Server) getAlerts(r request) (any, error) {
	n, err := s.monitored(r)
	if err != nil {
		return nil, err
	}
	return s.options.Monitor.Alerts(r.Context(), n), nil
}

func (s *Server) getUsage(r request) (any, error) {
	n, err := s.monitored(r)
	if err != nil {
		return nil, err
	}
	var period usage.Period
	for name, end := range map[string]*time.Time{"from": &period.From, "to": &period.To} {
		if text := r.URL.Query().Get(name); text != "" && end.UnmarshalText([]byte(text)) != nil {
			return nil, fmt.Errorf("%w: %s must be a time in RFC 3339, such as 2026-01-31T00:00:00Z", cluster.ErrInvalid, name)
		}
	}
	return s.options.Monitor.Report(r.Context(), n, period)
}
