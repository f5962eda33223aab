package kafka

import (
	"time"
)

// Limits that the tests go up to.
const (
	FirstProduceVersion  = firstProduceVersion
	MaxProduceBytes      = maxProduceBytes
	MaxRequestBytes      = maxRequestBytes
	MaxLoginBytes        = maxLoginBytes
	MaxPipelineDepth     = maxPipelineDepth
	MaxRequestPartitions = maxRequestPartitions
	LoginTimeout         = loginTimeout
	IdleTimeout          = idleTimeout
	ReadTimeout          = readTimeout
	WriteTimeout         = writeTimeout
	UrgentTimeout        = urgentTimeout
	FetchSessionEviction = fetchSessionEviction
)

// A Probe turns a server's clock, and sees what its clients are doing.
type Probe struct{ server *Server }

// NewProbe attaches to the server that start makes, whose clock then stands
// still. The test must not be parallel.
func NewProbe(start func()) Probe {
	attached := make(chan *Server, 1)
	original := ticksFor
	ticksFor = func(s *Server) <-chan time.Time {
		attached <- s
		return nil
	}
	defer func() { ticksFor = original }()
	start()
	return Probe{<-attached}
}

// Pass returns when the watchdog has acted on the time.
func (p Probe) Pass(d time.Duration) { p.server.advance(d) }

func (p Probe) LimitConnections(n int) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.server.clients.Limit = n
}

func (p Probe) LimitFetchSessions(n int) {
	p.server.sessions.mu.Lock()
	defer p.server.sessions.mu.Unlock()
	p.server.sessions.limit = n
}

// Activity counts connections.
type Activity struct {
	Open, Reading, Writing, Leasing int
	InFlight                        int // requests
	Exhausted                       bool
}

func (p Probe) Activity() Activity {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	a := Activity{Exhausted: s.budget.Exhausted()}
	for c := range s.clients.All() {
		a.Open++
		a.Reading += int(min(c.reading.started.Load(), 1))
		a.Writing += int(min(c.writing.started.Load(), 1))
		a.Leasing += int(min(c.leases.Load(), 1))
		a.InFlight += int(c.inFlight.Load())
	}
	return a
}
