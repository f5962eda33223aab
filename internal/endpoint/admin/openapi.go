package admin

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// object is a JSON object of the OpenAPI document.
type object = map[string]any

var (
	pathParameter = regexp.MustCompile(`\{(\w+)(?:\.\.\.)?\}`)
	pathWord      = regexp.MustCompile(`[a-zA-Z0-9]+`)
)

func (s *Server) getOpenAPI(request) (any, error) { return describe(routes()), nil }

// describe writes the OpenAPI document of the routes.
func describe(all map[string]methods) object {
	schemas, paths := newSchemaSet(), object{}
	// In order, so that of two types with one name the same one always keeps it.
	for _, path := range slices.Sorted(maps.Keys(all)) {
		item := object{}
		var parameters []object
		for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
			parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
		}
		if parameters != nil {
			item["parameters"] = parameters
		}
		for _, method := range slices.Sorted(maps.Keys(all[path])) {
			item[strings.ToLower(method)] = all[path][method].describe(operationID(method, path), schemas)
		}
		paths[pathParameter.ReplaceAllString(path, "{$1}")] = item
	}
	failure := object{"description": "An error.", "content": schemas.content(Failure{})}
	header := func(description string) object {
		return object{"type": "apiKey", "in": "header", "name": "Authorization", "description": description}
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Caudal admin API", "version": "1"},
		"servers":  []object{{"url": Prefix}},
		"security": security("sas", "bearer", "basic"),
		"paths":    paths,
		"components": object{
			"schemas":   schemas.named,
			"responses": object{"Failure": failure},
			"securitySchemes": object{
				"sas":      header("SharedAccessSignature sr=...&sig=...&se=...&skn=..."),
				"operator": header("The same, signed with the operator's key; or a bearer token of one of the operator's principals."),
				"bearer":   object{"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
				"basic":    object{"type": "http", "scheme": "basic", "description": "$ConnectionString and a connection string, a rule and its key, or a user and its password."},
			},
		},
	}
}

func security(schemes ...string) (anyOf []object) {
	for _, scheme := range schemes {
		anyOf = append(anyOf, object{scheme: []string{}})
	}
	return anyOf
}

func (r route) describe(defaultID string, schemas *schemaSet) object {
	responses := object{"default": object{"$ref": "#/components/responses/Failure"}}
	operation := object{"operationId": cmp.Or(r.id, defaultID), "summary": r.summary, "responses": responses}
	if r.gives == nil {
		responses["204"] = object{"description": "Success."}
	} else if _, isDownload := r.gives.(download); isDownload {
		responses["200"] = object{"description": "Success.", "content": object{octetStream: object{}}}
	} else {
		responses["200"] = object{"description": "Success.", "content": schemas.content(r.gives)}
	}
	if r.takes != nil {
		operation["requestBody"] = object{"required": !r.bodyOptional, "content": schemas.content(r.takes)}
	}
	if r.operator {
		operation["security"] = security("operator")
	}
	var parameters []object
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		parameters = append(parameters, object{"name": name, "in": "query", "description": r.query[name], "schema": object{"type": "string"}})
	}
	if parameters != nil {
		operation["parameters"] = parameters
	}
	return operation
}

// operationID joins a method and the words of a path, in which a parameter stands in
// for the collection before it: GET /namespaces/{namespace}/usage is getNamespaceUsage.
func operationID(method, path string) string {
	id, segments := strings.ToLower(method), strings.Split(path, "/")
	for i, segment := range segments {
		if i+1 < len(segments) && pathParameter.MatchString(segments[i+1]) && !pathParameter.MatchString(segment) {
			continue
		}
		for _, word := range pathWord.FindAllString(segment, -1) {
			id += capitalized(word)
		}
	}
	return id
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
