package cli

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"caudal/internal/audit"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

// auditSearch holds the flags of caudal audit.
type auditSearch struct {
	since, until    time.Time
	kind            audit.Kind
	principal, text string
	limit           int32
}

func newAuditCommands(r *remote) []*cobra.Command {
	var s auditSearch
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Search the log of admin changes, refused access and throttling",
		Long: `Search the log of admin changes, refused access and throttling. It shows the
newest entries that match, oldest first.

With --data-dir or the operator's connection string it covers the whole cluster,
and --namespace-name narrows it. With a namespace's connection string, whose rule
must have Manage, it covers that namespace.`,
		Example: `  caudal audit --since 1h
  caudal audit --namespace-name shop --kind refusal --principal alice
  caudal audit --text topic=orders --limit 5000 --json`,
		Args: takes(),
		RunE: r.operate(func(o operator, _ []string) error {
			found, err := s.run(o)
			if err != nil {
				return err
			}
			if found.More {
				o.cmd.PrintErrf("There are older entries than these %d; raise --limit, or set --until.\n", len(found.Entries))
			}
			slices.Reverse(found.Entries)
			return o.show(o.cmd.OutOrStdout(), found.Entries, auditTable(found.Entries))
		}),
	}
	flags := cmd.Flags()
	addParsed(flags, &s.since, parseTime, "since", "", "only from this `time` on: 2026-03-01T12:00:00Z, a local '2026-03-01 12:00', or a duration ago such as 15m")
	addParsed(flags, &s.until, parseTime, "until", "", "only before this `time`")
	addParsed(flags, &s.kind, audit.ParseKind, "kind", "", "only this `kind`: change, refusal or throttle")
	flags.StringVar(&s.principal, "principal", "", "only principals that hold this `text`")
	flags.StringVar(&s.text, "text", "", "only entries that hold this `text` anywhere")
	addParsed(flags, &s.limit, countUpTo(math.MaxInt32), "limit", strconv.Itoa(audit.DefaultLimit), "`number` of entries to show at most")
	return []*cobra.Command{cmd}
}

// run joins as many pages as the limit takes.
func (s auditSearch) run(o operator) (found audit.Page, _ error) {
	rest := s
	found = audit.Page{Entries: []audit.Entry{}, More: true}
	for found.More && len(found.Entries) < int(s.limit) {
		page, err := rest.page(o, min(int(s.limit)-len(found.Entries), audit.MaxLimit))
		if err != nil {
			return found, err
		}
		if found.Entries, found.More = append(found.Entries, page.Entries...), page.More; page.More {
			rest.until = found.Entries[len(found.Entries)-1].Time
		}
	}
	return found, nil
}

func (s auditSearch) page(o operator, limit int) (page audit.Page, err error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}, "kind": {string(s.kind)}, "principal": {s.principal}, "text": {s.text}}
	for name, at := range map[string]time.Time{"since": s.since, "until": s.until} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	ctx, cancel := context.WithTimeout(o.cmd.Context(), o.timeout)
	defer cancel()
	var refusal error
	if o.server.credential.KeyName == cluster.OperatorRule.Name {
		query.Set("namespace", o.namespace)
		// A namespace may have a rule of that name too.
		if refusal = o.call(http.MethodGet, admin.AuditPath+"?"+query.Encode(), nil, &page); refusal == nil || o.server.operator != nil {
			return page, refusal
		}
	}
	if err = o.callIn(ctx, "", http.MethodGet, admin.AuditPath+"?"+query.Encode(), nil, &page); err != nil && refusal != nil {
		err = refusal
	}
	return page, err
}

func auditTable(entries []audit.Entry) string {
	if len(entries) == 0 {
		return "No entries match.\n"
	}
	var rows table
	rows.add("TIME", "KIND", "NAMESPACE", "PRINCIPAL", "ADDRESS", "COUNT", "WHAT")
	for _, e := range entries {
		what := []string{e.What}
		for _, key := range slices.Sorted(maps.Keys(e.Details)) {
			value := e.Details[key]
			if value == "" || strings.Contains(value, " ") {
				value = strconv.Quote(value)
			}
			what = append(what, key+"="+value)
		}
		rows.add(e.Time.Format(time.RFC3339), e.Kind, cmp.Or(e.Namespace, "-"), cmp.Or(e.Principal, "-"), cmp.Or(e.Address, "-"), e.Count, strings.Join(what, " "))
	}
	return rows.String()
}
