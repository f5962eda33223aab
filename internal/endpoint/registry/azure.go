package registry

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

var azureRoutes = map[string]handler{
	"GET /$schemaGroups":                                           listGroups,
	"GET /$schemaGroups/$schemas/{id}":                             getByAzureID,
	"GET /$schemaGroups/{group}/schemas/{name}/versions":           listGroupVersions,
	"GET /$schemaGroups/{group}/schemas/{name}/versions/{version}": getGroupVersion,
	"PUT /$schemaGroups/{group}/schemas/{name}":                    registerInGroup,
	"POST /$schemaGroups/{group}/schemas/{name}":                   lookUpInGroup, // NAME:get-id
}

var (
	apiVersions = []string{"2021-10", "2022-10", "2023-07-01"}
	azureName   = regexp.MustCompile(`^[A-Za-z0-9][^\\/$:]*$`)
	azureTypes  = map[format.Type]string{
		format.Avro: "application/json; serialization=Avro", format.JSON: "application/json; serialization=Json",
		format.Protobuf: "text/vnd.ms.protobuf", format.Custom: "text/plain; charset=utf-8",
	}
)

func withAPIVersion(handle handler) handler {
	return func(w http.ResponseWriter, r request) error {
		if version := r.URL.Query().Get("api-version"); version != "" && !slices.Contains(apiVersions, version) {
			return fmt.Errorf("%w: api-version is %.50q, and not one of %v", cluster.ErrInvalid, version, apiVersions)
		}
		return handle(w, r)
	}
}

var azureCodes = map[int]string{
	http.StatusBadRequest: "InvalidRequest", http.StatusUnauthorized: "Unauthorized", http.StatusForbidden: "Forbidden",
	http.StatusNotFound: "ItemNotFound", http.StatusConflict: "Conflict", http.StatusUnsupportedMediaType: "InvalidSchemaType",
}

func failAzure(w http.ResponseWriter, status int, err error) {
	switch {
	case errors.Is(err, schema.ErrWrongType):
		status = http.StatusUnsupportedMediaType
	case errors.Is(err, cluster.ErrLimit):
		status = http.StatusForbidden
	}
	code, ok := azureCodes[status]
	if !ok {
		code = strings.ReplaceAll(http.StatusText(status), " ", "")
	}
	w.Header().Set("X-Ms-Error-Code", code)
	web.Reply(w, status, "application/json", map[string]any{"error": map[string]string{"code": code, "message": err.Error()}})
}

// replyList also names the list as the SDKs for the two older versions of the API expect.
func replyList[T any](w http.ResponseWriter, r request, olderName string, items []T) {
	body := map[string][]T{"Value": items}
	if slices.Contains(apiVersions[:2], r.URL.Query().Get("api-version")) {
		body[olderName] = items
	}
	web.Reply(w, http.StatusOK, "application/json", body)
}

func listGroups(w http.ResponseWriter, r request) error {
	groups, err := r.registry.Groups(r.Context())
	if err != nil {
		return err
	}
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.Name
	}
	replyList(w, r, "schemaGroups", names)
	return nil
}

func (r request) groupSubject(name string) (string, error) {
	if !azureName.MatchString(name) {
		return "", fmt.Errorf("%w: a schema's name begins with a letter or digit, and has no slash, backslash, dollar sign or colon", cluster.ErrInvalid)
	}
	group, err := r.registry.Group(r.Context(), r.PathValue("group"))
	return group.Subject(name), err
}

func listGroupVersions(w http.ResponseWriter, r request) error {
	name, err := r.groupSubject(r.PathValue("name"))
	if err != nil {
		return err
	}
	subject, err := r.registry.Subject(r.Context(), name, false)
	if err != nil {
		return err
	}
	var numbers []int32
	for _, v := range subject.Versions {
		numbers = append(numbers, v.Number)
	}
	replyList(w, r, "schemaVersions", numbers)
	return nil
}

func getGroupVersion(w http.ResponseWriter, r request) error {
	subject, err := r.groupSubject(r.PathValue("name"))
	if err != nil {
		return err
	}
	r.SetPathValue("subject", subject)
	v, err := r.version(false)
	if err != nil {
		return err
	}
	return replySchema(w, r, v)
}

func getByAzureID(w http.ResponseWriter, r request) error {
	id, err := format.ParseUUID(r.PathValue("id"))
	if err != nil {
		return fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
	}
	uses, err := r.registry.Tagged(r.Context(), format.Tag{UUID: id})
	if err != nil {
		return err
	}
	return replySchema(w, r, uses[0])
}

func replySchema(w http.ResponseWriter, r request, v schema.Version) error {
	text, err := r.registry.Text(r.Context(), v, false)
	if err != nil {
		return err
	}
	describe(w.Header(), r, v)
	replyText(w, azureTypes[v.Type], text)
	return nil
}

func describe(h http.Header, r request, v schema.Version) {
	base, query := "https://"+r.Host+"/$schemaGroups/", "?api-version="+apiVersions[len(apiVersions)-1]
	if r.TLS == nil {
		base = strings.Replace(base, "https", "http", 1)
	}
	group, name := schema.SplitSubject(v.Subject)
	h.Set("Location", fmt.Sprintf("%s%s/schemas/%s/versions/%d%s", base, url.PathEscape(group), url.PathEscape(name), v.Number, query))
	h.Set("Schema-Id", v.AzureID.String())
	h.Set("Schema-Id-Location", base+"$schemas/"+v.AzureID.String()+query)
	h.Set("Schema-Group-Name", group)
	h.Set("Schema-Name", name)
	h.Set("Schema-Version", strconv.Itoa(int(v.Number)))
}

func (r request) groupProposal(name string) (p schema.Proposal, err error) {
	p.InGroup = true
	if p.Subject, err = r.groupSubject(name); err != nil {
		return p, err
	}
	switch kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/json":
		p.Type, err = format.ParseType(parameters["serialization"])
	case "text/vnd.ms.protobuf":
		p.Type = format.Protobuf
	case "text/plain":
		p.Type = format.Custom
	}
	if p.Type == "" || err != nil {
		return p, fmt.Errorf("%w: the Content-Type %.100q names none", schema.ErrWrongType, r.Header.Get("Content-Type"))
	}
	p.Text, err = r.text()
	return p, err
}

func registerInGroup(w http.ResponseWriter, r request) error {
	return replyPlace(w, r, r.PathValue("name"), func(p schema.Proposal) (schema.Version, error) { return r.registry.Register(r.Context(), p) })
}

func lookUpInGroup(w http.ResponseWriter, r request) error {
	name, ok := strings.CutSuffix(r.PathValue("name"), ":get-id")
	if !ok {
		return web.ErrNoRoute
	}
	return replyPlace(w, r, name, func(p schema.Proposal) (schema.Version, error) { return r.registry.Lookup(r.Context(), p, false) })
}

func replyPlace(w http.ResponseWriter, r request, name string, place func(schema.Proposal) (schema.Version, error)) error {
	p, err := r.groupProposal(name)
	if err != nil {
		return err
	}
	v, err := place(p)
	if err != nil {
		return err
	}
	describe(w.Header(), r, v)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
