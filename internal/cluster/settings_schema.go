package cluster

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// SchemaConfig says which schemas a topic's events have.
type SchemaConfig struct{ Key, Value SchemaRule }

// SchemaRule is for the events' keys or for their values.
type SchemaRule struct {
	Required bool
	// Subject is empty for the one that is named after the topic.
	Subject string
}

// AnySubject lets a topic take every registered schema.
const AnySubject = "*"

// MaxSubject is the length of the longest subject, in bytes.
const MaxSubject = 255

// CheckSubject reports ErrInvalid unless schemas can be registered under the name.
func CheckSubject(name string) error {
	switch {
	case len(name) > MaxSubject:
		return fmt.Errorf("%w: a subject may have %d bytes", ErrInvalid, MaxSubject)
	case name == "" || name == "." || name == ".." || name == AnySubject || name != strings.TrimSpace(name) ||
		!utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: a subject cannot be %q", ErrInvalid, name)
	case name[0] == ':':
		return fmt.Errorf("%w: the subject %q names a context, and there are none; use a namespace", ErrInvalid, name)
	}
	return nil
}

var subjects = accepting(String, "a subject, or *", func(text string) (string, bool) {
	return text, text == "" || text == AnySubject || CheckSubject(text) == nil
})

var schemaSettings = []*Setting{
	{
		Name: "schema.key.required", Default: "false", Values: trueOrFalse,
		Doc:    "Whether a key must match a schema of its subject.",
		effect: func(c *TopicConfig, value string) { c.Schema.Key.Required = value == "true" },
	},
	{
		Name: "schema.key.subject", Default: "", Values: subjects,
		Doc:    "The subject of the keys, if it is not TOPIC-key.",
		effect: func(c *TopicConfig, value string) { c.Schema.Key.Subject = value },
	},
	{
		Name: "schema.value.required", Default: "false", Values: trueOrFalse,
		Doc:    "Whether a value must match a schema of its subject.",
		effect: func(c *TopicConfig, value string) { c.Schema.Value.Required = value == "true" },
	},
	{
		Name: "schema.value.subject", Default: "", Values: subjects,
		Doc:    "The subject of the values, if it is not TOPIC-value.",
		effect: func(c *TopicConfig, value string) { c.Schema.Value.Subject = value },
	},
}
