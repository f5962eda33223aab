package cluster

import "strings"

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
