package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator"
	"caudal/internal/coordinator/group"
	"caudal/internal/record"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/plugin"
)

// keepsGroup reports whether a group is an existing connector's. It asks no other node
// about a name without the prefix, nor before this one has heard of any connector.
func (s *Service) keepsGroup(ctx context.Context, session *broker.Session, groupName string) (bool, error) {
	name, prefixed := strings.CutPrefix(groupName, groupPrefix)
	if _, exists := s.store.book(); !prefixed || !exists {
		return false, nil
	}
	in, err := s.store.fresh(ctx)
	if err != nil {
		return false, fmt.Errorf("%w: look for a connector of that name: %s", coordinator.ErrUnavailable, err.Error())
	}
	return in.definitions[s.For(session).ref(name)] != nil, nil
}

// Offsets gives a connector's committed positions.
func (c Connectors) Offsets(ctx context.Context, name string) ([]plugin.Position, error) {
	in, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	d, err := c.find(in, name)
	if err != nil {
		return nil, err
	}
	return c.offsets(ctx, d)
}

func (c Connectors) offsets(ctx context.Context, d *definition) ([]plugin.Position, error) {
	if d.Kind == api.Source {
		stored, err := c.service.readSourcePositions(ctx, c.session, d.ref)
		if err != nil {
			return nil, err
		}
		return stored.list(), nil
	}
	offsets, err := c.session.GroupOffsets(ctx, d.group(), group.Query{})
	positions := []plugin.Position{}
	for _, o := range offsets {
		if o.Offset >= 0 {
			// Neither can fail.
			partition, _ := json.Marshal(api.SinkPartition{Topic: o.Topic.Name, Partition: o.Partition})
			offset, _ := json.Marshal(api.SinkOffset{Offset: int64(o.Offset)})
			positions = append(positions, plugin.Position{Partition: partition, Offset: offset})
		}
	}
	return positions, err
}

// AlterOffsets sets some positions of a stopped connector. A null offset forgets one.
func (c Connectors) AlterOffsets(ctx context.Context, name string, positions []plugin.Position) error {
	d, err := c.stopped(ctx, name)
	if err != nil {
		return err
	}
	if len(positions) == 0 {
		return refuse(cluster.ErrInvalid, "Partitions / offsets need to be provided for an alter offsets request")
	}
	return c.storeOffsets(ctx, d, positions, "connector's offsets set")
}

// ResetOffsets forgets all positions of a stopped connector.
func (c Connectors) ResetOffsets(ctx context.Context, name string) error {
	d, err := c.stopped(ctx, name)
	if err != nil {
		return err
	}
	positions, err := c.offsets(ctx, d)
	if err != nil {
		return err
	}
	for i := range positions {
		positions[i].Offset = nil
	}
	return c.storeOffsets(ctx, d, positions, "connector's offsets reset")
}

// stopped returns a connector once none of its tasks can commit any more.
func (c Connectors) stopped(ctx context.Context, name string) (*definition, error) {
	if err := c.MayChange(); err != nil {
		return nil, err
	}
	in, err := c.service.store.fresh(ctx)
	if err != nil {
		return nil, err
	}
	d, err := c.findToChange(in, name)
	switch {
	case err != nil:
		return nil, err
	case d.Target != api.Stopped:
		return nil, refuse(cluster.ErrInvalid, "Connectors must be in the STOPPED state before their offsets can be modified. "+
			"Stop this one with PUT /connectors/%s/stop", name)
	case !c.awaitRest(ctx, name):
		return nil, refuse(cluster.ErrConflict, "The tasks of %s are still stopping; try again", name)
	}
	// The last commit is decided, and may have yet to reach the group.
	_, err = c.session.OwnPositions(ctx, d.group(), group.Query{Stable: true})
	return d, err
}

func (c Connectors) storeOffsets(ctx context.Context, d *definition, positions []plugin.Position, what string) (err error) {
	var changed broker.Positions
	if d.Kind == api.Sink {
		changed, err = c.sinkPositions(d, positions)
	} else if stored, unread := c.service.readSourcePositions(ctx, c.session, d.ref); unread != nil {
		return unread
	} else {
		changed, err = stored.set(positions)
	}
	if err == nil {
		err = c.session.StoreOwnPositions(ctx, d.group(), changed)
	}
	if err == nil {
		c.session.Audit(what, "connector", d.Name, "partitions", len(positions))
	}
	return err
}

// sinkPositions takes the rights that moving any group does. Connect takes numbers as text too.
func (c Connectors) sinkPositions(d *definition, positions []plugin.Position) (broker.Positions, error) {
	if err := c.session.Authorize(access.UseGroup, d.group()); err != nil {
		return nil, err
	}
	changed := broker.Positions{}
	for _, p := range positions {
		var at struct {
			Topic     string      `json:"kafka_topic"`
			Partition json.Number `json:"kafka_partition"`
		}
		var to *struct {
			Offset json.Number `json:"kafka_offset"`
		}
		err := json.Unmarshal(p.Partition, &at)
		if len(p.Offset) > 0 {
			err = cmp.Or(err, json.Unmarshal(p.Offset, &to))
		}
		index, notNumber := at.Partition.Int64()
		position := group.NoPosition
		if to != nil {
			offset, notNumber := to.Offset.Int64()
			position.Offset, err = record.Offset(offset), cmp.Or(err, notNumber)
		}
		if cmp.Or(err, notNumber) != nil || at.Topic == "" || to != nil && position.Offset < 0 {
			return nil, refuse(cluster.ErrInvalid, "A sink's partition has kafka_topic and kafka_partition, and its offset is null or has a kafka_offset of at least 0")
		}
		if err := c.session.Authorize(access.Consume, at.Topic); err != nil {
			return nil, fmt.Errorf("%.250s: %w", at.Topic, err)
		}
		t, err := c.session.Topic(broker.TopicRef{Name: at.Topic})
		if broker.Momentary(err) {
			return nil, err
		} else if err != nil || index < 0 || index >= int64(len(t.Partitions)) {
			return nil, refuse(cluster.ErrInvalid, "There is no partition %d of %.250q", index, at.Topic)
		}
		changed[group.Partition{Topic: t.ID, Index: int32(index)}] = position
	}
	return changed, nil
}
