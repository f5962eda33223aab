package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"caudal/internal/endpoint/admin"
)

func newEventHubCommand(r *remote) *cobra.Command {
	const (
		retention   = "properties.retentionDescription."
		capture     = "properties.captureDescription."
		destination = capture + "destination."
	)
	metadata := azProperty{"user-metadata", "properties.userMetadata", azText, "a `note` of up to 1,024 characters"}
	hubs := azKind{noun: "an event hub", collection: inHubs, aliases: "event-hub-name eventhub-name"}.crud(r,
		azProperty{"partition-count", "properties.partitionCount", azNumber, "the `number` of partitions, which can only rise"},
		azProperty{"status", "properties.status", azText, "the `status`: Active, Disabled, SendDisabled or ReceiveDisabled"},
		azProperty{"timestamp-type", "properties.messageTimestampDescription.timestampType", azText, "`whose` time an event keeps: LogAppend or Create"},
		metadata,
		azProperty{"cleanup-policy", retention + "cleanupPolicy", azText, "the `policy`: Delete, Compact or DeleteOrCompact"},
		azProperty{"retention-time-in-hours retention-time retention-time-hours", retention + "retentionTimeInHours", azNumber, "how many `hours` events are kept; -1 is for ever"},
		azProperty{"message-retention-in-days message-retention", "properties.messageRetentionInDays", azNumber, "how many `days` events are kept"},
		azProperty{"tombstone-retention-time-in-hours t tombstone-time", retention + "tombstoneRetentionTimeInHours", azNumber, "how many `hours` compaction keeps a tombstone"},
		azProperty{"min-compaction-lag-in-mins min-lag", retention + "minCompactionLagTimeInMinutes", azNumber, "how many `minutes` an event is safe from compaction"},
		azProperty{"enable-capture", capture + "enabled", azSwitch, "`whether` events are archived"},
		azProperty{"capture-interval", capture + "intervalInSeconds", azNumber, "after how many `seconds` a window closes"},
		azProperty{"capture-size-limit", capture + "sizeLimitInBytes", azNumber, "after how many `bytes` a window closes"},
		azProperty{"capture-start", capture + "start", azText, "`where` capture begins: latest or earliest"},
		azProperty{"skip-empty-archives", capture + "skipEmptyArchives", azSwitch, "`whether` a window without events leaves no file"},
		azProperty{"encoding", capture + "encoding", azText, "the files' `format`: Avro, AvroDeflate or Parquet"},
		azProperty{"destination-name", destination + "name", azText, "the `kind` of store: EventHubArchive.AzureBlockBlob or EventHubArchive.AzureDataLake"},
		azProperty{"mi-system-assigned", destination + "identity.type", azIdentity, "`whether` capture acts as the namespace's identity, which it always does"},
		azProperty{"storage-account", destination + "properties.storageAccountResourceId", azText, "the `name` of one of the operator's destinations, or a resource id that ends in it"},
		azProperty{"blob-container", destination + "properties.blobContainer", azText, "the `name` of the container or folder in the storage account"},
		azProperty{"archive-name-format", destination + "properties.archiveNameFormat", azText, "the `format` of the files' names"},
	)
	groups := azKind{noun: "a consumer group", collection: "consumergroups", inHub: true, aliases: "consumer-group-name"}.crud(r, metadata)
	return newParentCommand("eventhub", "Manage event hubs, as az does", append(hubs,
		newParentCommand("consumer-group", "Manage an event hub's consumer groups", groups...),
		newAuthorizationRuleCommand(r, true),
		newPublisherCommand(r),
	)...)
}

// findHub moves to the one namespace that has a hub which the default namespace lacks.
func (a *azCall) findHub() error {
	if _, err := a.show(); !isNotFound(err) {
		return err
	}
	var all admin.Namespaces
	if err := a.get(a.ctx, "/namespaces", &all); err != nil {
		return err
	}
	var holders []string
	for _, n := range all.Namespaces {
		a.id[inNamespaces] = n.Name
		if _, err := a.show(); err == nil {
			holders = append(holders, n.Name)
		} else if !isNotFound(err) {
			return err
		}
	}
	switch len(holders) {
	case 0:
		return fmt.Errorf("no namespace has the event hub %q", a.id[inHubs])
	case 1:
		a.id[inNamespaces] = holders[0]
		warn(a.cmd, "no --namespace-name was given, and only %q has this event hub", holders[0])
		return nil
	}
	return azMisuse("give --namespace-name: this event hub is in " + strings.Join(holders, " and "))
}

func newAuthorizationRuleCommand(r *remote, inHub bool) *cobra.Command {
	kind := azKind{noun: "a rule", collection: "authorizationRules", inHub: inHub, aliases: "authorization-rule-name"}
	post := func(action string) func(*azCall) (any, error) {
		return func(a *azCall) (any, error) { return a.send(http.MethodPost, a.path()+action, a.body) }
	}
	keys := newParentCommand("keys", "Manage a rule's keys", kind.commands(r,
		azVerb{use: "list", short: "Show the keys and their connection strings", do: post("/listKeys")},
		azVerb{use: "renew", short: "Replace one key", do: post("/regenerateKeys"), properties: []azProperty{
			{"key", "keyType", azText, "`which` key: PrimaryKey or SecondaryKey"},
			{"key-value", "key", azText, "the new `key`, in place of a random one"},
		}},
	)...)
	rules := kind.crud(r, azProperty{"rights", "properties.rights", azList, "a `list` of Send, Listen and Manage"})
	return newParentCommand("authorization-rule", "Manage shared access rules and their keys", append(rules, keys)...)
}

// newPublisherCommand goes through the admin API: ARM and az have nothing for it.
func newPublisherCommand(r *remote) *cobra.Command {
	kind := azKind{noun: "a publisher", collection: "publishers", inHub: true, aliases: "publisher-name"}
	path := func(a *azCall) string { return adminPath(a.id[inNamespaces], a.id[inHubs]) + "/revoked-publishers" }
	list := func(a *azCall) (any, error) {
		var revoked admin.RevokedPublishers
		err := a.get(a.ctx, path(a), &revoked)
		return revoked.Publishers, a.explain(err)
	}
	change := func(method string) func(*azCall) (any, error) {
		return func(a *azCall) (any, error) {
			return nil, a.explain(a.call(a.ctx, method, path(a)+"/"+a.part(kind.collection), nil, nil))
		}
	}
	return newParentCommand("publisher", "Revoke an event hub's publishers", kind.commands(r,
		azVerb{use: "revoke", short: "Refuse a publisher's events", do: change(http.MethodPut)},
		azVerb{use: "restore", short: "Take a publisher's events again", do: change(http.MethodDelete)},
		azVerb{use: "list", short: "List the revoked publishers", unnamed: true, do: list},
	)...)
}
