package cli

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/jmespath/go-jmespath"
	"github.com/spf13/cobra"

	"caudal/internal/certs"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

var namespaceKind = azKind{noun: "a namespace", collection: inNamespaces, aliases: "namespace-name"}

var publicNetwork = azProperty{"public-network-access public-network", "properties.publicNetworkAccess", azText, "only the `value` Enabled; use IP rules"}

func newNamespaceCommand(r *remote) *cobra.Command {
	cmd := newParentCommand("namespace", "Manage namespaces, as az does", namespaceKind.crud(r,
		azProperty{"location l", "location", azText, "a `name` that is stored and shown"},
		azProperty{"tags", "tags", azPairs, "`KEY=VALUE` pairs, which replace the former ones"},
		azProperty{"hosts", "properties.hosts", azList, "its own host `names`, which replace the former ones"},
		azProperty{"sku tier", "sku.name", azText, "the `tier` whose limits apply: Standard, Premium, Dedicated or None"},
		azProperty{"capacity", "sku.capacity", azNumber, "the `number` of units; 0 is no limit"},
		azProperty{"enable-auto-inflate", "properties.isAutoInflateEnabled", azSwitch, "`whether` load adds units"},
		azProperty{"maximum-throughput-units", "properties.maximumThroughputUnits", azNumber, "the `number` of units at which auto-inflate ends"},
		azProperty{"enable-auto-deflate", "properties.isAutoDeflateEnabled", azSwitch, "`whether` unused units go again"},
		azProperty{"minimum-throughput-units", "properties.minimumThroughputUnits", azNumber, "the `number` of units at which auto-deflate ends"},
		azProperty{"disable-local-auth", "properties.disableLocalAuth", azSwitch, "`whether` keys are refused"},
		azProperty{"mi-system-assigned", "identity.type", azIdentity, "`whether` it has an identity of its own"},
		azProperty{"enable-kafka kafka-enabled", "properties.kafkaEnabled", azSwitch, "only the `value` true"},
		azProperty{"zone-redundant", "properties.zoneRedundant", azSwitch, "only the `value` false; copies are spread by the nodes' --rack"},
		azProperty{"minimum-tls-version min-tls", "properties.minimumTlsVersion", azText, "only the `value` 1.2"},
		publicNetwork,
	)...)
	cmd.AddCommand(namespaceKind.commands(r,
		azVerb{use: "exists", short: "Tell whether a name is free", do: (*azCall).checkName},
		azVerb{use: "wait", short: "Wait until a namespace exists, or is gone", do: (*azCall).await, properties: []azProperty{
			{"exists created updated", "exists", azSwitch, "`whether` to wait until it exists"},
			{"deleted", "deleted", azSwitch, "`whether` to wait until it is gone"},
			{"custom", "custom", azCondition, "wait until this JMESPath `condition` holds for it"},
			{"interval", "interval", azNumber, "how many `seconds` to pause between looks"},
		}},
	)...)
	schemaGroups := azKind{noun: "a schema group", collection: "schemagroups", aliases: "schema-group-name"}.crud(r,
		azProperty{"schema-type", "properties.schemaType", azText, "the `type` of its schemas, such as Avro"},
		azProperty{"schema-compatibility", "properties.schemaCompatibility", azText, "the `level`: None, Backward or Forward"},
		azProperty{"group-properties", "properties.groupProperties", azPairs, "`KEY=VALUE` pairs that are stored and shown"},
	)
	cmd.AddCommand(newAuthorizationRuleCommand(r, false), newNetworkRuleSetCommand(r), newIdentityCommand(r), newCertificateCommand(r),
		newParentCommand("schema-registry", "Manage schema groups", schemaGroups...))
	return cmd
}

func (a *azCall) checkName() (any, error) {
	path := "/subscriptions/" + a.part(inSubscriptions) + "/providers/Microsoft.EventHub/checkNameAvailability"
	return a.send(http.MethodPost, path, azBody{"name": a.id[inNamespaces]})
}

// azCondition takes what JMESPath holds true, which is all but false, null and empty values.
var azCondition = azValue{oneWord, func(_ any, word string) (any, error) { return jmespath.Compile("!(!(" + word + "))") }}

func (a *azCall) await() (any, error) {
	wantGone := a.body["deleted"] == true
	condition, custom := a.body["custom"].(*jmespath.JMESPath)
	if wantGone == (custom || a.body["exists"] == true) {
		return nil, azMisuse("give --exists or --custom, or else --deleted")
	}
	seconds, _ := a.body["interval"].(int64)
	pause := max(time.Duration(min(seconds, math.MaxInt32))*time.Second, statusPoll)
	for {
		shown, err := a.show()
		if err != nil && !isNotFound(err) {
			return nil, err
		}
		if done := wantGone == (err != nil); done && !custom {
			return nil, nil
		} else if done {
			if holds, err := condition.Search(shown); err != nil || holds == true {
				return nil, err
			}
		}
		select {
		case <-a.ctx.Done():
			return nil, a.explain(fmt.Errorf("gave up waiting: %w", a.ctx.Err()))
		case <-time.After(pause):
		}
	}
}

func newIdentityCommand(r *remote) *cobra.Command {
	systemAssigned := []azProperty{{"system-assigned", "chosen", azSwitch, "`whether` it is the system-assigned identity, the only kind"}}
	// As in az, a change prints the namespace. Its principalId is repeated where "identity show" has it.
	set := func(identityType string) func(*azCall) (any, error) {
		return func(a *azCall) (any, error) {
			if a.body["chosen"] == false {
				return nil, azMisuse("the system-assigned identity is the only kind")
			}
			namespace, err := a.send(http.MethodPatch, a.path(), azBody{"identity": azBody{"type": identityType}})
			if identity, has := namespace["identity"].(map[string]any); has {
				namespace["principalId"] = identity["principalId"]
			}
			return namespace, err
		}
	}
	show := func(a *azCall) (any, error) {
		namespace, err := a.send(http.MethodGet, a.path(), nil)
		if namespace["identity"] == nil {
			return azBody{"type": "None"}, err
		}
		return namespace["identity"], err
	}
	return newParentCommand("identity", "Manage a namespace's own principal", namespaceKind.commands(r,
		azVerb{use: "assign", short: "Give it one, unless it has one", anyNamespace: true, properties: systemAssigned, do: set("SystemAssigned")},
		azVerb{use: "remove", short: "Remove it", anyNamespace: true, properties: systemAssigned, do: set("None")},
		azVerb{use: "show", short: "Show it", anyNamespace: true, do: show},
	)...)
}

func newNetworkRuleSetCommand(r *remote) *cobra.Command {
	properties := []azProperty{
		{"default-action", "properties.defaultAction", azText, "the `action` on addresses that no rule has: Allow or Deny"},
		{"ip-rules", "properties.ipRules", azIPRules, "the allowed `addresses` and ranges, which replace the former ones"},
		{"enable-trusted-service-access t", "properties.trustedServiceAccessEnabled", azSwitch, "only the `value` false"},
		publicNetwork,
	}
	put := func(a *azCall) (any, error) { return a.send(http.MethodPut, a.path()+networkRuleSet, a.body) }
	show := func(a *azCall) (any, error) { return a.send(http.MethodGet, a.path()+networkRuleSet, nil) }
	list := func(a *azCall) (any, error) { return a.send(http.MethodGet, a.path()+"/networkRuleSets", nil) }
	given := []azProperty{{"ip-rule", "rules", azIPRules, "`ip-address=ADDRESS`, an address or a range; repeatable"}}
	cmd := newParentCommand("network-rule-set", "Manage a namespace's IP rules", namespaceKind.commands(r,
		azVerb{use: "create", short: "Set the rules", anyNamespace: true, properties: properties, do: put},
		azVerb{use: "update", short: "Change the rules", anyNamespace: true, properties: properties, do: put},
		azVerb{use: "show", short: "Show the rules", anyNamespace: true, do: show},
		azVerb{use: "list", short: "Show the rules in a list", anyNamespace: true, do: list},
	)...)
	cmd.AddCommand(newParentCommand("ip-rule", "Add and remove single rules", namespaceKind.commands(r,
		azVerb{use: "add", short: "Allow addresses", anyNamespace: true, properties: given, do: func(a *azCall) (any, error) { return a.editIPRules(true) }},
		azVerb{use: "remove", short: "Remove rules", anyNamespace: true, properties: given, do: func(a *azCall) (any, error) { return a.editIPRules(false) }},
	)...))
	return cmd
}

const networkRuleSet = "/networkRuleSets/default"

func (a *azCall) editIPRules(add bool) (any, error) {
	given, _ := a.body["rules"].([]azIPRule)
	if len(given) == 0 {
		return nil, azMisuse("missing --ip-rule ip-address=ADDRESS")
	}
	var set struct {
		Properties struct {
			Rules []azIPRule `json:"ipRules"`
		} `json:"properties"`
	}
	if err := a.request(a.ctx, http.MethodGet, a.path()+networkRuleSet, nil, &set); err != nil {
		return nil, a.explain(err)
	}
	for _, rule := range given {
		prefix, err := cluster.ParseIPRule(rule.Mask)
		if err != nil {
			return nil, err
		}
		set.Properties.Rules = slices.DeleteFunc(set.Properties.Rules, func(other azIPRule) bool {
			stored, _ := cluster.ParseIPRule(other.Mask) // The server has parsed it.
			return stored == prefix
		})
		if add {
			set.Properties.Rules = append(set.Properties.Rules, rule)
		}
	}
	return a.send(http.MethodPut, a.path()+networkRuleSet, set)
}

// newCertificateCommand goes through the admin API: on Azure, the certificate is Azure's.
func newCertificateCommand(r *remote) *cobra.Command {
	path := func(a *azCall) string { return adminPath(a.id[inNamespaces], "") + "/certificate" }
	pemFile := azValue{oneWord, func(_ any, name string) (any, error) {
		data, err := certs.ReadPEM(name)
		return string(data), err
	}}
	show := func(a *azCall) (any, error) {
		var summary admin.CertificateSummary
		err := a.get(a.ctx, path(a), &summary)
		return summary, a.explain(err)
	}
	set := func(a *azCall) (any, error) {
		if len(a.body) < 2 {
			return nil, azMisuse("give both --tls-cert and --tls-key")
		}
		if err := a.call(a.ctx, http.MethodPut, path(a), a.body, nil); err != nil {
			return nil, a.explain(err)
		}
		return show(a)
	}
	remove := func(a *azCall) (any, error) {
		return nil, a.explain(a.call(a.ctx, http.MethodDelete, path(a), nil, nil))
	}
	return newParentCommand("certificate", "Manage the certificate that a namespace's hosts present", namespaceKind.commands(r,
		azVerb{use: "set", short: "Set or replace it", anyNamespace: true, do: set, properties: []azProperty{
			{"tls-cert", "chain", pemFile, "the PEM `file` of the chain"},
			{"tls-key", "key", pemFile, "the PEM `file` of the private key"},
		}},
		azVerb{use: "show", short: "Show what it covers and when it expires", anyNamespace: true, do: show},
		azVerb{use: "remove", short: "Remove it", anyNamespace: true, do: remove},
	)...)
}
