package registry

import (
	"fmt"

	"caudal/internal/service/schema"
)

// config is sent with "compatibility", and read with "compatibilityLevel".
type config struct {
	Compatibility      schema.Level `json:"compatibility,omitempty"`
	CompatibilityLevel schema.Level `json:"compatibilityLevel,omitempty"`
	Normalize          *bool        `json:"normalize,omitempty"`
}

type mode struct {
	Mode schema.Mode `json:"mode"`
}

func configOf(own, inForce schema.Settings) config {
	c := config{CompatibilityLevel: inForce.Compatibility}
	if own.Normalize != "" || inForce.Normalize == schema.On {
		c.Normalize = new(inForce.Normalize == schema.On)
	}
	return c
}

// settings fails with missing if the request names a subject that does not have the setting.
func (r request) settings(missing error, has func(schema.Settings) bool) (own, inForce schema.Settings, err error) {
	subject := r.PathValue("subject")
	own, inForce, err = r.registry.Settings(r.Context(), subject)
	if err == nil && subject != "" && !has(own) && !r.flag("defaultToGlobal") {
		err = fmt.Errorf("%w: %.300q", missing, subject)
	}
	return own, inForce, err
}

func (r request) configure(change func(*schema.Settings)) error {
	return r.registry.Configure(r.Context(), r.PathValue("subject"), r.flag("force"), change)
}

func getConfig(r request) (any, error) {
	own, inForce, err := r.settings(errNoConfig, func(s schema.Settings) bool { return s.Compatibility != "" || s.Normalize != "" })
	return configOf(own, inForce), err
}

func putConfig(r request) (any, error) {
	var c config
	err := r.decode(&c, "compatibility", "normalize")
	if err == nil && (c.Compatibility != "" || c.Normalize == nil) {
		c.Compatibility, err = schema.ParseLevel(string(c.Compatibility))
	}
	if err != nil {
		return nil, err
	}
	return c, r.configure(func(s *schema.Settings) {
		if c.Compatibility != "" {
			s.Compatibility = c.Compatibility
		}
		if c.Normalize != nil {
			s.Normalize = schema.SwitchTo(*c.Normalize)
		}
	})
}

func deleteConfig(r request) (any, error) {
	former, err := getConfig(r)
	if err != nil {
		return nil, err
	}
	return former, r.configure(func(s *schema.Settings) { s.Compatibility, s.Normalize = "", "" })
}

func getMode(r request) (any, error) {
	_, inForce, err := r.settings(errNoMode, func(s schema.Settings) bool { return s.Mode != "" })
	return mode{inForce.Mode}, err
}

func putMode(r request) (any, error) {
	var m mode
	err := r.decode(&m, "mode")
	if err == nil {
		m.Mode, err = schema.ParseMode(string(m.Mode))
	}
	if err != nil {
		return nil, err
	}
	return m, r.configure(func(s *schema.Settings) { s.Mode = m.Mode })
}

func deleteMode(r request) (any, error) {
	former, err := getMode(r)
	if err != nil {
		return nil, err
	}
	return former, r.configure(func(s *schema.Settings) { s.Mode = "" })
}
