package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/node"
)

// emulatorKey holds all of the Config.json of Microsoft's Event Hubs emulator.
const emulatorKey = "UserConfig"

// emulatorConfig is what Caudal needs of it. Its LoggingConfig has no bearing here.
type emulatorConfig struct {
	NamespaceConfig []struct {
		Type     string
		Entities []struct {
			Name           string
			PartitionCount json.RawMessage // a number, which some of Microsoft's own samples quote
			ConsumerGroups []struct{ Name string }
		}
	}
}

// takeEmulatorHubs removes the emulator's part from a file's settings, and
// returns its hubs. They are nil only if there is no such part.
func takeEmulatorHubs(settings map[string]any) ([]node.Hub, error) {
	for key, value := range settings {
		if strings.EqualFold(key, emulatorKey) {
			delete(settings, key)
			delete(settings, "$schema")
			return parseEmulatorHubs(value)
		}
	}
	return nil, nil
}

func parseEmulatorHubs(value any) ([]node.Hub, error) {
	var config emulatorConfig
	if err := convert(value, &config); err != nil {
		return nil, err
	}
	if len(config.NamespaceConfig) != 1 {
		return nil, fmt.Errorf("NamespaceConfig must list one namespace, and has %d", len(config.NamespaceConfig))
	}
	namespace := config.NamespaceConfig[0]
	if namespace.Type != "" && !strings.EqualFold(namespace.Type, "EventHub") {
		return nil, fmt.Errorf("the namespace's Type must be EventHub, not %q", namespace.Type)
	}
	if namespace.Entities == nil {
		return nil, errors.New("the namespace has no Entities")
	}
	hubs := []node.Hub{}
	for _, entity := range namespace.Entities {
		hub := node.Hub{Name: entity.Name}
		faults := []error{cluster.CheckTopicName(hub.Name)}
		count := strings.Trim(string(entity.PartitionCount), `"`)
		var err error
		if hub.Partitions, err = countUpTo(cluster.MaxPartitionsPerTopic)(count); err != nil {
			faults = append(faults, fmt.Errorf("bad PartitionCount %q: %w", count, err))
		}
		if slices.ContainsFunc(hubs, func(other node.Hub) bool { return strings.EqualFold(other.Name, hub.Name) }) {
			faults = append(faults, errors.New("it is listed twice"))
		}
		for _, group := range entity.ConsumerGroups {
			hub.ConsumerGroups = append(hub.ConsumerGroups, group.Name)
			faults = append(faults, cluster.CheckConsumerGroupName(group.Name))
		}
		if err := errors.Join(faults...); err != nil {
			return nil, fmt.Errorf("entity %q: %w", hub.Name, err)
		}
		hubs = append(hubs, hub)
	}
	return hubs, nil
}
