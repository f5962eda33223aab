package admin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

// SchemaSettings are those in force for a subject or for the registry.
type SchemaSettings struct {
	Compatibility string `json:"compatibility"`
	Mode          string `json:"mode"`
	Normalize     bool   `json:"normalize"`
}

// SchemaSettingsChange leaves alone what it leaves out. The value "default" unsets one.
type SchemaSettingsChange struct {
	Compatibility string `json:"compatibility,omitempty"`
	Mode          string `json:"mode,omitempty"`
	Normalize     string `json:"normalize,omitempty" enum:"true,false,default"`
	Force         bool   `json:"force,omitempty" doc:"Enters the mode IMPORT although there are schemas."`
}

// SchemaGroupSettings leave alone what they leave out.
type SchemaGroupSettings struct {
	Type          string            `json:"type,omitempty" enum:"AVRO,JSON,PROTOBUF,CUSTOM"`
	Compatibility string            `json:"compatibility,omitempty"`
	Properties    map[string]string `json:"properties,omitempty"`
}

// SchemaGroup is one of Azure's. Its schemas are the subjects GROUP:NAME.
type SchemaGroup struct {
	Name string `json:"name"`
	SchemaGroupSettings
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// SchemaGroups are in order of name.
type SchemaGroups struct {
	Groups []SchemaGroup `json:"schema_groups"`
}

func schemaSettingsOf(s schema.Settings) SchemaSettings {
	return SchemaSettings{string(s.Compatibility), string(s.Mode), s.Normalize == schema.On}
}

func (s *Server) getSchemaSettings(r request) (any, error) {
	_, inForce, err := s.schemas(r).Settings(r.Context(), r.PathValue("subject"))
	return schemaSettingsOf(inForce), err
}

// schemaSetter returns what a change's text does to a setting.
func schemaSetter[T ~string](text string, parse func(string) (T, error)) (func(T) T, error) {
	if strings.EqualFold(text, "default") {
		return func(T) T { return "" }, nil
	}
	var value T
	var err error
	if text != "" {
		value, err = parse(text)
	}
	return func(former T) T { return cmp.Or(value, former) }, err
}

func parseSchemaSwitch(text string) (schema.Switch, error) {
	if text = strings.ToLower(text); text != "true" && text != "false" {
		return "", fmt.Errorf("%w: normalize must be true, false or default", cluster.ErrInvalid)
	}
	return schema.SwitchTo(text == "true"), nil
}

func (s *Server) changeSchemaSettings(r request) (any, error) {
	var change SchemaSettingsChange
	if err := r.decode(&change); err != nil {
		return nil, err
	}
	level, badLevel := schemaSetter(change.Compatibility, schema.ParseLevel)
	mode, badMode := schemaSetter(change.Mode, schema.ParseMode)
	normalize, badSwitch := schemaSetter(change.Normalize, parseSchemaSwitch)
	err := errors.Join(badLevel, badMode, badSwitch)
	if err == nil {
		err = s.schemas(r).Configure(r.Context(), r.PathValue("subject"), change.Force, func(s *schema.Settings) {
			s.Compatibility, s.Mode, s.Normalize = level(s.Compatibility), mode(s.Mode), normalize(s.Normalize)
		})
	}
	if err != nil {
		return nil, err
	}
	return s.getSchemaSettings(r)
}

func schemaGroupOf(g schema.Group) SchemaGroup {
	return SchemaGroup{g.Name, SchemaGroupSettings{string(g.Type), string(g.Compatibility), g.Properties}, g.Created, g.Updated}
}

func (s *Server) listSchemaGroups(r request) (any, error) {
	groups, err := s.schemas(r).Groups(r.Context())
	list := SchemaGroups{make([]SchemaGroup, len(groups))}
	for i, g := range groups {
		list.Groups[i] = schemaGroupOf(g)
	}
	return list, err
}

func (s *Server) putSchemaGroup(r request) (any, error) {
	var body SchemaGroupSettings
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	group, err := s.schemas(r).PutGroup(r.Context(), schema.Group{
		Name: r.PathValue("group"), Type: format.Type(body.Type), Compatibility: schema.Level(body.Compatibility), Properties: body.Properties,
	})
	return schemaGroupOf(group), err
}

func (s *Server) deleteSchemaGroup(r request) (any, error) {
	switch dryRun, err := r.schemaFlag("dry_run"); {
	case err != nil:
		return nil, err
	case dryRun:
		return nil, s.schemas(r).TryDeleteGroup(r.Context(), r.PathValue("group"))
	}
	return nil, s.schemas(r).DeleteGroup(r.Context(), r.PathValue("group"))
}
