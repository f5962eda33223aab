package quota

import (
	"slices"
	"testing"

	"caudal/internal/cluster"
)

func TestInflater(t *testing.T) {
	up := cluster.Units{Capacity: 2, AutoInflate: true, Maximum: 10}
	both := cluster.Units{Capacity: 10, AutoInflate: true, AutoDeflate: true, Maximum: 10, Minimum: 2}
	for name, c := range map[string]struct {
		sku     cluster.SKU
		units   cluster.Units
		offered []float64 // in throughput units, for a window each
		want    []int
	}{
		"below 80%":                    {"", up, []float64{1.58, 1.58}, []int{2, 2}},
		"at 80%":                       {"", up, []float64{1.62, 1.62}, []int{3, 3}},
		"a flood stops at the maximum": {"", up, []float64{99, 99, 99, 99, 99}, []int{3, 5, 8, 10, 10}},
		"no way down without deflate":  {"", up, []float64{2, 0, 0, 0, 0, 0}, []int{3, 3, 3, 3, 3, 3}},
		"a processing unit is ten":     {cluster.Premium, up, []float64{15, 17}, []int{2, 3}},
		"down to the minimum":          {"", both, []float64{0, 0, 0, 0, 0, 0}, []int{10, 10, 2, 2, 2, 2}},
		"down to fit the peak":         {"", both, []float64{1, 2.9, 1, 2.9, 2.9, 2.9, 2.9}, []int{10, 10, 5, 5, 5, 5, 5}},
		"a busy moment starts it anew": {"", both, []float64{0, 0, 7, 0, 0, 0}, []int{10, 10, 10, 10, 10, 2}},
	} {
		var inflater Inflater
		n, now, got := &cluster.Namespace{SKU: c.sku, Units: c.units}, epoch, []int{}
		inflater.Next(now, Load{}, n, 3*InflateWindow)
		for _, offered := range c.offered {
			now = now.Add(InflateWindow)
			events := min(offered, float64(n.Throughput())) * 4096 * InflateWindow.Seconds()
			n.Units.Capacity = inflater.Next(now, Load{cluster.Consuming: {Events: events}}, n, 3*InflateWindow)
			got = append(got, n.Units.Capacity)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
