package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"caudal/internal/audit"
	"caudal/internal/cluster"
)

// AuditPath follows a namespace's path for its audit log, and ClusterPath for the whole of it.
const AuditPath = "/audit"

func auditRoutes() map[string]methods {
	query := func() map[string]string {
		return map[string]string{
			"since":     "Only entries from this RFC 3339 time on.",
			"until":     "Only entries before this RFC 3339 time.",
			"kind":      "change, refusal or throttle.",
			"principal": "A part of the principal, in any letter case.",
			"text":      "A part of any text in the entry, in any letter case.",
			"limit":     fmt.Sprintf("How many entries at most: 1 to %d, and %d unless given.", audit.MaxLimit, audit.DefaultLimit),
		}
	}
	operators := query()
	operators["namespace"] = "Only the entries of the namespaces that have had this name."
	return map[string]methods{
		namespacePath + AuditPath: {http.MethodGet: {
			handle:  func(_ *Server, r request) (any, error) { return searchAudit(r, r.session.SearchAudit) },
			summary: "Search the namespace's audit log, newest first", query: query(), gives: audit.Page{},
		}},
		ClusterPath + AuditPath: {http.MethodGet: {
			handle:  func(_ *Server, r request) (any, error) { return searchAudit(r, r.operator.SearchAudit) },
			summary: "Search the whole audit log, newest first", query: operators, gives: audit.Page{}, operator: true,
		}},
	}
}

func searchAudit(r request, search func(context.Context, audit.Query) (audit.Page, error)) (any, error) {
	q, err := auditQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	return search(r.Context(), q)
}

func auditQuery(values url.Values) (q audit.Query, err error) {
	q = audit.Query{Namespace: values.Get("namespace"), Principal: values.Get("principal"), Text: values.Get("text")}
	if q.Since, err = auditTime(values, "since"); err != nil {
		return q, err
	}
	if q.Until, err = auditTime(values, "until"); err != nil {
		return q, err
	}
	if values.Has("limit") {
		if q.Limit, err = strconv.Atoi(values.Get("limit")); err != nil || q.Limit < 1 {
			return q, fmt.Errorf("%w: limit is a number from 1 to %d", cluster.ErrInvalid, audit.MaxLimit)
		}
	}
	q.Kind, err = audit.ParseKind(values.Get("kind"))
	return q, err
}

func auditTime(values url.Values, name string) (at time.Time, err error) {
	if text := values.Get(name); text != "" {
		if at, err = time.Parse(time.RFC3339, text); err != nil {
			return at, fmt.Errorf("%w: %s is a time such as 2026-01-31T09:00:00Z, with any + written as %%2B, not %.40q", cluster.ErrInvalid, name, text)
		}
	}
	return at.UTC(), nil
}
