package kafka

import (
	"cmp"
	"fmt"

	"caudal/internal/endpoint/socket"
	"caudal/internal/memory"
	"caudal/internal/peer"
)

const (
	// Below this, copying a span costs less than a system call of its own.
	sendfileBytes = 32 << 10
	// A reply passes through a buffer of at most this size, which leaves room
	// for the framing of TLS in one gathered write.
	streamBytes = socket.GatherBytes - socket.RecordBytes
	// Without spare memory, it makes do with this.
	leanStreamBytes = socket.RecordBytes
)

// A splice is a span, and the place in the reply's framing where it belongs.
type splice struct {
	at   int
	span *peer.Events
}

// send writes the reply. Its events never lie in memory as a whole.
func (f *fetch) send(call *call, sessionID int32, sessionErr error) error {
	c := f.client
	start := c.beginReply(call.header)
	e := encoder{buf: c.out, flexible: call.flexible}
	e.int32(call.throttleFetch())
	if f.Version >= firstFetchSession {
		e.int16(errorCode(sessionErr))
		e.int32(sessionID)
	}
	splices := f.encodeTopics(&e)
	e.endStructWith(f.hints.endpoints())
	c.out = e.buf

	spliced, copied := 0, len(c.out)
	for _, s := range splices {
		spliced += s.span.Len()
		if !c.usesSendfile(s.span) {
			copied += s.span.Len()
		}
	}
	c.endReply(start, spliced)
	if len(splices) == 0 {
		return nil
	}

	framing := c.out
	c.out = nil
	defer memory.Put(framing)
	size := min(copied, streamBytes)
	if size > leanStreamBytes && !call.chargeIfSpare(size) {
		size = leanStreamBytes
	}
	buf := memory.Get(size)
	defer memory.Put(buf)
	out := replyStream{client: c, buf: buf}
	if err := out.send(framing, splices); err != nil {
		return fmt.Errorf("send fetched events: %w", err)
	}
	return nil
}

// encodeTopics makes a topic of each run of results, so a topic may appear twice.
func (f *fetch) encodeTopics(e *encoder) []splice {
	topics := 0
	for rest := f.reading.Reads; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	e.length(topics)
	splices := make([]splice, 0, len(f.reading.Reads))
	for rest := f.reading.Reads; len(rest) > 0; {
		run := rest[:sameTopic(rest)]
		rest = rest[len(run):]
		e.topic(run[0].Topic, f.Version >= firstFetchTopicID)
		e.length(len(run))
		for i := range run {
			r := &run[i]
			if r.Err != nil {
				f.client.logReadFault(topicPartition{r.Topic, r.Partition}, r.Err)
			}
			f.encodeBeforeEvents(e, r)
			if r.Events.Len() > 0 {
				splices = append(splices, splice{len(e.buf), &r.Events})
			}
			f.encodeTags(e, r)
		}
		e.endStruct()
	}
	return splices
}

func sameTopic(results []peer.Read) int {
	n := 1
	for n < len(results) && results[n].Topic == results[0].Topic {
		n++
	}
	return n
}

func (f *fetch) encodeBeforeEvents(e *encoder, r *peer.Read) {
	log := boundsOf(r)
	e.int32(r.Partition)
	e.int16(logErrorCode(r.Err, f.Version >= firstFetchStorageError))
	e.int64(int64(log.end)) // high watermark
	e.int64(int64(log.stable))
	if f.Version >= firstFetchLogStart {
		e.int64(int64(log.start))
	}
	if f.IsolationLevel == readCommitted {
		e.length(len(r.Aborted))
		for _, a := range r.Aborted {
			e.int64(a.ProducerID)
			e.int64(int64(a.First))
			e.endStruct()
		}
	} else {
		e.length(-1)
	}
	if f.Version >= firstFetchReadReplica {
		e.int32(cmp.Or(r.Nearer, -1))
	}
	e.length(r.Events.Len()) // never null, which librdkafka cannot parse
}

// encodeTags ends a partition. Only a flexible version can ask about divergence.
func (f *fetch) encodeTags(e *encoder, r *peer.Read) {
	var leader []byte
	if f.Version >= firstFetchEndpoints {
		leader = f.hints.leader(f.client, r.Topic, r.Partition, r.Err)
	}
	divergence := encoder{flexible: true}
	if r.Diverged {
		divergence.int32(int32(r.DivergedEpoch))
		divergence.int64(int64(r.DivergedEnd))
		divergence.endStruct()
	}
	e.endStructWith(divergence.buf, leader)
}

func (c *client) usesSendfile(span *peer.Events) bool {
	return !c.transport.Secure && span.Len() >= sendfileBytes
}

// A replyStream gathers framing and small spans into few writes.
type replyStream struct {
	client *client
	buf    []byte
	used   int
}

func (s *replyStream) send(framing []byte, splices []splice) error {
	sent := 0
	for _, next := range splices {
		if err := s.addBytes(framing[sent:next.at]); err != nil {
			return err
		}
		if err := s.addSpan(next.span); err != nil {
			return err
		}
		sent = next.at
	}
	if err := s.addBytes(framing[sent:]); err != nil {
		return err
	}
	return s.flush()
}

func (s *replyStream) addBytes(p []byte) error {
	return s.add(len(p), func(dst []byte, skip int) error {
		copy(dst, p[skip:])
		return nil
	})
}

func (s *replyStream) addSpan(span *peer.Events) error {
	c := s.client
	if !c.usesSendfile(span) {
		return s.add(span.Len(), span.Fill)
	}
	if err := s.flush(); err != nil {
		return err
	}
	c.writing.start(c.server.now())
	defer c.writing.stop()
	return span.CopyTo(c.transport.Conn)
}

func (s *replyStream) add(size int, fill func(dst []byte, skip int) error) error {
	for done := 0; done < size; {
		if s.used == len(s.buf) {
			if err := s.flush(); err != nil {
				return err
			}
		}
		n := min(size-done, len(s.buf)-s.used)
		if err := fill(s.buf[s.used:s.used+n], done); err != nil {
			return err
		}
		s.used, done = s.used+n, done+n
	}
	return nil
}

func (s *replyStream) flush() error {
	if s.used == 0 {
		return nil
	}
	pending := s.buf[:s.used]
	s.used = 0
	return s.client.write(pending)
}
