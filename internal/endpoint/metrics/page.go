package metrics

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
)

// A series is a metric's name and meaning. One whose name ends in _total is a counter.
type series struct{ name, help string }

// page collects samples. It does without a registry, whose checks and sorting
// cost more than all the rest of a scrape of many partitions.
type page struct {
	families []*dto.MetricFamily
	bySeries map[*series]*dto.MetricFamily
}

// labels are shared among samples, and never changed.
type labels []*dto.LabelPair

func (l labels) with(name, value string) labels {
	return append(slices.Clip(l), &dto.LabelPair{Name: &name, Value: &value})
}

func (l labels) withPartition(index int32) labels {
	return l.with("partition", strconv.Itoa(int(index)))
}

// legible keeps a client's name that is not UTF-8 from failing the whole scrape, and apart from others.
func legible(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.Quote(name)
}

func set[N ~int | ~int32 | ~int64 | ~float64](p *page, s *series, l labels, n N) {
	family := p.bySeries[s]
	if family == nil {
		family = &dto.MetricFamily{Name: &s.name, Help: &s.help, Type: dto.MetricType_GAUGE.Enum()}
		if strings.HasSuffix(s.name, "_total") {
			family.Type = dto.MetricType_COUNTER.Enum()
		}
		if p.bySeries == nil {
			p.bySeries = map[*series]*dto.MetricFamily{}
		}
		p.bySeries[s], p.families = family, append(p.families, family)
	}
	sample := &dto.Metric{Label: l}
	if *family.Type == dto.MetricType_COUNTER {
		sample.Counter = &dto.Counter{Value: new(float64(n))}
	} else {
		sample.Gauge = &dto.Gauge{Value: new(float64(n))}
	}
	family.Metric = append(family.Metric, sample)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
