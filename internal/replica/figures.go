package replica

import "time"

// TimeSyncs has observe told, on any goroutine, how long each write that appends wait for took.
func (h *Host) TimeSyncs(observe func(time.Duration)) { h.store.Synced.Store(&observe) }
