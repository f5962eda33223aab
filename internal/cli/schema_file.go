package cli

import (
	"bytes"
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

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/schema/format"
	"caudal/internal/textfile"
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
func (f *schemaFile) send(ctx context.Context, cmd *cobra.Command, c *client, args []string, path string, into any) error {
	if f.Type == "" {
		if f.Type = string(schemaExtensions[strings.ToLower(filepath.Ext(args[1]))]); f.Type == "" {
			return errors.New("its name does not end in .avsc, .json or .proto, so give --type")
		}
	}
	text, err := readTextFile(args[1], cmd.InOrStdin(), format.MaxText)
	if err != nil {
		return err
	}
	f.Schema = string(text)
	return c.callOnSubject(ctx, http.MethodPost, args[0], path, f.SchemaProposal, into)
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
	text, err := textfile.ReadFrom(input, limit)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		// The encoder would put U+FFFD in the place of those bytes.
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8; save it as UTF-8", number)
		}
	}
	return text, nil
}
