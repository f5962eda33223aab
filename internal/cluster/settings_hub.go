package cluster

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

var hubSettings = []*Setting{{
	Name: "status", Default: "Active",
	Values: oneOf("Active", "Disabled", "SendDisabled", "ReceiveDisabled"),
	Doc:    "Whether the topic takes and serves events.",
	effect: func(c *TopicConfig, value string) {
		c.SendDisabled = value == "Disabled" || strings.HasPrefix(value, "Send")
		c.ReceiveDisabled = value == "Disabled" || strings.HasPrefix(value, "Receive")
	},
}, {
	Name: "user.metadata", Default: "",
	Values: accepting(String, fmt.Sprintf("text of up to %d characters", MaxUserMetadata), func(text string) (string, bool) {
		return text, utf8.ValidString(text) && utf8.RuneCountInString(text) <= MaxUserMetadata
	}),
	Doc: "It is the owner's note, which Azure calls userMetadata.",
}}

// ParseSetting returns a value in the one spelling in which the setting stores it.
func ParseSetting(name, value string) (string, error) {
	stored := map[string]string{}
	err := ConfigChange{Name: name, Value: value}.applyTo(stored)
	return stored[name], err
}
