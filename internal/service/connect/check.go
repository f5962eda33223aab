package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"caudal/internal/cluster"
	"caudal/internal/service/connect/api"
	"caudal/internal/service/connect/convert"
	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/transform"
)

// problems are what is wrong with a configuration, by setting. As an error they are cluster.ErrInvalid.
type problems map[string][]string

func (p problems) note(setting, format string, args ...any) {
	p[setting] = append(p[setting], fmt.Sprintf(format, args...))
}

// add takes errors that are made of plugin.Invalid. Any other is the class's.
func (p problems) add(err error) {
	if joined, several := err.(interface{ Unwrap() []error }); several {
		for _, err := range joined.Unwrap() {
			p.add(err)
		}
	} else if problem, ok := errors.AsType[*plugin.Problem](err); ok {
		p.note(problem.Setting, "%s", problem.Message)
	} else if err != nil {
		p.note(classSetting, "%s", err)
	}
}

func (p problems) Error() string {
	const shown = 20
	var lines []string
	for _, setting := range slices.Sorted(maps.Keys(p)) {
		for _, message := range p[setting] {
			lines = append(lines, fmt.Sprintf("%.200s: %s", setting, message))
		}
	}
	return fmt.Sprintf("Connector configuration is invalid and contains the following %d error(s):\n%s", len(lines), strings.Join(lines[:min(len(lines), shown)], "\n"))
}

func (problems) Unwrap() error { return cluster.ErrInvalid }

func checkName(name string) error {
	if len(name) > MaxNameBytes || name == "." || name == ".." || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) }) {
		return fmt.Errorf("it must be up to %d bytes of text, without a slash or a control character", MaxNameBytes)
	}
	return nil
}

func checkSize(given api.Config) error {
	size := 0
	for key, value := range given {
		size += len(key) + len(value)
	}
	if size > MaxConfigBytes || len(given) > MaxSettings {
		return refuse(cluster.ErrInvalid, "A configuration may have %d settings and %d bytes, and this has %d and %d", MaxSettings, MaxConfigBytes, len(given), size)
	}
	return nil
}

// parse checks each setting and the runtime's rules among them, and fills in the defaults.
func (c *class) parse(given api.Config) (plugin.Config, problems) {
	config, found := plugin.Config{}, problems{}
	for _, s := range c.settings {
		if s.Default != "" && !strings.HasSuffix(s.Name, "*") {
			config[s.Name] = s.Default
		}
	}
	for key, value := range given {
		s := c.find(key)
		if s == nil {
			found.note(key, "%s has no such setting%s", c.Class, hint(key))
		} else if value, err := s.parse(value); err != nil {
			found.note(key, "%s", err)
		} else if value != "" {
			config[key] = value
		}
	}
	for _, s := range c.settings {
		if s.Required && config[s.Name] == "" && found[s.Name] == nil {
			found.note(s.Name, "it is required, and has no default")
		}
	}
	c.checkTogether(config, found)
	return config, found
}

// hint is for the settings that configurations written for Kafka Connect most often have.
func hint(key string) string {
	switch first, _, _ := strings.Cut(key, "."); {
	case first == "transforms" || first == "predicates":
		return "; transforms are CEL expressions here, such as transform.filter and transform.value"
	case strings.Contains(key, ".converter.schema.registry.") || strings.Contains(key, ".converter.basic.auth."):
		return "; leave it out, since converters use the namespace's own registry"
	}
	return ""
}

// parse gives a value in its one spelling.
func (s *setting) parse(value string) (string, error) {
	if s.Type != plugin.Password {
		value = strings.TrimSpace(value)
	}
	choices := s.Choices
	switch {
	case value == "":
		return "", nil
	case s.Type == plugin.Boolean:
		choices = []string{"true", "false"}
	case s.Type == plugin.Int:
		n, err := strconv.ParseInt(value, 10, 64)
		if most := cmp.Or(s.Max, 1<<62); err != nil || n < s.Min || n > most {
			if s.Max == 0 {
				return "", fmt.Errorf("%.40q is not a whole number of at least %d", value, s.Min)
			}
			return "", fmt.Errorf("%.40q is not a whole number from %d to %d", value, s.Min, s.Max)
		}
		value = strconv.FormatInt(n, 10)
	case slices.Equal(choices, convert.Names):
		value = simpleName(value)
	}
	if len(choices) > 0 {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
		if i < 0 {
			return "", fmt.Errorf("%.60q is not one of %s", value, strings.Join(choices, ", "))
		}
		value = choices[i]
	}
	if s.Check != nil {
		return value, s.Check(value)
	}
	return value, nil
}

func (c *class) checkTogether(config plugin.Config, found problems) {
	switch dead := config[deadTopicSetting]; {
	case found[deadTopicSetting] != nil || found[toleranceSetting] != nil:
	case dead == "" && config[toleranceSetting] == "all":
		found.note(toleranceSetting, "all needs %s, since no record is dropped silently", deadTopicSetting)
	case dead != "" && config[toleranceSetting] != "all":
		found.note(deadTopicSetting, "it is used only with %s=all", toleranceSetting)
	case dead != "" && c.kind == api.Sink && subscription(config)(dead):
		found.note(deadTopicSetting, "the connector would read its own dead letters")
	}
	for _, name := range []string{partitionsSetting, factorSetting, deadFactorSetting} {
		if config[name] == "0" {
			found.note(name, "it is at least 1, or -1 for the default")
		}
	}
	if c.kind != api.Sink || found[patternSetting] != nil {
		return
	}
	if (config.List(topicsSetting) == nil) == (config[patternSetting] == "") {
		found.note(topicsSetting, "set one of %s and %s", topicsSetting, patternSetting)
	}
	for _, topic := range config.List(topicsSetting) {
		if err := cluster.CheckTopicName(topic); err != nil {
			found.note(topicsSetting, "%s", err)
		}
	}
}

// prepare is parse with the checks of the plugin and the transforms, as they come out on this node.
func (s *Service) prepare(c *class, namespace string, given api.Config) (plugin.Env, plugin.Transform, problems) {
	config, found := c.parse(given)
	hide := c.redactor(given)
	env := plugin.Env{Namespace: namespace, Connector: config[nameSetting], Tasks: c.tasks(config), Config: config, Reach: s.reach, Logger: s.logger, Hide: hide}
	if c.Check != nil && len(found) == 0 {
		found.add(c.Check(env))
	}
	transforms, err := transform.New(config)
	found.add(err)
	for _, messages := range found {
		for i := range messages {
			messages[i] = hide.Replace(messages[i])
		}
	}
	return env, transforms, found
}
