package pair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/coordinator/ledger"
)

const leastSecret, mostSecret = 32, 256

// Spec makes a namespace one side of a pair. The other side gets the same but for role and partner.
type Spec struct {
	Alias   string           `json:"alias" doc:"The host name that clients use."`
	Role    cluster.PairRole `json:"role" enum:"primary,secondary"`
	Events  bool             `json:"events" doc:"Copy events and group offsets too."`
	Secret  string           `json:"secret" doc:"32 to 256 random characters, with which the sides log in at each other. It is never shown."`
	Partner cluster.Contact  `json:"partner" doc:"What the other side gives as its contact."`
	DryRun  bool             `json:"dry_run,omitempty"`
}

// A pair copies keys and decides where a host leads, so only the operator changes one.
func (s *Service) authorize(session *broker.Session) error {
	if session.ByOperator() {
		return nil
	}
	return session.Refuse(fmt.Errorf("%w: only the operator can change a pair", access.ErrClusterDenied))
}

func (s *Service) findFor(ctx context.Context, session *broker.Session) (side, error) {
	if err := s.authorize(session); err != nil {
		return side{}, err
	}
	return s.find(ctx, session.Home())
}

// Contact says how a partner would reach the session's namespace.
func (s *Service) Contact(session *broker.Session) (cluster.Contact, error) {
	c := cluster.Contact{Namespace: session.Namespace(), ID: session.Home().ID.String(), TLS: s.Ports.TLS, CA: s.Ports.CA}
	addresses := func(listener string) (all []string) {
		for _, node := range s.Broker.Nodes() {
			at, open := node.Listeners[listener]
			if address := net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port))); open && !slices.Contains(all, address) {
				all = append(all, address)
			}
		}
		return all
	}
	if c.HTTP, c.Kafka = addresses(s.Ports.HTTP), addresses(s.Ports.Kafka); c.HTTP == nil || c.Kafka == nil {
		return c, conflict("a pair needs the HTTP and the Kafka port, both with TLS or both without")
	}
	return c, s.authorize(session)
}

// Put makes the session's namespace a side of a pair, the primary's first. For
// a pair that exists, it replaces the secret and the partner's addresses.
func (s *Service) Put(ctx context.Context, session *broker.Session, spec Spec) error {
	if err := cmp.Or(s.authorize(session), s.cluster.Sync(ctx)); err != nil {
		return err
	}
	n := s.cluster.View().Namespace(session.Namespace())
	if n == nil || n.ID != session.Home().ID {
		return cluster.ErrUnknownNamespace
	}
	p, err := spec.pairFor(n)
	if err == nil {
		err = s.checkReach(ctx, n, p)
	}
	if err == nil && n.Pair == nil && p.Role == cluster.Secondary {
		var used bool
		if used, err = s.Schemas.InUse(ctx, n.Name); used {
			err = conflict("a new secondary must have no schemas")
		}
	}
	if err == nil {
		err = s.cluster.CheckSetPair(ctx, n, p)
	}
	if err != nil || spec.DryRun {
		return err
	}
	what := "pair renewed"
	if n.Pair == nil {
		what = "pair created"
		if _, err := s.Broker.Ledger().Commit(ctx, bookOf(n), ledger.Commit{Delete: []string{progressKey, cutKey}}); err != nil {
			return err
		}
	}
	if n, err = s.cluster.SetPair(ctx, n, p); err != nil {
		return err
	}
	session.Audit(what, "alias", p.Alias, "role", p.Role, "events", p.Events, "partner", p.Partner.HTTP, "partner_namespace", p.Partner.Namespace)
	if n.Pair != nil && p.Role == cluster.Secondary {
		// So the keys work here when this returns. The tender goes on with a copy that takes long.
		limited, cancel := context.WithTimeout(ctx, changePatience)
		defer cancel()
		var f follower
		_, err := f.follow(limited, s.sideOf(n))
		if err != nil { // It may only have met the tender, which does the same.
			_, err = f.follow(limited, s.sideOf(n))
		}
		if err != nil && limited.Err() == nil {
			return conflict("the pair is stored, but this side cannot follow yet: %s", err)
		}
	}
	return nil
}

func (spec Spec) pairFor(n *cluster.Namespace) (*cluster.Pair, error) {
	p := cluster.Pair{Alias: cluster.PlainHost(strings.TrimSpace(spec.Alias)), Events: spec.Events, Role: spec.Role, Term: 1, Since: time.Now().UTC()}
	to, problem := spec.Partner, ""
	switch {
	case spec.Role != cluster.Primary && spec.Role != cluster.Secondary:
		problem = "a new side's role is primary or secondary"
	case len(spec.Secret) < leastSecret || len(spec.Secret) > mostSecret:
		problem = fmt.Sprintf("a pair's secret has %d to %d characters", leastSecret, mostSecret)
	case to.ID == "" || len(to.HTTP) == 0 || len(to.Kafka) == 0 || len(to.HTTP)+len(to.Kafka) > 2*cluster.MaxNodes || cluster.CheckNamespaceName(to.Namespace) != nil:
		problem = "the partner needs its namespace's name and id, and the addresses of its HTTP and Kafka ports"
	case to.ID == n.ID.String():
		problem = "a namespace cannot be paired with itself"
	case to.CA != "" && !to.TLS:
		problem = "a partner without TLS takes no CA"
	}
	if problem != "" {
		return nil, fmt.Errorf("%w: %s", cluster.ErrInvalid, problem)
	}
	if was := n.Pair; was != nil {
		if was.Alias != p.Alias || was.Partner.ID != to.ID || was.Events != p.Events || was.Role.Serves() != p.Role.Serves() {
			return nil, fmt.Errorf("%w: the namespace %s is %s in the pair %s, which differs from this one; break that first", cluster.ErrExists, n.Name, was.Role, was.Alias)
		}
		if was.Secret == spec.Secret {
			return nil, fmt.Errorf("%w: renewing a pair takes a new secret", cluster.ErrInvalid)
		}
		p = *was
	}
	p.Secret, p.Partner = spec.Secret, to
	return &p, nil
}

// checkReach finds out now what would otherwise stop the first failover.
func (s *Service) checkReach(ctx context.Context, n *cluster.Namespace, p *cluster.Pair) error {
	allowed := s.Reach.For(n.Name)
	for _, address := range slices.Concat(p.Partner.HTTP, p.Partner.Kafka) {
		if err := allowed.CheckHost(address); err != nil {
			return fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	l := newLink(allowed, &cluster.Pair{Partner: p.Partner})
	defer l.transport.CloseIdleConnections()
	if err := l.send(ctx, http.MethodGet, "/ready", nil, new(struct{})); err != nil {
		return fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
	}
	return nil
}

// Break ends a pair on both sides, which keep what they have and take writes.
// With alone, it ends it here even if the other side cannot be told.
func (s *Service) Break(ctx context.Context, session *broker.Session, alone bool) (told bool, _ error) {
	here, err := s.findFor(ctx, session)
	if err != nil {
		return false, err
	}
	here, _, err = here.call(ctx, 2*changePatience, Request{Call: callBreak})
	if told = err == nil || errors.Is(err, errDisowned); !told && !alone {
		return false, conflict("the pair is as it was, unless it is forced to break here alone: %s", err)
	}
	if err := leavePair(ctx, here); err != nil {
		return told, err
	}
	session.Audit("pair broken", "alias", here.Pair.Alias, "role", here.Pair.Role, "partner_told", told)
	return told, nil
}

// leavePair may be repeated, and run on two nodes at once.
func leavePair(ctx context.Context, s side) (err error) {
	if s.Pair.Role == cluster.Promoting {
		s, err = s.finishPromotion(ctx)
	}
	if err == nil && !s.Pair.Role.Serves() {
		if s.Pair.Role != cluster.Leaving {
			s, err = s.become(ctx, standing{cluster.Leaving, s.Pair.Term}, nil)
		}
		if err == nil {
			err = s.releaseMirror(ctx)
		}
		if err == nil {
			err = s.partKeys(ctx)
		}
	}
	if err == nil {
		_, err = s.cluster.SetPair(ctx, s.Namespace, nil)
	}
	if _, now := s.find(ctx, s.Namespace); errors.Is(now, errUnpaired) {
		s.links.Delete(s.ID)
		return nil
	}
	return err
}

// partKeys renews a leaving side's keys if its partner is in this cluster, where a key must select one namespace.
func (s side) partKeys(ctx context.Context) error {
	view := s.cluster.View()
	if partner := view.Namespace(s.Pair.Partner.Namespace); partner == nil || partner.ID.String() != s.Pair.Partner.ID {
		return nil
	}
	return s.cluster.RenewCopiedKeys(ctx, s.Namespace)
}
