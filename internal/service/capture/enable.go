package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/peer"
	"caudal/internal/record"
)

// checkTopic lets changes to a topic's other settings pass, whatever has become of its destination.
func (s *Service) checkTopic(session *broker.Session, _, planned *cluster.Topic) error {
	// The plan was made from an up-to-date view, which the caller's former topic may precede.
	view := s.cluster.View()
	config, former := planned.Config.Capture, view.TopicByID(planned.ID)
	if !config.Enabled || former != nil && former.Config.Capture == config {
		return nil
	}
	d, err := s.destinations.find(view, planned.Namespace, config.Destination)
	if err == nil {
		_, err = d.place(view, planned, cluster.MaxPartitionsPerTopic, time.Now())
	}
	if err == nil {
		err = checkSKU(view.Namespace(planned.Namespace), config)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", cluster.ErrInvalidConfig, err)
	case d.OnDisk && session.Unproven():
		return fmt.Errorf("%w: capture to a folder on the server needs a real key, even with --dev", access.ErrTopicDenied)
	case former != nil && !former.Config.Capture.Enabled:
		return s.markStart(planned)
	}
	return nil
}

func checkSKU(namespace *cluster.Namespace, c cluster.CaptureConfig) error {
	limits := namespace.Limits()
	least, most := int64(limits.MinCaptureInterval.Seconds()), int64(limits.MaxCaptureInterval.Seconds())
	switch {
	case c.IntervalSeconds < least || most > 0 && c.IntervalSeconds > most:
		return fmt.Errorf("with the SKU %s, capture.interval.seconds must be from %d to %d", namespace.SKU, least, most)
	case c.SizeBytes < limits.MinCaptureBytes || limits.MaxCaptureBytes > 0 && c.SizeBytes > limits.MaxCaptureBytes:
		return fmt.Errorf("with the SKU %s, capture.size.bytes must be from %d to %d", namespace.SKU, limits.MinCaptureBytes, limits.MaxCaptureBytes)
	}
	return nil
}

// markStart stores each partition's end before capture is enabled, so that no crash can lose
// the place. If the change then fails or is a dry run, the next one replaces the marks.
func (s *Service) markStart(t *cluster.Topic) error {
	ctx, cancel := context.WithTimeout(s.running, 2*ledgerTimeout)
	defer cancel()
	config, namespace := t.Config.Capture, s.cluster.View().Namespace(t.Namespace)
	if namespace == nil {
		return cluster.ErrUnknownNamespace
	}
	ends := make([]peer.Query, len(t.Partitions))
	for i := range ends {
		ends[i] = peer.Query{Topic: broker.TopicRef{ID: t.ID}, Partition: int32(i), Epoch: record.NoEpoch, Ask: peer.AskEnd}
	}
	if !config.FromEarliest {
		s.broker.ServiceSession(namespace, "capture").Lookup(ctx, ends)
	}
	marks := ledger.Commit{Put: map[string][]byte{}}
	for _, end := range ends {
		if end.Err != nil {
			return fmt.Errorf("find where capture starts in partition %d: %w", end.Partition, end.Err)
		}
		mark, err := json.Marshal(start{end.Position.Offset, config.FromEarliest, archiveOf(config), time.Now().UTC()})
		if err != nil {
			return err
		}
		marks.Put[keyOf(end.Partition, startEntry)] = mark
	}
	// If another request has enabled capture meanwhile, these ends lie past events that it owes.
	if err := s.cluster.Sync(ctx); err != nil {
		return err
	}
	if now := s.cluster.View().TopicByID(t.ID); now == nil || now.Config.Capture.Enabled {
		return nil
	}
	_, err := s.broker.Ledger().Commit(ctx, bookOf(t), marks)
	return err
}
