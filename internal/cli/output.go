package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// table is rows of cells that print as aligned columns.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

func (t *table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range *t {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // a Builder never fails
	}
	_ = columns.Flush()
	return text.String()
}

// show prints a command's result: value with --json, and otherwise text.
func (g *globals) show(w io.Writer, value any, text string) error {
	if g.json {
		return printJSONLine(w, value)
	}
	_, err := io.WriteString(w, text)
	return err
}

// printJSONLine prints one value on one line that is safe for a terminal.
func printJSONLine(w io.Writer, value any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON itself escapes only the controls below the space.
	_, err := io.WriteString(w, escapeRunes(line.String(), '\n', func(char string) string {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(char)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	}))
	return err
}

// printable escapes what a terminal would obey instead of showing.
func printable(text string) string { return escapeRunes(text, ' ', goEscape) }

// printableLines is printable, except that it keeps line breaks.
func printableLines(text string) string { return escapeRunes(text, '\n', goEscape) }

func goEscape(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) }

// escapeRunes passes control characters other than keep, and bytes that are
// not UTF-8, through escape.
func escapeRunes(text string, keep rune, escape func(char string) string) string {
	var out strings.Builder
	done := 0
	for i, r := range text {
		if r >= ' ' && r <= '~' || r == keep {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == utf8.RuneError && size == 1 {
			out.WriteString(text[done:i])
			out.WriteString(escape(text[i : i+size]))
			done = i + size
		}
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
