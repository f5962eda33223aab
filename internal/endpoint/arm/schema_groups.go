package arm

import (
	"errors"
	"maps"

	"caudal/internal/cluster"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

type schemaGroupProperties struct {
	Type          string            `json:"schemaType"`
	Compatibility string            `json:"schemaCompatibility"`
	Properties    map[string]string `json:"groupProperties"`
	CreatedAt     readOnly          `json:"createdAtUtc"`
	UpdatedAt     readOnly          `json:"updatedAtUtc"`
	ETag          readOnly          `json:"eTag,omitempty"`
}

func (c *call) showSchemaGroup(g schema.Group) resource[schemaGroupProperties] {
	p := schemaGroupProperties{g.Type.Azure(), g.Compatibility.Azure(), map[string]string{}, g.Created, g.Updated, nil}
	maps.Copy(p.Properties, g.Properties)
	return wrap(c.namespace, p, "schemagroups", g.Name)
}

func (c *call) shownSchemaGroup(g schema.Group, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return c.showSchemaGroup(g), nil
}

func (c *call) listSchemaGroups() (any, error) {
	groups, err := c.Schemas.For(c.session).Groups(c.Context())
	if err != nil {
		return nil, err
	}
	return page(c, groups, c.showSchemaGroup)
}

func (c *call) getSchemaGroup() (any, error) {
	return c.shownSchemaGroup(c.Schemas.For(c.session).Group(c.Context(), c.PathValue("group")))
}

func (c *call) putSchemaGroup() (any, error) {
	registry, name := c.Schemas.For(c.session), c.PathValue("group")
	body := resource[schemaGroupProperties]{Properties: schemaGroupProperties{Type: "Avro", Compatibility: "None"}}
	group, err := registry.Group(c.Context(), name)
	if err == nil {
		body.Properties.Type, body.Properties.Compatibility = group.Type.Azure(), group.Compatibility.Azure()
	} else if !errors.Is(err, cluster.ErrMissing) {
		return nil, err
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	p := body.Properties
	if group.Name = name; p.Properties != nil {
		group.Properties = p.Properties
	}
	if group.Type, err = format.ParseType(p.Type); err != nil {
		return nil, err
	}
	if group.Compatibility, err = schema.ParseLevel(p.Compatibility); err != nil {
		return nil, err
	}
	return c.shownSchemaGroup(registry.PutGroup(c.Context(), group))
}

func (c *call) deleteSchemaGroup() (any, error) {
	return deleted(c.Schemas.For(c.session).DeleteGroup(c.Context(), c.PathValue("group")), cluster.ErrMissing)
}
