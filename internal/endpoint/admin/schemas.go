package admin

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/registry"
	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

func schemaRoutes() map[string]methods {
	const subject, group = namespacePath + "/schemas/{subject}", namespacePath + "/schema-groups/{group}"
	deleted := map[string]string{"deleted": "true includes what is soft-deleted."}
	deleting := map[string]string{"permanent": "true removes for good what is soft-deleted.", "dry_run": "true changes nothing."}
	settings := func(whose string) methods {
		return methods{
			http.MethodGet: {handle: (*Server).getSchemaSettings, summary: "Get the settings in force for " + whose, gives: SchemaSettings{}},
			http.MethodPatch: {
				handle: (*Server).changeSchemaSettings, summary: "Change the settings of " + whose, takes: SchemaSettingsChange{}, gives: SchemaSettings{},
			},
		}
	}
	return map[string]methods{
		namespacePath + "/schemas": {http.MethodGet: {handle: (*Server).listSubjects, summary: "List the schema registry's subjects", query: deleted, gives: SchemaSubjects{}}},
		subject: {
			http.MethodGet:    {handle: (*Server).getSubject, summary: "Get a subject", query: deleted, gives: SchemaSubject{}},
			http.MethodDelete: {handle: (*Server).deleteSchemas, summary: "Delete a subject", query: deleting, gives: SchemaDeletion{}},
		},
		subject + "/versions": {http.MethodPost: {
			handle: (*Server).registerSchema, summary: "Register a schema, unless the subject has it", takes: SchemaProposal{}, gives: SchemaVersion{},
		}},
		subject + "/check": {http.MethodPost: {handle: (*Server).checkSchema, summary: "Test a schema's compatibility", takes: SchemaProposal{}, gives: SchemaVerdict{}}},
		subject + "/versions/{version}": {
			http.MethodGet:    {handle: (*Server).getSchemaVersion, summary: "Get a version by its number, or the latest", query: deleted, gives: SchemaText{}},
			http.MethodDelete: {handle: (*Server).deleteSchemas, summary: "Delete a version", query: deleting, gives: SchemaDeletion{}},
		},
		subject + "/settings":              settings("a subject"),
		namespacePath + "/schema-settings": settings("the schema registry"),
		namespacePath + "/schema-ids/{id}": {http.MethodGet: {handle: (*Server).getSchemaByID, summary: "Get a schema by its id, GUID or Azure id", gives: SchemaText{}}},
		namespacePath + "/schema-groups":   {http.MethodGet: {handle: (*Server).listSchemaGroups, summary: "List schema groups", gives: SchemaGroups{}}},
		group: {
			http.MethodPut: {handle: (*Server).putSchemaGroup, id: "putSchemaGroup", summary: "Create or change a schema group", takes: SchemaGroupSettings{}, gives: SchemaGroup{}},
			http.MethodDelete: {
				handle: (*Server).deleteSchemaGroup, id: "deleteSchemaGroup",
				summary: "Delete a schema group and its schemas, permanently", query: map[string]string{"dry_run": deleting["dry_run"]},
			},
		},
	}
}

// SchemaVersion is a schema's place in a subject.
type SchemaVersion struct {
	Subject string `json:"subject"`
	Version int32  `json:"version"`
	ID      int32  `json:"id"`
	AzureID string `json:"azure_id"`
	Type    string `json:"type" enum:"AVRO,JSON,PROTOBUF,CUSTOM"`
	Deleted bool   `json:"deleted,omitempty"`
}

// SchemaReference names a schema that another imports.
type SchemaReference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version" doc:"-1 is the latest at the time."`
}

// SchemaImport is the text behind a reference.
type SchemaImport struct {
	Name string `json:"name"`
	Text string `json:"schema"`
}

// SchemaText is a version with all that parsing it takes.
type SchemaText struct {
	SchemaVersion
	Schema     string            `json:"schema"`
	Descriptor string            `json:"descriptor,omitempty" doc:"A Protobuf schema in base64, if it was registered so."`
	References []SchemaReference `json:"references,omitempty"`
	Imports    []SchemaImport    `json:"imports,omitempty" doc:"Direct or not, each after its own."`
}

// SchemaSubject is a named line of versions.
type SchemaSubject struct {
	Name string `json:"name"`
	SchemaSettings
	Versions []SchemaVersion `json:"versions"`
}

// SchemaSubjects are in order of name.
type SchemaSubjects struct {
	Subjects []SchemaSubject `json:"subjects"`
}

// SchemaProposal is a schema to register or to test.
type SchemaProposal struct {
	Type       string            `json:"type" enum:"AVRO,JSON,PROTOBUF,CUSTOM"`
	Schema     string            `json:"schema"`
	References []SchemaReference `json:"references,omitempty"`
	Normalize  bool              `json:"normalize,omitempty"`
	ID         int32             `json:"id,omitempty" doc:"For the mode IMPORT."`
	Version    int32             `json:"version,omitempty" doc:"For the mode IMPORT."`
}

// SchemaVerdict says whether a subject's level would take a schema.
type SchemaVerdict struct {
	Compatible bool   `json:"compatible"`
	Reason     string `json:"reason,omitempty"`
}

// SchemaDeletion lists the versions that were deleted.
type SchemaDeletion struct {
	Subject   string  `json:"subject"`
	Versions  []int32 `json:"versions"`
	Permanent bool    `json:"permanent"`
	DryRun    bool    `json:"dry_run"`
}

func (s *Server) schemas(r request) schema.Registry { return s.options.Schemas.For(r.session) }

// schemaFlag is false for a parameter that is left out.
func (r request) schemaFlag(name string) (bool, error) {
	text := r.URL.Query().Get(name)
	set, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, fmt.Errorf("%w: %s must be true or false", cluster.ErrInvalid, name)
	}
	return set, nil
}

func schemaVersionOf(v schema.Version) SchemaVersion {
	return SchemaVersion{v.Subject, v.Number, v.ID, v.AzureID.String(), string(v.Type), v.Deleted}
}

func schemaSubjectOf(s schema.Subject) SchemaSubject {
	subject := SchemaSubject{Name: s.Name, SchemaSettings: schemaSettingsOf(s.Settings)}
	for _, v := range s.Versions {
		subject.Versions = append(subject.Versions, schemaVersionOf(v))
	}
	return subject
}

func (s *Server) listSubjects(r request) (any, error) {
	deleted, err := r.schemaFlag("deleted")
	if err != nil {
		return nil, err
	}
	subjects, err := s.schemas(r).Subjects(r.Context(), deleted)
	list := SchemaSubjects{make([]SchemaSubject, len(subjects))}
	for i, subject := range subjects {
		list.Subjects[i] = schemaSubjectOf(subject)
	}
	return list, err
}

func (s *Server) getSubject(r request) (any, error) {
	deleted, err := r.schemaFlag("deleted")
	if err != nil {
		return nil, err
	}
	subject, err := s.schemas(r).Subject(r.Context(), r.PathValue("subject"), deleted)
	return schemaSubjectOf(subject), err
}

func (s *Server) getSchemaVersion(r request) (any, error) {
	deleted, badFlag := r.schemaFlag("deleted")
	number, badNumber := schema.ParseVersion(r.PathValue("version"))
	if err := errors.Join(badFlag, badNumber); err != nil {
		return nil, err
	}
	v, err := s.schemas(r).Version(r.Context(), r.PathValue("subject"), number, deleted)
	if err != nil {
		return nil, err
	}
	return s.schemaText(r, v)
}

func (s *Server) getSchemaByID(r request) (any, error) {
	tag, err := format.ParseTag(r.PathValue("id"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
	}
	uses, err := s.schemas(r).Tagged(r.Context(), tag)
	if err != nil {
		return nil, err
	}
	return s.schemaText(r, uses[0])
}

func (s *Server) schemaText(r request, v schema.Version) (text SchemaText, err error) {
	text.SchemaVersion = schemaVersionOf(v)
	if text.Schema, err = s.schemas(r).Text(r.Context(), v, false); err != nil {
		return text, err
	}
	if text.Schema != v.Text {
		text.Descriptor = v.Text
	}
	for _, ref := range v.References {
		text.References = append(text.References, SchemaReference(ref))
	}
	imports, err := v.Imports()
	for _, imported := range imports {
		text.Imports = append(text.Imports, SchemaImport(imported))
	}
	return text, err
}

// schemaProposal grows lease, which the caller must hold for as long as it uses the proposal.
func (r request) schemaProposal(lease *memory.Lease) (p schema.Proposal, err error) {
	if err := web.LeaseBody(r.Context(), r.Request, lease, registry.MaxBody, registry.BodyCopies); err != nil {
		return p, err
	}
	var body SchemaProposal
	if err := web.Decode(r.Request, registry.MaxBody, &body); err != nil {
		return p, err
	}
	p = schema.Proposal{Subject: r.PathValue("subject"), Text: body.Schema, Normalize: body.Normalize, ID: body.ID, Version: body.Version}
	for _, ref := range body.References {
		p.References = append(p.References, schema.Reference(ref))
	}
	p.Type, err = format.ParseType(body.Type)
	return p, err
}

func (s *Server) registerSchema(r request) (any, error) {
	lease := s.options.Budget.Lease()
	defer lease.Shrink(0)
	p, err := r.schemaProposal(&lease)
	if err != nil {
		return nil, err
	}
	v, err := s.schemas(r).Register(r.Context(), p)
	if err != nil {
		return nil, err
	}
	return schemaVersionOf(v), nil
}

func (s *Server) checkSchema(r request) (any, error) {
	lease := s.options.Budget.Lease()
	defer lease.Shrink(0)
	p, err := r.schemaProposal(&lease)
	if err == nil {
		err = s.schemas(r).Check(r.Context(), p, 0)
	}
	if errors.Is(err, schema.ErrIncompatible) {
		return SchemaVerdict{Reason: err.Error()}, nil
	}
	return SchemaVerdict{Compatible: true}, err
}

func (s *Server) deleteSchemas(r request) (any, error) {
	d := schema.Deletion{Subject: r.PathValue("subject")}
	var errs [3]error
	d.Permanent, errs[0] = r.schemaFlag("permanent")
	d.DryRun, errs[1] = r.schemaFlag("dry_run")
	if text := r.PathValue("version"); text != "" {
		d.Version, errs[2] = schema.ParseVersion(text)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	numbers, err := s.schemas(r).Delete(r.Context(), d)
	return SchemaDeletion{d.Subject, numbers, d.Permanent, d.DryRun}, err
}
