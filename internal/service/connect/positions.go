package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/group"
	"caudal/internal/service/connect/plugin"
)

// sourcePositions are kept as the metadata of a group's offsets, which a transaction can carry. Each input has
// one index of the anchor topic, so no client sees or sets them. The offset itself is -1, and so shows no lag.
type sourcePositions struct {
	anchor cluster.ID
	// byIndex has the zero Position where an index is free.
	byIndex []plugin.Position
}

func (s *Service) readSourcePositions(ctx context.Context, session *broker.Session, r ref) (*sourcePositions, error) {
	stored, err := session.OwnPositions(ctx, r.group(), group.Query{})
	if err != nil {
		return nil, err
	}
	p := &sourcePositions{anchor: s.cluster.Internal(anchorTopic).ID}
	for at, position := range stored {
		if at.Topic != p.anchor || position.Metadata == "" {
			continue
		}
		for int(at.Index) >= len(p.byIndex) {
			p.byIndex = append(p.byIndex, plugin.Position{})
		}
		if err := json.Unmarshal([]byte(position.Metadata), &p.byIndex[at.Index]); err != nil {
			return nil, fmt.Errorf("read a stored position: %w", err)
		}
	}
	return p, nil
}

func (p *sourcePositions) list() []plugin.Position {
	return slices.DeleteFunc(append([]plugin.Position{}, p.byIndex...), func(known plugin.Position) bool { return known.Partition == nil })
}

// set takes new positions, and returns what must be stored for them.
func (p *sourcePositions) set(positions []plugin.Position) (broker.Positions, error) {
	changed := broker.Positions{}
	for _, position := range positions {
		position, err := canonical(position)
		if err != nil {
			return nil, err
		}
		i, stored := p.indexOf(position.Partition), group.NoPosition
		switch {
		case position.Offset == nil && i < 0:
			continue
		case position.Offset == nil:
			position = plugin.Position{}
		default:
			stored.Metadata = fmt.Sprintf(`{"partition":%s,"offset":%s}`, position.Partition, position.Offset)
			if len(stored.Metadata) > group.MaxOffsetMetadata {
				return nil, refuse(cluster.ErrInvalid, "A position has %d bytes of JSON, and may have %d", len(stored.Metadata), group.MaxOffsetMetadata)
			}
		}
		if i < 0 {
			if i = p.indexOf(nil); i < 0 {
				i, p.byIndex = len(p.byIndex), append(p.byIndex, plugin.Position{})
			}
		}
		if i >= MaxPositions {
			return nil, refuse(cluster.ErrInvalid, "A source may have positions in %d inputs", MaxPositions)
		}
		p.byIndex[i], changed[group.Partition{Topic: p.anchor, Index: int32(i)}] = position, stored
	}
	return changed, nil
}

func (p *sourcePositions) indexOf(partition json.RawMessage) int {
	return slices.IndexFunc(p.byIndex, func(known plugin.Position) bool { return bytes.Equal(known.Partition, partition) })
}

// canonical gives both parts sorted keys and no spaces, and a null offset as nil.
func canonical(p plugin.Position) (plugin.Position, error) {
	for _, part := range []*json.RawMessage{&p.Partition, &p.Offset} {
		var object map[string]any
		decoder := json.NewDecoder(bytes.NewReader(*part))
		decoder.UseNumber()
		err := decoder.Decode(&object)
		if part == &p.Offset && (len(*part) == 0 || err == nil && object == nil) {
			*part = nil
			continue
		}
		if err == nil && object != nil {
			*part, err = json.Marshal(object)
		}
		if err != nil || object == nil {
			return p, refuse(cluster.ErrInvalid, "A position's partition must be a JSON object, and its offset an object or null")
		}
	}
	return p, nil
}
