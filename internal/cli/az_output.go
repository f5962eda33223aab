package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jmespath/go-jmespath"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// azOutput prints a result as az does.
type azOutput struct {
	format azFormat
	query  *jmespath.JMESPath
	// labels are the keys that the query makes, in its order, which is that of the columns.
	labels []string
}

// An azFormat gets a value as encoding/json decodes one, and never nil.
type azFormat func(o *azOutput, value any) (string, error)

var azFormats = map[string]azFormat{
	"json": (*azOutput).json, "jsonc": (*azOutput).json, "yaml": (*azOutput).yaml, "yamlc": (*azOutput).yaml,
	"table": (*azOutput).table, "tsv": (*azOutput).tsv, "none": func(*azOutput, any) (string, error) { return "", nil },
}

var (
	queryLabel    = regexp.MustCompile(`[{,]\s*(?:(\w+)|"([^"]*)")\s*:`)
	trailingSpace = regexp.MustCompile(`(?m) +$`)
)

func (o *azOutput) addFlags(cmd *cobra.Command) {
	o.format = azFormats["json"]
	addAzFlag(cmd, "output o", oneWord, "the `format`: json (the default), table, tsv, yaml or none", func(text string) (err error) {
		o.format, err = oneOf(azFormats)(text)
		return err
	})
	addAzFlag(cmd, "query", oneWord, "a JMESPath `expression` that picks from the result", func(text string) (err error) {
		for _, match := range queryLabel.FindAllStringSubmatch(text, -1) {
			o.labels = append(o.labels, match[1]+match[2])
		}
		o.query, err = jmespath.Compile(text)
		return err
	})
}

func (o *azOutput) print(w io.Writer, result any) error {
	var value any
	err := convert(result, &value)
	if err == nil && value != nil && o.query != nil {
		if value, err = o.query.Search(value); err != nil {
			return fmt.Errorf("the command is done, but its --query failed: %w", err)
		}
	}
	if err != nil || value == nil {
		return err
	}
	text, err := o.format(o, value)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

// convert copies between two types that have the same JSON.
func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (*azOutput) json(value any) (string, error) {
	var line, indented bytes.Buffer
	if err := printJSONLine(&line, value); err != nil {
		return "", err
	}
	err := json.Indent(&indented, line.Bytes(), "", "  ")
	return indented.String(), err
}

// yaml goes by way of JSON's text, where a whole number is no float.
func (o *azOutput) yaml(value any) (string, error) {
	text, err := o.json(value)
	if err == nil {
		err = yaml.Unmarshal([]byte(text), &value)
	}
	data, failure := yaml.Marshal(value)
	return string(data), cmp.Or(err, failure)
}

func azRows(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func (o *azOutput) keys(row map[string]any) []string {
	keys := slices.Sorted(maps.Keys(row))
	if !slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(o.labels, key) }) {
		slices.SortFunc(keys, func(a, b string) int { return slices.Index(o.labels, a) - slices.Index(o.labels, b) })
	}
	return keys
}

// azCell spells a value in Python's words, which scripts compare with.
func azCell(value any) string {
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		return map[bool]string{true: "True", false: "False"}[value]
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		return strconv.Itoa(len(value))
	case map[string]any:
		return ""
	}
	return printable(fmt.Sprint(value))
}

func (o *azOutput) tsv(value any) (string, error) {
	var text strings.Builder
	for _, row := range azRows(value) {
		var cells []string
		switch row := row.(type) {
		case map[string]any:
			for _, key := range o.keys(row) {
				cells = append(cells, azCell(row[key]))
			}
		case []any:
			for _, item := range row {
				cells = append(cells, azCell(item))
			}
		case bool:
			cells = []string{strconv.FormatBool(row)}
		default:
			cells = []string{azCell(row)}
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	return text.String(), nil
}

// table leaves out what is nested, and the long id and type.
func (o *azOutput) table(value any) (string, error) {
	items := azRows(value)
	var headings []string
	columns := map[string][]string{}
	for i, item := range items {
		put := func(heading string, value any) {
			if columns[heading] == nil {
				headings, columns[heading] = append(headings, heading), make([]string, len(items))
			}
			columns[heading][i] = azCell(value)
		}
		switch item := item.(type) {
		case map[string]any:
			for _, key := range o.keys(item) {
				switch item[key].(type) {
				case string, float64, bool:
					if _, size := utf8.DecodeRuneInString(key); key != "id" && key != "type" {
						put(printable(strings.ToUpper(key[:size])+key[size:]), item[key])
					}
				}
			}
		case []any:
			for column, value := range item {
				put("Column"+strconv.Itoa(column+1), value)
			}
		default:
			put("Result", item)
		}
	}
	if len(headings) == 0 {
		return "\n", nil
	}
	rows := make(table, len(items)+2)
	for _, heading := range headings {
		width := utf8.RuneCountInString(heading) + 2
		for i, cell := range columns[heading] {
			rows[i+2], width = append(rows[i+2], cell), max(width, utf8.RuneCountInString(cell))
		}
		rows[0], rows[1] = append(rows[0], heading), append(rows[1], strings.Repeat("-", width))
	}
	return trailingSpace.ReplaceAllString(rows.String(), ""), nil
}
