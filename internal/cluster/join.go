package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caudal/internal/replica"
	"caudal/internal/replica/transport"
	"caudal/internal/storage"
)

const (
	seekPause = 200 * time.Millisecond
	// remindAfter separates the log lines of a node that waits for others.
	remindAfter = 10 * time.Second
)

var errAddressTaken = sentinel("the address that this node advertises leads to another node; set bind and advertise so that the others can reach it")

// ticket is a cluster's answer to a node that it has admitted.
type ticket struct {
	Cluster   ID               `json:"cluster"`
	Metadata  replica.ID       `json:"metadata"`
	Members   map[int32]string `json:"members"`
	Authority []byte           `json:"authority,omitempty"`
	// Rebuilt is set for a node that was a member before.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// enter founds or joins a cluster, for a node without usable metadata. With damage,
// its store did not open.
func (c *Cluster) enter(ctx context.Context, damage error) (arrival, error) {
	known := c.readNote()
	if len(known.others()) == 0 {
		known = note{}
	}
	// unfit is why the node may not found a cluster.
	unfit := damage
	switch {
	case damage != nil:
	case known.Node != 0:
		unfit = fmt.Errorf("the data folder has lost its store, and belongs to node %d of the cluster %s", known.Node, known.Cluster)
	case slices.ContainsFunc(c.host.Stored(), func(id replica.ID) bool { return id != firstMetadata }):
		// With no way to tell whose they are, a cluster would delete them as leftovers.
		return arrival{}, errors.New("the data folder holds replicas, but no metadata that says what they are")
	}
	c.serveGreetings(unfit == nil)
	if c.options.Transport.Listener != nil && len(c.options.Seeds)+len(known.others()) > 0 {
		if unfit != nil {
			c.logger.Warn("asking the cluster to rebuild this node", "reason", unfit)
		}
		if t, err := c.seek(ctx, known, unfit); err != nil {
			return arrival{}, errors.Join(unfit, err)
		} else if t != nil {
			return c.join(ctx, t, damage)
		}
	}
	if errors.Is(unfit, storage.ErrJournalDamaged) {
		return arrival{}, fmt.Errorf("%w; any partition may have lost events, so restore a backup, or see 'caudal salvage --help'", unfit)
	} else if unfit != nil {
		return arrival{}, unfit
	}
	return c.found(ctx)
}

func (c *Cluster) found(ctx context.Context) (arrival, error) {
	if err := c.openMetadata(ctx, firstMetadata); err != nil {
		return arrival{}, err
	}
	f := newFound(c.options.Self)
	data, err := command{Found: f}.encode()
	if err != nil {
		return arrival{}, err
	}
	result, err := c.metadata.Load().Command(ctx, data)
	if err == nil {
		err = result.(outcome).refusal
	}
	if err != nil {
		return arrival{}, fmt.Errorf("found the cluster: %w", err)
	}
	return arrival{fresh: true, cluster: f.ClusterID}, nil
}

func (c *Cluster) join(ctx context.Context, t *ticket, damage error) (arrival, error) {
	if err := c.writeNote(note{Cluster: t.Cluster, Node: t.Metadata.Node(), Members: t.Members}); err != nil {
		return arrival{}, err
	}
	if damage != nil {
		folder, err := storage.SetAside(c.options.Storage.FS, c.options.Storage.Dir, time.Now())
		if err != nil {
			return arrival{}, fmt.Errorf("set the damaged store aside: %w", err)
		}
		c.logger.Warn("set the damaged store aside; delete it once the cluster is whole again", "folder", folder)
		if err := c.openStore(ctx); err != nil {
			return arrival{}, err
		}
	}
	if t.Authority != nil {
		if err := c.options.Adopt(t.Authority); err != nil {
			return arrival{}, err
		}
	}
	c.logger.Info("joined the cluster", "cluster", t.Cluster, "node", t.Metadata.Node(), "rebuilt", t.Rebuilt)
	return arrival{fresh: !t.Rebuilt, peers: t.Members, cluster: t.Cluster}, c.openMetadata(ctx, t.Metadata)
}

// seek asks around until a cluster admits this node. It returns no ticket if there
// is no cluster, and it falls to this node to found one.
func (c *Cluster) seek(ctx context.Context, known note, unfit error) (*ticket, error) {
	request := admit{Description: c.options.Self, Admission: c.boot, Node: known.Node}
	remind := time.Now().Add(time.Second)
	for {
		others, own := c.greetAll(ctx, c.options.Seeds, known)
		if err := errors.Join(refusedByAll(others), c.checkSeeds(others)); err != nil {
			return nil, err
		}
		var obstacles []error
		for _, r := range others {
			switch {
			case r.err != nil:
				obstacles = append(obstacles, r.err)
			case r.value.Node != 0:
				t, err := c.apply(ctx, r, request)
				if err == nil || errors.Is(err, ErrRemoved) || errors.Is(err, ErrLimit) || errors.Is(err, errAddressTaken) {
					return &t, err
				}
				obstacles = append(obstacles, fmt.Errorf("%s: %w", r.from, err))
			case !r.value.Empty:
				obstacles = append(obstacles, fmt.Errorf("%s is waiting to be rebuilt", r.from))
			}
		}
		if len(obstacles) == 0 {
			if c.options.Founding && (unfit != nil && known.Node == 0 || slices.Contains(own, c.options.Seeds[0])) {
				return nil, nil
			}
			obstacles = append(obstacles, errors.New("no other node has founded it yet"))
		}
		if time.Now().After(remind) {
			c.logger.Warn("waiting for the cluster", "reason", errors.Join(obstacles...))
			remind = time.Now().Add(remindAfter)
		}
		if err := sleep(ctx, seekPause); err != nil {
			return nil, err
		}
	}
}

// apply asks a member to admit this node, unless the two could not talk afterwards.
func (c *Cluster) apply(ctx context.Context, member reply[string, greeting], request admit) (ticket, error) {
	if listed, ok := (&header{Nodes: member.value.Members}).Member(member.value.Node); ok && listed.Address != member.from {
		if g, _ := c.greet(ctx, listed.Address); g.Boot != member.value.Boot {
			return ticket{}, fmt.Errorf("node %d advertises %s, where this node does not reach it; set advertise there", listed.ID, listed.Address)
		}
	}
	return transport.CallAddress[admit, ticket](ctx, c.network, member.from, joinCall, request)
}

// checkSeeds refuses what would lead to two clusters, or to none.
func (c *Cluster) checkSeeds(others []reply[string, greeting]) error {
	if len(others) == 0 && !c.options.Founding {
		return errors.New("join names only this node itself; nodes that found a cluster together take peers")
	}
	var member *reply[string, greeting]
	var mismatch error
	for _, r := range others {
		switch g := r.value; {
		case g.Node != 0 && member != nil && member.value.Cluster != g.Cluster:
			return fmt.Errorf("%w: %s and %s are in different clusters", transport.ErrOtherCluster, member.from, r.from)
		case g.Node != 0:
			member = &r
		case g.Empty && g.Founders != nil && c.options.Founding && !slices.Equal(g.Founders, c.options.Seeds):
			mismatch = fmt.Errorf("founders must list the same peers, but %s lists %v and this node %v", r.from, g.Founders, c.options.Seeds)
		}
	}
	if member != nil {
		return nil
	}
	return mismatch
}

// admit answers a node that asks to join.
func (c *Cluster) admit(ctx context.Context, request admit) (ticket, error) {
	// This also shows that the member which had the address is no longer there.
	switch g, err := c.greet(ctx, request.Address); {
	case err != nil:
		return ticket{}, fmt.Errorf("node %d cannot reach this node at %s: %s", c.node, request.Address, err.Error())
	case g.Boot != request.Admission:
		return ticket{}, fmt.Errorf("%s: %w", request.Address, errAddressTaken)
	}
	if err := c.Sync(ctx); err != nil {
		return ticket{}, err
	}
	former, rebuilt := c.View().Member(request.former(c.View()))
	if rebuilt && c.network.Peer(former.ID).Up {
		return ticket{}, fmt.Errorf("node %d, which this node would replace, is still up", former.ID)
	}
	authority, err := c.options.Authority()
	if err != nil {
		return ticket{}, err
	}
	r, err := c.change(ctx, command{Admit: &request}, false)
	if err != nil {
		return ticket{}, err
	}
	c.logger.Info("admitted a node", "node", r.Node.ID, "address", request.Address, "rebuilt", rebuilt)
	return ticket{c.View().ClusterID, r.Node.Metadata, c.View().addresses(), authority, rebuilt}, nil
}
