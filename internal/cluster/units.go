package cluster

// Units are a namespace's share of the cluster's throughput.
type Units struct {
	// Capacity counts throughput units or, by the SKU, processing or capacity units. 0 is no limit.
	Capacity int `json:"capacity,omitempty"`
	// AutoInflate raises Capacity up to Maximum. AutoDeflate also lowers it again.
	AutoInflate bool `json:"auto_inflate,omitempty"`
	AutoDeflate bool `json:"auto_deflate,omitempty"`
	Maximum     int  `json:"maximum,omitempty"`
}

func (u Units) check(SKU) error { return nil }
