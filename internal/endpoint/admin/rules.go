package admin

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
)

// The handlers here serve a namespace's rules and a topic's alike: on the
// namespace's routes the path has no topic, which is what the broker expects.

func ruleRoutes() map[string]methods {
	all := map[string]methods{}
	for scope, path := range map[string]string{"Namespace": namespacePath, "Topic": topicPath} {
		all[path+"/rules"] = methods{http.MethodGet: {
			handle: (*Server).listRules, id: "list" + scope + "Rules", gives: Rules{},
			summary: "The " + strings.ToLower(scope) + "'s access rules, without keys",
		}}
		all[path+"/rules/{rule}"] = methods{
			http.MethodGet: {handle: (*Server).getRule, id: "get" + scope + "Rule", summary: "A rule with its keys", gives: Rule{}},
			http.MethodPut: {
				handle: (*Server).putRule, id: "put" + scope + "Rule", takes: RuleRights{}, gives: Rule{},
				summary: "Create a rule, or set its rights and keep its keys",
			},
			http.MethodDelete: {
				handle: (*Server).deleteRule, id: "delete" + scope + "Rule",
				summary: "Delete a rule; its open connections lose their rights at once",
			},
		}
		all[path+"/rules/{rule}/renew"] = methods{http.MethodPost: {
			handle: (*Server).renewKey, id: "renew" + scope + "Key", takes: Renewal{}, gives: Rule{},
			summary: "Replace one key; the old one opens no new connection",
		}}
	}
	return all
}

// Rules is a list of rules.
type Rules struct {
	Rules []Rule `json:"rules"`
}

// RuleRights asks for a rule with these rights.
type RuleRights struct {
	Rights []string `json:"rights" enum:"Send,Listen,Manage"`
}

// Renewal names the key to replace.
type Renewal struct {
	Key string `json:"key" enum:"primary,secondary"`
}

// Rule is a shared access rule.
type Rule struct {
	Name   string   `json:"name"`
	Topic  string   `json:"topic,omitempty"`
	Rights []string `json:"rights" enum:"Send,Listen,Manage"`
	// The keys are left out of a list of rules.
	Primary   *Key `json:"primary,omitempty"`
	Secondary *Key `json:"secondary,omitempty"`
}

// Key is one of a rule's two secrets.
type Key struct {
	Key                   string `json:"key"`
	ConnectionString      string `json:"connection_string"`
	AliasConnectionString string `json:"alias_connection_string,omitempty" doc:"The one that outlasts a failover, if the namespace is paired."`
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
		credential := s.options.Broker.ConnectionString(s.options.Endpoint, rule, slot)
		return &Key{credential.Key, credential.String(), s.options.Broker.AliasConnectionString(s.options.Endpoint, rule, slot)}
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
	return Rules{shown}, err
}

func (s *Server) getRule(r request) (any, error) {
	return s.withKeys(r.session.Rule(r.PathValue("topic"), r.PathValue("rule")))
}

func (s *Server) putRule(r request) (any, error) {
	var body RuleRights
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
	var body Renewal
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
