package plugin

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Type is a setting's type, in Connect's spelling.
type Type string

// The types. A List is separated by commas. A Password is a secret: it is never shown back.
const (
	String   Type = "STRING"
	Boolean  Type = "BOOLEAN"
	Int      Type = "INT"
	List     Type = "LIST"
	Password Type = "PASSWORD"
)

// Setting defines one key of a connector's configuration. A key that nothing defines is refused.
type Setting struct {
	// Name may end in "*", and then stands for every longer key with that beginning.
	Name string
	// Type is String unless set.
	Type     Type
	Default  string
	Required bool
	// Doc is a sentence or two, for the console and for validation.
	Doc string
	// Choices, if any, are the values allowed. They are taken in any letter case, and Config has this spelling.
	Choices []string
	// Min and Max bound an Int. A Max of 0 is no bound.
	Min, Max int64
	// Destination marks what decides where secrets are sent, or how safely: a host, a port, a URL, a user, a TLS mode.
	// Whoever changes it must give every secret again. Such a setting must refuse a password inside it.
	Destination bool
	// Check, if set, is given a value that is of the type and not empty. Its error does not repeat a secret.
	Check func(value string) error
}

// Config is a connector's settings, which have passed their checks, with the defaults filled in.
type Config map[string]string

// Bool reads a Boolean.
func (c Config) Bool(name string) bool { return c[name] == "true" }

// Int reads an Int, which is 0 if it is not set.
func (c Config) Int(name string) int {
	n, _ := strconv.Atoi(c[name])
	return n
}

// Millis reads an Int of milliseconds.
func (c Config) Millis(name string) time.Duration {
	return time.Duration(c.Int(name)) * time.Millisecond
}

// List reads a List, without spaces around its items and without empty ones.
func (c Config) List(name string) (items []string) {
	for item := range strings.SplitSeq(c[name], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Under gives the settings that begin with prefix, without it.
func (c Config) Under(prefix string) Config {
	found := Config{}
	for name, value := range c {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// Problem is what is wrong with one setting.
type Problem struct{ Setting, Message string }

func (p *Problem) Error() string { return p.Setting + ": " + p.Message }

// Invalid makes a Problem.
func Invalid(setting, format string, args ...any) error {
	return &Problem{setting, fmt.Sprintf(format, args...)}
}
