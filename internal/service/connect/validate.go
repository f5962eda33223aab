package connect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/service/connect/api"
)

// Plugins lists the classes, without their version.
func (c Connectors) Plugins() ([]api.Plugin, error) {
	plugins := []api.Plugin{}
	for _, class := range c.service.classes {
		plugins = append(plugins, api.Plugin{Class: class.Class, Type: class.kind})
	}
	return plugins, c.MayRead()
}

// Definitions describes a class's settings.
func (c Connectors) Definitions(name string) (definitions []api.Definition, _ error) {
	if err := c.MayRead(); err != nil {
		return nil, err
	}
	class := c.service.class(name)
	if class == nil {
		return nil, refuse(cluster.ErrMissing, "Unknown plugin %.200s.", name)
	}
	for i := range class.settings {
		definitions = append(definitions, *class.describe(&class.settings[i]))
	}
	return definitions, nil
}

func (c *class) describe(s *setting) *api.Definition {
	d := &api.Definition{
		Name: s.Name, Type: s.Type, Required: s.Required && s.Default == "", Importance: "MEDIUM", Documentation: s.Doc,
		Group: s.group, Width: "MEDIUM", DisplayName: s.Name, Dependents: []string{},
		Order: 1 + slices.IndexFunc(c.settings, func(known setting) bool { return known.Name == s.Name }),
	}
	if d.Required {
		d.Importance = "HIGH"
	}
	if s.Default != "" {
		d.DefaultValue = &s.Default
	}
	return d
}

// Validate makes the checks of Put, and changes nothing.
func (c Connectors) Validate(ctx context.Context, className string, given api.Config) (v api.Validation, _ error) {
	if err := c.MayChange(); err != nil {
		return v, err
	}
	class, err := c.service.namedClass(className)
	if err != nil {
		return v, err
	}
	config := api.Config{}
	maps.Copy(config, given)
	if config[classSetting] = strings.TrimSpace(cmp.Or(config[classSetting], className)); !class.isCalled(config[classSetting]) {
		return v, refuse(cluster.ErrInvalid, "Included connector type %.200s does not match request type %.200s", config[classSetting], className)
	}
	in, err := c.service.store.fresh(ctx)
	if err != nil {
		return v, err
	}
	name := strings.TrimSpace(config[nameSetting])
	_, found, err := c.draft(ctx, name, config, in.definitions[c.ref(name)])
	if err != nil {
		return v, err
	}
	return class.verdict(class.masked(config), found), nil
}

// verdict lists every defined setting, and then the other keys that are given or at fault.
func (c *class) verdict(shown api.Config, found problems) api.Validation {
	v := api.Validation{Name: c.Class}
	var keys []string
	for _, s := range c.settings {
		if keys = append(keys, s.Name); !slices.Contains(v.Groups, s.group) {
			v.Groups = append(v.Groups, s.group)
		}
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(shown)), slices.Sorted(maps.Keys(found))) {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		checked := api.Checked{Value: api.Value{Name: key, RecommendedValues: []string{}, Errors: append([]string{}, found[key]...), Visible: true}}
		if s := c.find(key); s != nil {
			checked.Definition = c.describe(s)
			checked.Definition.Name, checked.Value.Value = key, checked.Definition.DefaultValue
			checked.Value.RecommendedValues = append(checked.Value.RecommendedValues, s.Choices...)
		}
		if value := shown[key]; value != "" {
			checked.Value.Value = &value
		}
		v.Configs, v.ErrorCount = append(v.Configs, checked), v.ErrorCount+len(found[key])
	}
	return v
}
