package admin

import (
	"context"
	"fmt"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
)

// The handlers here serve a namespace's rules and a topic's alike: on the
// namespace's routes the path has no topic, which is what the broker expects.

// Rule is a shared access rule.
type Rule struct {
	Name   string   `json:"name"`
	Topic  string   `json:"topic,omitempty"`
	Rights []string `json:"rights"`
	// The keys are left out of a list of rules.
	Primary   *Key `json:"primary,omitempty"`
	Secondary *Key `json:"secondary,omitempty"`
}

// Key is one of a rule's two secrets.
type Key struct {
	Key              string `json:"key"`
	ConnectionString string `json:"connection_string"`
}

var keySlots = map[string]cluster.KeySlot{"primary": cluster.PrimaryKey, "secondary": cluster.SecondaryKey}

func newRule(rule *cluster.Rule) Rule {
	return Rule{Name: rule.Name, Topic: rule.Topic, Rights: rule.Rights.Names()}
}

func (s *Server) withKeys(rule *cluster.Rule, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	key := func(slot cluster.KeySlot) *Key {
		credential := s.options.Endpoint
		credential.KeyName, credential.Key, credential.EntityPath = rule.Name, rule.Keys[slot], rule.Topic
		return &Key{credential.Key, credential.String()}
	}
	shown := newRule(rule)
	shown.Primary, shown.Secondary = key(cluster.PrimaryKey), key(cluster.SecondaryKey)
	return shown, nil
}

func (s *Server) listRules(r request) (any, error) {
	rules, err := r.session.Rules(r.PathValue("topic"))
	shown := make([]Rule, len(rules))
	for i, rule := range rules {
		shown[i] = newRule(rule)
	}
	return map[string][]Rule{"rules": shown}, err
}

func (s *Server) getRule(r request) (any, error) {
	rules, err := r.session.Rules(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		if rule.Name == r.PathValue("rule") {
			return s.withKeys(rule, nil)
		}
	}
	return nil, cluster.ErrUnknownRule
}

func (s *Server) putRule(r request) (any, error) {
	var body struct {
		Rights []string `json:"rights"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	rights, err := cluster.ParseRights(body.Rights)
	if err != nil {
		return nil, err
	}
	return s.withKeys(r.session.PutRule(r.Context(), r.PathValue("topic"), r.PathValue("rule"), rights))
}

func (s *Server) renewKey(r request) (any, error) {
	return s.renew(r, func(ctx context.Context, slot cluster.KeySlot) (*cluster.Rule, error) {
		return r.session.RenewKey(ctx, r.PathValue("topic"), r.PathValue("rule"), slot)
	})
}

func (s *Server) renew(r request, renew func(context.Context, cluster.KeySlot) (*cluster.Rule, error)) (any, error) {
	var body struct {
		Key string `json:"key"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	slot, ok := keySlots[strings.ToLower(body.Key)]
	if !ok {
		return nil, fmt.Errorf(`%w: "key" must be "primary" or "secondary"`, web.ErrBody)
	}
	// A client that hangs up must not part the change from the call that follows it.
	rule, err := renew(context.WithoutCancel(r.Context()), slot)
	if err == nil {
		s.options.KeyRenewed()
	}
	return s.withKeys(rule, err)
}

func (s *Server) deleteRule(r request) (any, error) {
	return nil, r.session.DeleteRule(r.Context(), r.PathValue("topic"), r.PathValue("rule"))
}
