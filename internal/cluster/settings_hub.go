package cluster

import "strings"

var hubSettings = []*Setting{{
	Name: "status", Default: "Active",
	Values: oneOf("Active", "Disabled", "SendDisabled", "ReceiveDisabled"),
	Doc:    "Whether the topic takes and serves events.",
	effect: func(c *TopicConfig, value string) {
		c.SendDisabled = value == "Disabled" || strings.HasPrefix(value, "Send")
		c.ReceiveDisabled = value == "Disabled" || strings.HasPrefix(value, "Receive")
	},
}}
