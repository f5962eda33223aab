package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth, chartTop   = 880, 76
	rowHeight, barHeight   = 18, 12
	headHeight, sectionGap = 22, 12
	margin, barsWidth      = 16, 250
	resultsLeft, cpuLeft   = 196, 550
)

// It paints its own background, since a page's theme need not be the system's.
const chartStyle = `<style>
svg{--paper:#fff;--ink:#1f2328;--faint:#59636e;--rule:#d1d9e0;--own:#0969da;--peer:#8c959f}
@media (prefers-color-scheme:dark){svg{--paper:#0d1117;--ink:#f0f6fc;--faint:#9198a1;--rule:#3d444d;--own:#4493f8;--peer:#6e7681}}
text{font:12px system-ui,sans-serif;fill:var(--ink)}.title{font-size:16px}.title,.name{font-weight:600}.faint{fill:var(--faint)}
.paper{fill:var(--paper)}.own{fill:var(--own)}.peer{fill:var(--peer)}.rule{stroke:var(--rule)}.range{stroke:var(--ink)}
</style>
`

type chart struct{ strings.Builder }

func (c *chart) text(x, y float64, class, text string) {
	fmt.Fprintf(c, `<text x="%.0f" y="%.0f" class="%s">%s</text>`+"\n", x, y, class, html.EscapeString(text))
}

func (c *chart) line(x1, x2, y float64, class string) {
	fmt.Fprintf(c, `<line x1="%.1f" x2="%.1f" y1="%.1f" y2="%.1f" class="%s"/>`+"\n", x1, x2, y, y, class)
}

// bars draws one figure from zero, on a scale of its own, with a row for each of the lanes.
func (c *chart) bars(f *figure, lanes []*series, left, top float64, better string) {
	if f == nil {
		return
	}
	c.text(left, top+15, "faint", f.Name+" ("+better+" is better)")
	most := 1e-9
	for _, s := range f.Series {
		most = max(most, slices.Max(append([]float64{s.Median}, s.Rounds...)))
	}
	x := func(value float64) float64 { return left + barsWidth*value/most }
	for i, lane := range lanes {
		s, y, class := f.of(lane.Of), top+headHeight+float64(i*rowHeight), "own"
		if s == nil || len(s.Rounds) == 0 {
			continue
		}
		if isPeer(s.Of) {
			class = "peer"
		}
		fmt.Fprintf(c, `<rect x="%.0f" y="%.0f" width="%.1f" height="%d" rx="2" class="%s"/>`+"\n", left, y, max(1, x(s.Median)-left), barHeight, class)
		c.line(x(slices.Min(s.Rounds)), x(slices.Max(s.Rounds)), y+barHeight/2, "range")
		c.text(x(slices.Max(s.Rounds))+6, y+barHeight-2, "value", threeDigits(s.Median))
	}
}

func (r *report) writeChart(file string) error {
	if len(r.races()) == 0 {
		return errors.New("--chart needs a run with at least one of the races")
	}
	var c chart
	title := "Caudal, which syncs every event, beside its peers"
	c.text(margin, 28, "title", title)
	c.text(margin, 48, "faint", fmt.Sprintf("%s of each, on %d cores of %s that the load generator shares. Plain Kafka syncs no event.", nodesText(r.Nodes), r.Cores, r.Processor))
	c.text(margin, 64, "faint", "Bars are medians, and lines go from the lowest round to the highest. Each group of bars has its own scale, from zero.")
	top := float64(chartTop)
	for _, s := range r.races() {
		result, better := s.figure(s.Headline), "more"
		if s.Headline == delayFigure {
			better = "less"
		}
		c.line(margin, chartWidth-margin, top, "rule")
		c.text(margin, top+15, "name", s.Name)
		for i, each := range result.Series {
			c.text(margin+12, top+headHeight+float64(i*rowHeight)+barHeight-2, "server", each.Of)
		}
		c.bars(result, result.Series, resultsLeft, top, better)
		c.bars(s.figure(cpuFigure), result.Series, cpuLeft, top, "less")
		top += headHeight + float64(len(result.Series)*rowHeight) + sectionGap/2
	}
	return os.WriteFile(file, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" role="img">
<title>%s</title>
%s<rect width="100%%" height="100%%" rx="6" class="paper"/>
%s</svg>
`, chartWidth, top+sectionGap, title, chartStyle, c.String()), 0o644)
}

func nodesText(nodes int) string {
	if nodes == 1 {
		return "One node"
	}
	return fmt.Sprint(nodes, " nodes")
}
