package mirror

import (
	"fmt"
	"maps"
	"strings"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

// isCopied leaves out the settings that describe a cluster more than a topic.
func isCopied(m *cluster.Mirror, name string) bool {
	switch family, _, _ := strings.Cut(name, "."); family {
	case "capture", "status", "remote", "local", "unclean", "leader", "follower":
		return false
	case "schema":
		return m.Owner != "" // Only then do the schemas come along.
	}
	return name != "min.insync.replicas"
}

// checkSettings refuses a change that the next survey would undo.
func checkSettings(_ *broker.Session, former, planned *cluster.Topic) error {
	if former == nil || former.Origin == nil {
		return nil
	}
	for _, setting := range cluster.Settings {
		was, _ := former.Value(setting)
		// Any source has Kafka's settings, and only Caudal has the others.
		if is, _ := planned.Value(setting); is != was && setting.BrokerName != "" && isCopied(new(cluster.Mirror), setting.Name) {
			return fmt.Errorf("%w: %s follows the source until the topic's mirror is promoted", cluster.ErrInvalidConfig, setting.Name)
		}
	}
	return nil
}

// firstSettings adds what a new topic needs if the source does not tell.
func firstSettings(m *cluster.Mirror, told map[string]string) map[string]string {
	// The log's start follows the source's in any case, and must not pass it.
	values := map[string]string{"retention.ms": "-1"}
	if _, caudal := told["interop"]; !caudal && m.Source.Username == connectionStringUser {
		// Event Hubs gives Kafka clients its AMQP properties still encoded.
		values["interop"], values["partition.key.hash"] = "azure", "azure"
	}
	maps.Copy(values, told)
	return values
}

// changesFor returns what gives a topic the source's values, and the last reason why one cannot be had.
func changesFor(m *cluster.Mirror, t *cluster.Topic, values map[string]string) (changes []cluster.ConfigChange, refusal error) {
	for _, setting := range cluster.Settings {
		text, told := values[setting.Name]
		if !told || !isCopied(m, setting.Name) {
			continue
		}
		wanted, err := cluster.ParseSetting(setting.Name, text)
		switch present, _ := t.Value(setting); {
		case err != nil:
			refusal = err
		case wanted == present:
		case wanted == setting.Default:
			changes = append(changes, cluster.ConfigChange{Name: setting.Name, Op: cluster.DeleteConfig})
		default:
			changes = append(changes, cluster.ConfigChange{Name: setting.Name, Value: wanted})
		}
	}
	return changes, refusal
}
