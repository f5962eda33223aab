package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/schema"
	"caudal/internal/service/schema/format"
)

const confluentType = "application/vnd.schemaregistry.v1+json"

// confluentHandler returns the body of its answer.
type confluentHandler func(request) (any, error)

var confluentRoutes = map[string]confluentHandler{
	"GET /registry":          fixed(struct{}{}),
	"GET /registry/{$}":      fixed(struct{}{}),
	"GET /registry/contexts": fixed([]string{"."}),

	"GET /registry/schemas":                   listSchemas,
	"GET /registry/schemas/types":             fixed([]format.Type{format.JSON, format.Protobuf, format.Avro}),
	"GET /registry/schemas/guids/{id}":        getSchema,
	"GET /registry/schemas/ids/{id}":          getSchema,
	"GET /registry/schemas/ids/{id}/schema":   bare(getSchema),
	"GET /registry/schemas/ids/{id}/subjects": getSchemaSubjects,
	"GET /registry/schemas/ids/{id}/versions": getSchemaVersions,

	"GET /registry/subjects":                                           listSubjects,
	"POST /registry/subjects/{subject}":                                lookUp,
	"DELETE /registry/subjects/{subject}":                              deleteSubject,
	"GET /registry/subjects/{subject}/versions":                        listVersions,
	"POST /registry/subjects/{subject}/versions":                       register,
	"GET /registry/subjects/{subject}/versions/{version}":              getVersion,
	"DELETE /registry/subjects/{subject}/versions/{version}":           deleteVersion,
	"GET /registry/subjects/{subject}/versions/{version}/schema":       bare(getVersion),
	"GET /registry/subjects/{subject}/versions/{version}/referencedby": getReferencedBy,

	"POST /registry/compatibility/subjects/{subject}/versions":           testCompatibility,
	"POST /registry/compatibility/subjects/{subject}/versions/{version}": testCompatibility,

	"GET /registry/config":              getConfig,
	"PUT /registry/config":              putConfig,
	"DELETE /registry/config":           deleteConfig,
	"GET /registry/config/{subject}":    getConfig,
	"PUT /registry/config/{subject}":    putConfig,
	"DELETE /registry/config/{subject}": deleteConfig,
	"GET /registry/mode":                getMode,
	"PUT /registry/mode":                putMode,
	"DELETE /registry/mode":             deleteMode,
	"GET /registry/mode/{subject}":      getMode,
	"PUT /registry/mode/{subject}":      putMode,
	"DELETE /registry/mode/{subject}":   deleteMode,

	// Newer serializers ask which subject a topic has, and take the usual one if there is no association.
	"GET /registry/associations/resources/{cluster}/{topic}": fixed([]struct{}{}),
}

// fixed answers whoever may read schemas.
func fixed(body any) confluentHandler {
	return func(r request) (any, error) { return body, r.registry.MayRead() }
}

// bareText is a body that is not JSON-encoded.
type bareText string

func bare(handle confluentHandler) confluentHandler {
	return func(r request) (any, error) {
		body, err := handle(r)
		e, _ := body.(entry)
		return bareText(e.Schema), err
	}
}

func replyConfluent(handle confluentHandler) handler {
	return func(w http.ResponseWriter, r request) error {
		body, err := handle(r)
		if err != nil {
			return err
		}
		if text, ok := body.(bareText); ok {
			replyText(w, confluentType, string(text))
		} else {
			web.Reply(w, http.StatusOK, confluentType, body)
		}
		return nil
	}
}

var (
	errNoConfig = fmt.Errorf("%w: the subject has no compatibility level of its own", cluster.ErrMissing)
	errNoMode   = fmt.Errorf("%w: the subject has no mode of its own", cluster.ErrMissing)
)

// confluentCodes begin with their status. Any other error's code is its status.
var confluentCodes = []struct {
	code int
	err  error
}{
	{40401, schema.ErrNoSubject}, {40402, schema.ErrNoVersion}, {40403, schema.ErrNoSchema},
	{40404, schema.ErrSubjectDeleted}, {40405, schema.ErrSubjectLive}, {40406, schema.ErrVersionDeleted}, {40407, schema.ErrVersionLive},
	{40408, errNoConfig}, {40409, errNoMode},
	{42201, format.ErrInvalid}, {42201, schema.ErrWrongType}, {42202, schema.ErrBadVersion}, {42203, schema.ErrBadLevel}, {42204, schema.ErrBadMode},
	{42205, schema.ErrNotPermitted}, {42205, cluster.ErrLimit}, {42206, schema.ErrReferenced}, {42208, schema.ErrBadSubject},
	{40901, schema.ErrIncompatible},
}

func failConfluent(w http.ResponseWriter, status int, err error) {
	code := status
	for _, c := range confluentCodes {
		if errors.Is(err, c.err) {
			code, status = c.code, c.code/100
			break
		}
	}
	web.Reply(w, status, confluentType, map[string]any{"error_code": code, "message": err.Error()})
}

// flag is spelled True by Python's client.
func (r request) flag(name string) bool { return strings.EqualFold(r.URL.Query().Get(name), "true") }

// decode refuses a member that is not known and has a value, such as a rule set that nothing would enforce.
func (r request) decode(into any, known ...string) error {
	data, err := web.ReadJSON(r.Request, MaxBody)
	if err != nil {
		return err
	}
	var members map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(data, &members), json.Unmarshal(data, into)); err != nil {
		return fmt.Errorf("%w: %w", web.ErrBody, err)
	}
	for _, name := range known {
		delete(members, name)
	}
	for name, value := range members {
		if text := string(value); text != "null" && text != "{}" && text != "[]" && text != "false" {
			return fmt.Errorf("%w: %.50q is not supported", web.ErrBody, name)
		}
	}
	return nil
}

// page applies offset and limit. Its result is never nil.
func page[T any](r request, items []T) ([]T, error) {
	numbers := map[string]int{"offset": 0, "limit": -1}
	for name := range numbers {
		if text := r.URL.Query().Get(name); text != "" {
			n, err := strconv.Atoi(text)
			if err != nil {
				return nil, fmt.Errorf("%w: %s is not a number", cluster.ErrInvalid, name)
			}
			numbers[name] = n
		}
	}
	items = items[min(max(numbers["offset"], 0), len(items)):]
	if limit := numbers["limit"]; limit > 0 {
		items = items[:min(limit, len(items))]
	}
	return append([]T{}, items...), nil
}
