package broker

import (
	"context"
	"fmt"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
	"caudal/internal/peer"
)

// What follows is for the node's own services. It checks no rights, so a service
// authorizes a client with that client's session before it acts for it.

// Cluster gives the metadata, and this node's copies of partitions.
func (b *Broker) Cluster() *cluster.Cluster { return b.cluster }

// Ledger holds the services' state.
func (b *Broker) Ledger() *ledger.Ledger { return b.ledger }

// Router takes the services' own calls. They register them before Serve.
func (b *Broker) Router() *peer.Router { return b.router }

// Serve lets other nodes call this one.
func (b *Broker) Serve() { b.router.Serve() }

// ServiceSession has every right in a namespace, and counts against no quota.
func (b *Broker) ServiceSession(namespace *cluster.Namespace, service string) *Session {
	return &Session{broker: b, principal: access.Trusted(namespace, "Service:"+service), service: true}
}

// A TopicCheck reports why a topic must not be as a client would make it. former is nil for a new topic.
type TopicCheck func(s *Session, former, planned *cluster.Topic) error

// CheckTopicsWith adds a check. It must come before Serve.
func (b *Broker) CheckTopicsWith(check TopicCheck) { b.topicChecks = append(b.topicChecks, check) }

// A GroupKeeper reports whether a service keeps its positions in a group of the session's namespace.
type GroupKeeper func(ctx context.Context, s *Session, group string) (bool, error)

type groupGuard struct {
	right access.Operation
	keeps GroupKeeper
}

// GuardGroupsWith makes it take a right on the namespace, beside UseGroup, to join a service's groups
// or commit in them. Authorize does not ask for that right. It must come before Serve.
func (b *Broker) GuardGroupsWith(right access.Operation, keeps GroupKeeper) {
	b.groupGuards = append(b.groupGuards, groupGuard{right, keeps})
}

func (g groupGuard) check(ctx context.Context, s *Session, name string) error {
	if s.service || s.May(g.right, "") {
		return nil
	}
	if kept, err := g.keeps(ctx, s, name); err != nil || !kept {
		return err
	}
	_, err := confirmed(s.confirm, func() (none, error) {
		if err := s.Refusal(g.right, ""); err != nil {
			return none{}, &denial{fmt.Errorf("%w: the server keeps its own positions there: %s", access.ErrGroupDenied, err.Error()), s, name}
		}
		return none{}, nil
	})
	return err
}

// changeTopic makes a change if its dry run passes the services' checks.
func (s *Session) changeTopic(former *cluster.Topic, dryRun bool, change func(dryRun bool) (*cluster.Topic, error)) (*cluster.Topic, error) {
	planned, err := change(true)
	if err == nil {
		err = checkSettingSizes(former, planned)
	}
	for i := 0; i < len(s.broker.topicChecks) && err == nil; i++ {
		err = s.broker.topicChecks[i](s, former, planned)
	}
	if err != nil {
		return nil, err
	}
	if dryRun {
		return planned, nil
	}
	return change(false)
}

// maxSettingBytes stops a list that is appended to again and again, since every node holds it.
const maxSettingBytes = 1 << 20

// checkSettingSizes is not the metadata's own rule, which must take whatever is stored.
func checkSettingSizes(former, planned *cluster.Topic) error {
	for name, value := range planned.Overrides {
		if len(value) > maxSettingBytes && (former == nil || len(value) > len(former.Overrides[name])) {
			return fmt.Errorf("%w: %s may have at most %d bytes", cluster.ErrInvalidConfig, name, maxSettingBytes)
		}
	}
	return nil
}
