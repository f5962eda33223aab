package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/pflag"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"caudal/internal/node"
	"caudal/internal/textfile"
)

// applyFile fills the flags from a YAML or JSON file, and the hubs from the emulator's part of it.
func applyFile(flags *pflag.FlagSet, path string, hubs *[]node.Hub) error {
	data, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	settings, lines, err := parseSettings(data)
	if err == nil {
		*hubs, err = takeEmulatorHubs(settings)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	spelling := make(map[*pflag.Flag]string)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		flag, place := findSetting(flags, key), path
		if line, known := lines[key]; known { // not if it was merged in
			place = fmt.Sprintf("%s:%d", path, line)
		}
		if flag == nil || flag.Name == "config" {
			return fmt.Errorf("unknown setting %q in %s", key, place)
		}
		if other, seen := spelling[flag]; seen {
			return fmt.Errorf("%s sets both %q and %q, which are one setting", place, other, key)
		}
		spelling[flag] = key
		values, err := flagValues(flag, settings[key])
		if err != nil {
			return fmt.Errorf("bad value for %s in %s: %w", key, place, err)
		}
		if err := fill(flag, key+" in "+place, values...); err != nil {
			return err
		}
	}
	return nil
}

// parseSettings also returns the line of each key.
func parseSettings(data []byte) (settings map[string]any, lines map[string]int, _ error) {
	lines = map[string]int{}
	for decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, lines, nil
		} else if err != nil {
			return nil, nil, err
		}
		switch root := document.Content[0]; {
		case root.ShortTag() == "!!null":
		case settings != nil:
			return nil, nil, fmt.Errorf("line %d begins a second document; remove the --- before it", root.Line)
		case root.Kind != yaml.MappingNode:
			return nil, nil, fmt.Errorf(`line %d: want settings such as "data-dir: /var/lib/caudal"`, root.Line)
		default:
			for pair := range slices.Chunk(root.Content, 2) {
				lines[pair[0].Value] = pair[0].Line
			}
			if err := root.Decode(&settings); err != nil {
				return nil, nil, err
			}
		}
	}
}

// jsonAsYAML rids JSON of what .NET's readers take and YAML misreads: comments
// and some escapes. Lines keep their numbers, and what is not JSON stays as it is.
func jsonAsYAML(data []byte) []byte {
	document, err := hujson.Parse(data)
	if err != nil {
		return data
	}
	document.Standardize()
	for value := range document.All() {
		if text, ok := value.Value.(hujson.Literal); ok && text.Kind() == '"' {
			value.Value = hujson.String(text.String())
		}
	}
	return document.Pack()
}

// flagValues spells a value from the file as the command line would.
func flagValues(flag *pflag.Flag, value any) (values []string, err error) {
	_, repeatable := flag.Value.(pflag.SliceValue)
	switch value := value.(type) {
	case nil:
		return nil, errors.New("it is empty")
	case string:
		return []string{value}, nil
	case []any:
		for _, item := range value {
			values = append(values, fmt.Sprint(item))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			values = append(values, fmt.Sprintf("%s=%v", name, value[name]))
		}
	case map[any]any:
		for name, item := range value {
			values = append(values, fmt.Sprintf("%v=%v", name, item))
		}
		slices.Sort(values)
	default:
		if flag.Value.Type() == "string" {
			// YAML has already turned a folder named 1.10 into the number 1.1.
			return nil, errors.New("it must be text; put it in quotes")
		}
		return []string{fmt.Sprint(value)}, nil
	}
	if !repeatable {
		return nil, errors.New("it takes a single value")
	}
	return values, nil
}
