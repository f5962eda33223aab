package quota

import (
	"slices"
	"time"

	"caudal/internal/cluster"
)

// Amount is traffic in one direction, or a rate of it per second.
type Amount struct{ Bytes, Events float64 }

// Load has an Amount for each cluster.Direction.
type Load [2]Amount

// unit is one throughput unit.
var unit = Load{cluster.Producing: {1e6, 1000}, cluster.Consuming: {2e6, 4096}}

// Worth is the rates of so many throughput units.
func Worth(units int) Load {
	return Load{unit[0].Times(float64(units)), unit[1].Times(float64(units))}
}

// Plus adds two loads.
func (l Load) Plus(other Load) Load { return Load{l[0].plus(other[0]), l[1].plus(other[1])} }

// units is how many throughput units it takes to carry the load in that time.
func (l Load) units(within time.Duration) float64 {
	return max(l[0].secondsAt(unit[0]), l[1].secondsAt(unit[1])) / within.Seconds()
}

// Times scales both figures.
func (a Amount) Times(f float64) Amount { return Amount{a.Bytes * f, a.Events * f} }

func (a Amount) plus(b Amount) Amount  { return Amount{a.Bytes + b.Bytes, a.Events + b.Events} }
func (a Amount) minus(b Amount) Amount { return a.plus(b.Times(-1)) }
func (a Amount) atMost(b Amount) Amount {
	return Amount{min(a.Bytes, b.Bytes), min(a.Events, b.Events)}
}
func (a Amount) atLeast(b Amount) Amount {
	return Amount{max(a.Bytes, b.Bytes), max(a.Events, b.Events)}
}

// secondsAt goes by whichever of the two takes longer.
func (a Amount) secondsAt(rate Amount) float64 {
	return max(a.Bytes/rate.Bytes, a.Events/rate.Events, 0)
}

// Divide gives one node's part of a rate. others has the demand of every other node.
// Nodes that know the same demands take parts that add up to the whole.
func Divide(whole, own Amount, others []Amount) Amount {
	bytes, events := []float64{own.Bytes}, []float64{own.Events}
	for _, demand := range others {
		bytes, events = append(bytes, demand.Bytes), append(events, demand.Events)
	}
	return Amount{fairPart(whole.Bytes, own.Bytes, bytes), fairPart(whole.Events, own.Events, events)}
}

// fairPart meets the small demands, and splits the rest evenly among the large ones.
// If all can be met, they get what is left in proportion.
func fairPart(whole, own float64, demands []float64) float64 {
	slices.Sort(demands)
	met := 0.0
	for i, demand := range demands {
		if level := (whole - met) / float64(len(demands)-i); demand > level {
			return min(own, level)
		}
		met += demand
	}
	if met == 0 {
		return whole / float64(len(demands))
	}
	return whole * own / met
}
