package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"caudal/internal/cluster"
)

// Period runs from From up to To.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Report is the usage in a period of whole hours, in order of namespace.
type Report struct {
	Period
	Namespaces []Line `json:"namespaces"`
	// Prices are by item. Without any, every cost is 0.
	Prices   map[string]float64 `json:"prices"`
	Currency string             `json:"currency"`
	Cost     float64            `json:"cost"`
	// MissingNodes could not store their latest traffic.
	MissingNodes []int32 `json:"missing_nodes"`
}

// Line is one namespace's usage.
type Line struct {
	Namespace string `json:"namespace"`
	// Deleted tells it from a later namespace of the same name.
	Deleted             bool  `json:"deleted"`
	ThroughputUnitHours int64 `json:"throughput_unit_hours"`
	ProcessingUnitHours int64 `json:"processing_unit_hours"`
	CapacityUnitHours   int64 `json:"capacity_unit_hours"`
	Traffic
	Cost float64 `json:"cost"`
}

// items are what can have a price.
var items = []struct {
	name     string
	quantity func(*Line) float64
}{
	{"throughput-unit-hour", func(l *Line) float64 { return float64(l.ThroughputUnitHours) }},
	{"processing-unit-hour", func(l *Line) float64 { return float64(l.ProcessingUnitHours) }},
	{"capacity-unit-hour", func(l *Line) float64 { return float64(l.CapacityUnitHours) }},
	{"million-events-in", func(l *Line) float64 { return float64(l.EventsIn) / 1e6 }},
	{"gb-in", func(l *Line) float64 { return float64(l.BytesIn) / 1e9 }},
	{"gb-out", func(l *Line) float64 { return float64(l.BytesOut) / 1e9 }},
	{"gb-captured", func(l *Line) float64 { return float64(l.CapturedBytes) / 1e9 }},
}

// ParsePrices reads ITEM=AMOUNT, in any letter case.
func ParsePrices(texts []string) (map[string]float64, error) {
	const most = 1e12
	var names []string
	for _, item := range items {
		names = append(names, item.name)
	}
	prices := map[string]float64{}
	for _, text := range texts {
		name, amount, _ := strings.Cut(text, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
		price, err := strconv.ParseFloat(strings.TrimSpace(amount), 64)
		_, twice := prices[name]
		switch {
		case err != nil || math.IsNaN(price) || price < 0 || price > most:
			return nil, fmt.Errorf("bad price %q: want ITEM=AMOUNT, with a decimal point, such as gb-in=0.02", text)
		case !slices.Contains(names, name):
			return nil, fmt.Errorf("bad price %q: the items are %s", text, strings.Join(names, ", "))
		case twice:
			return nil, fmt.Errorf("%s has two prices", name)
		}
		prices[name] = price
	}
	return prices, nil
}

// Whole fills in a period's ends, this month's start and now, and widens it to what is kept apart: hours, or old days.
func (p Period) Whole(now time.Time) (Period, error) {
	to := cmp.Or(p.To, now).UTC()
	last := to.Add(-1)
	from := cmp.Or(p.From, time.Date(last.Year(), last.Month(), 1, 0, 0, 0, 0, time.UTC)).UTC()
	if !from.Before(to) {
		return p, fmt.Errorf("%w: the period must begin before it ends", cluster.ErrInvalid)
	}
	grain := func(t time.Time) time.Duration {
		if t.Before(now.Truncate(day).Add(-hourlyDays * day)) {
			return day
		}
		return time.Hour
	}
	return Period{from.Truncate(grain(from)), last.Truncate(grain(last)).Add(grain(last))}, nil
}

// Report gives what is stored of one namespace or, with nil, of all that exist or had usage.
func (r *Recorder) Report(ctx context.Context, only *cluster.Namespace, period Period) (report Report, err error) {
	if report.Period, err = period.Whole(time.Now()); err != nil {
		return report, err
	}
	view, sums := r.Cluster.View(), map[cluster.ID]entry{}
	for n := range view.AllNamespaces() {
		sums[n.ID] = entry{Namespace: n.Name}
	}
	// In this order, a fold meanwhile can hide old hours for once, but never doubles them.
	for _, prefix := range []string{days, hours} {
		for row, err := range r.book.rows(ctx, prefix, report.Period) {
			if err != nil {
				return report, err
			}
			sums[row.id] = acrossHours(sums[row.id], row.entry)
		}
	}
	report.Prices, report.Currency, report.Namespaces = map[string]float64{}, r.Currency, []Line{}
	maps.Copy(report.Prices, r.Prices)
	for id, sum := range sums {
		if only != nil && only.ID != id {
			continue
		}
		n := view.Namespace(sum.Namespace)
		line := Line{
			Namespace: sum.Namespace, Deleted: n == nil || n.ID != id, Traffic: sum.Traffic, ThroughputUnitHours: sum.Units[cluster.ThroughputUnit],
			ProcessingUnitHours: sum.Units[cluster.ProcessingUnit], CapacityUnitHours: sum.Units[cluster.CapacityUnit],
		}
		for _, item := range items {
			line.Cost += r.Prices[item.name] * item.quantity(&line)
		}
		line.Cost = rounded(line.Cost)
		report.Namespaces, report.Cost = append(report.Namespaces, line), rounded(report.Cost+line.Cost)
	}
	slices.SortFunc(report.Namespaces, func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.BytesIn, a.BytesIn))
	})
	return report, nil
}

// Of keeps the lines of the namespaces that have or had that name.
func (r Report) Of(namespace string) Report {
	all := r.Namespaces
	r.Namespaces, r.Cost = nil, 0
	for _, line := range all {
		if strings.EqualFold(line.Namespace, namespace) {
			r.Namespaces, r.Cost = append(r.Namespaces, line), rounded(r.Cost+line.Cost)
		}
	}
	return r
}

// rounded drops the noise of binary fractions.
func rounded(cost float64) float64 { return math.Round(cost*1e6) / 1e6 }
