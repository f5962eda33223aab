package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"github.com/tailscale/hujson"

	"caudal/internal/service/connect/api"
)

const maxConnectorFile = 1 << 20

// readConnectorFile takes what Connect does: the JSON of a request to create, the JSON of the settings alone, or Java properties.
func readConnectorFile(name string, input io.Reader) (api.Create, error) {
	text, err := readTextFile(name, input, maxConnectorFile)
	if err != nil {
		return api.Create{}, err
	}
	if strings.EqualFold(filepath.Ext(name), ".json") || bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseConnectorJSON(text)
	}
	return parseConnectorProperties(text)
}

func parseConnectorJSON(text []byte) (create api.Create, err error) {
	document, err := hujson.Parse(text)
	if err != nil {
		// The rest of the message may quote a secret.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return create, fmt.Errorf("it is not JSON at %s", place)
	}
	for value := range document.All() {
		if object, ok := value.Value.(*hujson.Object); ok {
			seen := map[string]bool{}
			for _, member := range object.Members {
				name := member.Name.Value.(hujson.Literal).String()
				if seen[name] {
					return create, fmt.Errorf("it sets %q twice", name)
				}
				seen[name] = true
			}
		}
	}
	document.Standardize()
	var fields map[string]json.RawMessage
	if text = document.Pack(); json.Unmarshal(text, &fields) != nil {
		return create, errors.New("it must be a JSON object")
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(name string) bool { return strings.EqualFold(name, "config") }) {
		err = json.Unmarshal(text, &create.Config)
		return create, err
	}
	// The other fields are those that 'describe --json' and Connect's own answers add.
	whole := struct {
		*api.Create
		Type, Tasks, Status json.RawMessage
	}{Create: &create}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&whole)
	return create, err
}

func parseConnectorProperties(text []byte) (api.Create, error) {
	// The library ends a continued line at its CR.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return api.Create{}, err
	}
	config := api.Config{}
	for name, value := range loaded.Map() {
		config[name] = strings.TrimSpace(value) // as Connect does
	}
	return api.Create{Config: config}, nil
}
