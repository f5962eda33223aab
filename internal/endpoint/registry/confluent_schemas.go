package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

// entry is a schema as the API takes and gives it.
type entry struct {
	Subject    string             `json:"subject,omitempty"`
	Version    int32              `json:"version,omitempty"`
	ID         int32              `json:"id,omitempty"`
	GUID       string             `json:"guid,omitempty"`
	SchemaType format.Type        `json:"schemaType,omitempty"`
	References []schema.Reference `json:"references,omitempty"`
	Schema     string             `json:"schema"`
	Deleted    bool               `json:"deleted,omitempty"`
}

func (r request) entry(v schema.Version, err error) (entry, error) {
	if err != nil {
		return entry{}, err
	}
	text, err := r.registry.Text(r.Context(), v, r.URL.Query().Get("format") == "serialized")
	return entry{v.Subject, v.Number, v.ID, v.GUID.Dashed(), v.Type, v.References, text, v.Deleted}, err
}

func (r request) proposal() (p schema.Proposal, err error) {
	var e entry
	// An export's entries can be sent back as they are.
	if err := r.decode(&e, "schema", "schemaType", "references", "id", "version", "subject", "guid", "ts"); err != nil {
		return p, err
	}
	p = schema.Proposal{
		Subject: r.PathValue("subject"), Text: e.Schema, References: e.References, Normalize: r.flag("normalize"),
		ID: max(e.ID, 0), Version: max(e.Version, 0), // Java's client sends -1 for none.
	}
	p.Type, err = format.ParseType(string(cmp.Or(e.SchemaType, format.Avro)))
	return p, err
}

func register(r request) (any, error) {
	p, err := r.proposal()
	if err != nil {
		return nil, err
	}
	v, err := r.registry.Register(r.Context(), p)
	if err != nil {
		return nil, err
	}
	// Clients keep the answer's text as the schema of that id, so it is in the form that they sent.
	return entry{v.Subject, v.Number, v.ID, v.GUID.Dashed(), v.Type, v.References, p.Text, false}, nil
}

func lookUp(r request) (any, error) {
	p, err := r.proposal()
	if err != nil {
		return nil, err
	}
	return r.entry(r.registry.Lookup(r.Context(), p, r.flag("deleted")))
}

func testCompatibility(r request) (any, error) {
	p, err := r.proposal()
	var against int32
	if text := r.PathValue("version"); err == nil && text != "" {
		against, err = schema.ParseVersion(text)
	}
	if err != nil {
		return nil, err
	}
	answer := struct {
		IsCompatible bool     `json:"is_compatible"`
		Messages     []string `json:"messages,omitzero"`
	}{IsCompatible: true}
	if r.flag("verbose") {
		answer.Messages = []string{}
	}
	if err = r.registry.Check(r.Context(), p, against); !errors.Is(err, schema.ErrIncompatible) {
		return answer, err
	}
	if answer.IsCompatible = false; answer.Messages != nil {
		answer.Messages = []string{err.Error()}
	}
	return answer, nil
}

func (r request) tag() (format.Tag, error) {
	tag, err := format.ParseTag(r.PathValue("id"))
	if err != nil {
		return tag, fmt.Errorf("%w: %w", schema.ErrNoSchema, err)
	}
	return tag, nil
}

func getSchema(r request) (any, error) {
	tag, err := r.tag()
	if err != nil {
		return nil, err
	}
	uses, err := r.registry.Tagged(r.Context(), tag)
	if err != nil {
		return nil, err
	}
	e, err := r.entry(uses[0], nil)
	e.Subject, e.Version, e.Deleted = "", 0, false
	return e, err
}

func (r request) uses() ([]schema.Version, error) {
	tag, err := r.tag()
	if err != nil {
		return nil, err
	}
	uses, err := r.registry.Uses(r.Context(), tag)
	deleted := r.flag("deleted")
	return slices.DeleteFunc(uses, func(v schema.Version) bool { return v.Deleted && !deleted }), err
}

func getSchemaSubjects(r request) (any, error) {
	uses, err := r.uses()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, v := range uses {
		names = append(names, v.Subject)
	}
	return page(r, slices.Compact(names))
}

func getSchemaVersions(r request) (any, error) {
	uses, err := r.uses()
	if err != nil {
		return nil, err
	}
	var places []map[string]any
	for _, v := range uses {
		places = append(places, map[string]any{"subject": v.Subject, "version": v.Number})
	}
	return page(r, places)
}

func (r request) subjects() ([]schema.Subject, error) {
	deletedOnly := r.flag("deletedOnly")
	subjects, err := r.registry.Subjects(r.Context(), r.flag("deleted") || deletedOnly)
	prefix := strings.TrimPrefix(r.URL.Query().Get("subjectPrefix"), ":*:") // in any context
	return slices.DeleteFunc(subjects, func(s schema.Subject) bool {
		return !strings.HasPrefix(s.Name, prefix) || deletedOnly && slices.ContainsFunc(s.Versions, func(v schema.Version) bool { return !v.Deleted })
	}), err
}

func listSubjects(r request) (any, error) {
	subjects, err := r.subjects()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range subjects {
		names = append(names, s.Name)
	}
	return page(r, names)
}

// maxListed bounds the texts of one answer, in which a schema may be repeated for each of its subjects.
const maxListed = 32 << 20

func listSchemas(r request) (any, error) {
	subjects, err := r.subjects()
	var versions []schema.Version
	for _, s := range subjects {
		if r.flag("latestOnly") {
			s.Versions = s.Versions[len(s.Versions)-1:]
		}
		versions = append(versions, s.Versions...)
	}
	if err == nil {
		versions, err = page(r, versions)
	}
	entries, size := make([]entry, len(versions)), 0
	for i := 0; i < len(versions) && err == nil; i++ {
		entries[i], err = r.entry(versions[i], nil)
		if size += len(entries[i].Schema); size > maxListed {
			err = fmt.Errorf("%w: the answer would have more than %d MiB; ask for it in parts, with offset and limit", schema.ErrNotPermitted, maxListed>>20)
		}
	}
	return entries, err
}

func listVersions(r request) (any, error) {
	deletedOnly := r.flag("deletedOnly")
	subject, err := r.registry.Subject(r.Context(), r.PathValue("subject"), r.flag("deleted") || deletedOnly)
	if err != nil {
		return nil, err
	}
	var numbers []int32
	for _, v := range subject.Versions {
		if v.Deleted || !deletedOnly {
			numbers = append(numbers, v.Number)
		}
	}
	return page(r, numbers)
}

func (r request) version(deleted bool) (schema.Version, error) {
	number, err := schema.ParseVersion(r.PathValue("version"))
	if err != nil {
		return schema.Version{}, err
	}
	return r.registry.Version(r.Context(), r.PathValue("subject"), number, deleted)
}

func getVersion(r request) (any, error) { return r.entry(r.version(r.flag("deleted"))) }

func getReferencedBy(r request) (any, error) {
	v, err := r.version(false)
	if err != nil {
		return nil, err
	}
	return page(r, v.ReferencedBy())
}

func deleteSubject(r request) (any, error) {
	return r.registry.Delete(r.Context(), schema.Deletion{Subject: r.PathValue("subject"), Permanent: r.flag("permanent")})
}

func deleteVersion(r request) (any, error) {
	number, err := schema.ParseVersion(r.PathValue("version"))
	if err != nil {
		return nil, err
	}
	numbers, err := r.registry.Delete(r.Context(), schema.Deletion{Subject: r.PathValue("subject"), Version: number, Permanent: r.flag("permanent")})
	if err != nil {
		return nil, err
	}
	return numbers[0], nil
}
