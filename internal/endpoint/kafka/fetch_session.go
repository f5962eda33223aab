package kafka

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/broker"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// A fetch session (KIP-227) remembers the partitions that a client reads, so that
// requests name only those that moved and replies only those with news. Sessions
// are a cache: a client that is given none, or loses its own, names everything.
const (
	noFetchSession = 0
	openingEpoch   = 0  // a full fetch that asks for a session
	closingEpoch   = -1 // a full fetch that does not

	fetchPartBytes = 200 // a fetchPart with its places in the slice and the map
)

// A fetchPart is what a client last asked of a partition, and was last told.
type fetchPart struct {
	topicPartition
	peer.Want

	told       bool
	toldBounds bounds
}

// A fetchSession belongs to one request from open to release. A request without
// a session gets one that is never cached.
type fetchSession struct {
	parts       []*fetchPart // in the order of reading
	byName      map[topicPartition]*fetchPart
	bytes       int
	incremental bool // of the present request
	wanted      bool // the client asked for a session

	// Guarded by the cache's lock.
	id, nextEpoch int32
	owner         broker.Identity
	byTopicID     bool
	inUse         bool
	lastUsed      time.Duration
	cachedBytes   int
}

type fetchSessions struct {
	mu    sync.Mutex
	byID  map[int32]*fetchSession
	bytes int
	limit int
	swept time.Duration
}

// open returns the request's session, with the request's changes applied.
func (c *fetchSessions) open(req *kmsg.FetchRequest, owner broker.Identity, now time.Duration) (*fetchSession, error) {
	s, err := c.take(req, owner, now)
	if err == nil {
		s.update(req)
	}
	return s, err
}

func (c *fetchSessions) take(req *kmsg.FetchRequest, owner broker.Identity, now time.Duration) (*fetchSession, error) {
	byTopicID := req.Version >= firstFetchTopicID
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[req.SessionID]
	found := s != nil && s.owner == owner
	switch {
	case req.SessionEpoch == openingEpoch || req.SessionEpoch == closingEpoch:
		if found {
			c.remove(s)
		}
		return &fetchSession{
			byName: map[topicPartition]*fetchPart{}, wanted: req.SessionEpoch == openingEpoch,
			nextEpoch: 1, owner: owner, byTopicID: byTopicID,
		}, nil
	case !found:
		return nil, kerr.FetchSessionIDNotFound
	case s.inUse || req.SessionEpoch != s.nextEpoch:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.byTopicID != byTopicID:
		return nil, kerr.FetchSessionTopicIDError
	}
	s.inUse, s.incremental, s.lastUsed = true, true, now
	s.nextEpoch = s.nextEpoch%math.MaxInt32 + 1
	return s, nil
}

// release ends a request's use of s, and returns the session id for its reply.
func (c *fetchSessions) release(s *fetchSession, now time.Duration) int32 {
	if !s.wanted {
		return noFetchSession
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.incremental {
		if c.byID[s.id] != s {
			return noFetchSession // closed from another connection meanwhile
		}
		c.remove(s) // it comes back below at its new size
	}
	if s.incremental && len(s.parts) == 0 || !c.makeRoom(s.bytes, now) {
		return noFetchSession
	}
	for s.id == noFetchSession || c.byID[s.id] != nil {
		s.id = rand.Int32()
	}
	s.inUse, s.lastUsed, s.cachedBytes = false, now, s.bytes
	c.byID[s.id] = s
	c.bytes += s.cachedBytes
	return s.id
}

// makeRoom evicts only sessions that look abandoned. Evicting live ones would
// make every client of a crowded server start over, again and again.
func (c *fetchSessions) makeRoom(bytes int, now time.Duration) bool {
	fits := func() bool { return len(c.byID) < c.limit && c.bytes+bytes <= maxFetchSessionBytes }
	// One sweep in a tick, or each client without a session would pay for one with every fetch.
	if fits() || c.swept == now {
		return fits()
	}
	c.swept = now
	for _, s := range c.byID {
		if now-s.lastUsed > fetchSessionEviction {
			c.remove(s)
		}
	}
	return fits()
}

func (c *fetchSessions) remove(s *fetchSession) {
	delete(c.byID, s.id)
	c.bytes -= s.cachedBytes
}

func (s *fetchSession) update(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			name := topicPartition{broker.TopicRef{Name: t.Topic, ID: t.TopicID}, p.Partition}
			part := s.byName[name]
			if part == nil {
				part = &fetchPart{topicPartition: name}
				s.byName[name] = part
				s.parts = append(s.parts, part)
				s.bytes += fetchPartBytes + len(t.Topic)
			}
			part.Want = peer.Want{
				Offset: record.Offset(p.FetchOffset), MaxBytes: int(p.PartitionMaxBytes),
				Epoch: record.Epoch(p.CurrentLeaderEpoch), LastEpoch: record.Epoch(p.LastFetchedEpoch),
			}
		}
	}
	if !s.incremental || len(req.ForgottenTopics) == 0 {
		return
	}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			delete(s.byName, topicPartition{broker.TopicRef{Name: t.Topic, ID: t.TopicID}, index})
		}
	}
	s.parts = slices.DeleteFunc(s.parts, func(part *fetchPart) bool {
		forgotten := s.byName[part.topicPartition] == nil
		if forgotten {
			s.bytes -= fetchPartBytes + len(part.topic.Name)
		}
		return forgotten
	})
}

// report keeps the reads that the reply must carry. Partitions that yielded
// events go to the back, so that a size limit starves none of the others.
func (s *fetchSession) report(reads []peer.Read) []peer.Read {
	parts, news := s.parts, reads[:0]
	s.parts = parts[:0]
	for i, part := range parts {
		r := &reads[i]
		if r.Events.Len() == 0 {
			s.parts = append(s.parts, part)
		}
		now := boundsOf(r)
		if !part.told || now != part.toldBounds || r.Events.Len() > 0 || r.Err != nil || r.Diverged || r.Nearer != 0 {
			part.told, part.toldBounds = true, now
			news = append(news, *r)
		}
	}
	for i := range news {
		if r := &news[i]; r.Events.Len() > 0 {
			s.parts = append(s.parts, s.byName[topicPartition{r.Topic, r.Partition}])
		}
	}
	return news
}
