package connect

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/plugin"
)

// isSecret takes a key that nothing defines for a secret, since it may be a misspelt one. The class may be nil.
func (c *class) isSecret(key string) bool {
	if c == nil {
		return key != nameSetting && key != classSetting
	}
	s := c.find(key)
	return s == nil || s.Type == plugin.Password
}

// masked is a configuration as it is shown.
func (c *class) masked(config api.Config) api.Config {
	shown := maps.Clone(config)
	for key, value := range shown {
		if value != "" && c.isSecret(key) {
			shown[key] = api.Hidden
		}
	}
	return shown
}

// unmask puts the former connector's secrets where config has them masked. former may be nil.
// A secret stays with its destination, or whoever may change a connector could have it sent to them.
func (c *class) unmask(config api.Config, former *definition, by *broker.Session) problems {
	found := problems{}
	for key, value := range config {
		switch {
		case value != api.Hidden || c.find(key) == nil || !c.isSecret(key):
		case former == nil || former.Class != c.Class || former.Config[key] == "":
			found.note(key, "%s stands for a stored secret, and there is none", api.Hidden)
		case !former.lendsSecretsTo(by):
			found.note(key, "give the secret again, since the connector acts as somebody else")
		default:
			if moved := c.moved(former.Config, config); moved != "" {
				found.note(key, "give the secret again, since %s has changed", moved)
			} else {
				config[key] = former.Config[key]
			}
		}
	}
	return found
}

// lendsSecretsTo keeps a user from having another's password read a database into the user's own topics.
// Whoever may assign roles can have anybody's rights anyway.
func (d *definition) lendsSecretsTo(s *broker.Session) bool {
	asking := s.Grant()
	return asking.Kind == d.Grant.Kind && asking.Subject == d.Grant.Subject && asking.ID == d.Grant.ID || s.May(access.ManageRules, "")
}

// moved names a setting by which two configurations send their secrets to different places, or is empty.
func (c *class) moved(before, after api.Config) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		s := c.find(key)
		// On another node, a name such as localhost is another host.
		if s != nil && (s.Destination || key == nodeSetting) && after[key] != before[key] && (after[key] != api.Hidden || s.Type != plugin.Password) {
			return key
		}
	}
	return ""
}

// redactor hides a configuration's secrets in a text, in the spellings that libraries' errors give them.
func (c *class) redactor(config api.Config) *strings.Replacer {
	const shortestWord = 8
	var spellings, pairs []string
	for key, secret := range config {
		if s := c.find(key); s == nil || s.Type != plugin.Password || strings.TrimSpace(secret) == "" {
			continue
		}
		quoted, _ := json.Marshal(secret) // A string always can be.
		spellings = append(spellings, secret, url.QueryEscape(secret), url.PathEscape(secret), string(quoted[1:len(quoted)-1]))
		for word := range strings.FieldsSeq(secret) { // as the token of "Bearer TOKEN"
			if len(word) >= shortestWord {
				spellings = append(spellings, word)
			}
		}
	}
	// A secret may begin with another.
	slices.SortFunc(spellings, func(a, b string) int { return len(b) - len(a) })
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, api.Hidden)
	}
	return strings.NewReplacer(pairs...)
}

// discreet is a log without a connector's secrets.
type discreet struct {
	slog.Handler
	hide *strings.Replacer
}

func (d discreet) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, d.hide.Replace(r.Message), r.PC)
	for a := range r.Attrs {
		clean.AddAttrs(d.clean(a))
	}
	return d.Handler.Handle(ctx, clean)
}

func (d discreet) clean(a slog.Attr) slog.Attr {
	if text := a.Value.Resolve().String(); d.hide.Replace(text) != text {
		return slog.String(a.Key, d.hide.Replace(text))
	}
	return a
}

func (d discreet) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = d.clean(a)
	}
	return discreet{d.Handler.WithAttrs(clean), d.hide}
}

func (d discreet) WithGroup(name string) slog.Handler {
	return discreet{d.Handler.WithGroup(name), d.hide}
}
