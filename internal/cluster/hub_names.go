package cluster

import (
	"fmt"
	"strconv"
	"strings"
)

// Spelling returns the name of the topic that Event Hubs, which ignores letter
// case, means by a name. If there is none, it is the name itself.
func (v *View) Spelling(namespace, name string) string {
	if v.Topic(namespace, name) != nil {
		return name
	}
	for t := range v.Topics(namespace) {
		if len(t.Name) == len(name) && strings.EqualFold(t.Name, name) {
			return t.Name
		}
	}
	return name
}

// ParsePartition reads the id of a partition, which Event Hubs writes as text.
func ParsePartition(id string) (int32, error) {
	index, err := strconv.ParseUint(id, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%w: %.40q is not a partition's number", ErrUnknownPartition, id)
	}
	return int32(index), nil
}

// CheckPartition reports ErrUnknownPartition unless the topic has one of that index.
func (t *Topic) CheckPartition(index int32) error {
	if index < 0 || int(index) >= len(t.Partitions) {
		return fmt.Errorf("%w: %s has no partition %d", ErrUnknownPartition, t.Name, index)
	}
	return nil
}
