package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/schema/format"
)

// schemaFile is a schema that a command sends.
type schemaFile struct{ admin.SchemaProposal }

var schemaExtensions = map[string]format.Type{".avsc": format.Avro, ".json": format.JSON, ".proto": format.Protobuf}

func (f *schemaFile) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Type, "type", "", "`type` of the schema: avro, json, protobuf or custom (default by the extension: .avsc, .json, .proto)")
	cmd.Flags().Func("reference", "a schema that it imports, as `NAME=SUBJECT[@VERSION]`; repeatable", func(text string) error {
		name, target, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want NAME=SUBJECT or NAME=SUBJECT@VERSION")
		}
		subject, version, err := splitVersion(target)
		f.References = append(f.References, admin.SchemaReference{Name: name, Subject: subject, Version: version})
		return err
	})
}

// send posts the file in args[1] to a path below the subject in args[0].
func (f *schemaFile) send(ctx context.Context, cmd *cobra.Command, c *client, args []string, path string, into any) (err error) {
	if f.Type == "" {
		if f.Type = string(schemaExtensions[strings.ToLower(filepath.Ext(args[1]))]); f.Type == "" {
			return errors.New("its name does not end in .avsc, .json or .proto, so give --type")
		}
	}
	if f.Schema, err = readSchemaFile(args[1], cmd.InOrStdin()); err != nil {
		return err
	}
	return c.callOnSubject(ctx, http.MethodPost, args[0], path, f.SchemaProposal, into)
}

func readSchemaFile(name string, input io.Reader) (string, error) {
	text, err := readTextFile(name, input, format.MaxText)
	return string(text), err
}

// readTextFile reads a file of up to limit bytes, or the input for "-".
func readTextFile(name string, input io.Reader, limit int) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > limit:
		return nil, fmt.Errorf("it has more than %d bytes", limit)
	case !utf8.Valid(text): // The encoder would put U+FFFD in the place of those bytes.
		return nil, errors.New("it is not UTF-8; save it as UTF-8")
	}
	return text, nil
}
