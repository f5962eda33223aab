package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"caudal/internal/service/connect/api"
)

const maxConnectorFile = 1 << 20

// readConnectorText reads a file, or the input for "-".
func readConnectorText(name string, input io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxConnectorFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxConnectorFile:
		return nil, fmt.Errorf("it has more than %d bytes", maxConnectorFile)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is not UTF-8; save it as UTF-8")
	}
	return text, nil
}

// readConnectorFile takes what Connect does: the JSON of a request to create, the JSON of the settings alone, or Java properties.
func readConnectorFile(name string, input io.Reader) (api.Create, error) {
	text, err := readConnectorText(name, input)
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
