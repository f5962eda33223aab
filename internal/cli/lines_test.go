package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func collectLines(input io.Reader) (rows []string) {
	for row, err := range readLines(input) {
		if err != nil {
			row.text = []byte("error " + err.Error())
		}
		rows = append(rows, fmt.Sprintf("%d %s", row.number, row.text))
	}
	return rows
}

func FuzzReadLines(f *testing.F) {
	for _, seed := range []string{"", "a", "a\r\n\r\nb\rc\n \t\n d \r\n", "\r\n\n\r\r", "a\xff\x00\n"} {
		f.Add(seed)
	}
	ending := regexp.MustCompile(`\r\n|\r|\n`)
	f.Fuzz(func(t *testing.T, text string) {
		var want []string
		for i, row := range ending.Split(text, -1) {
			if strings.Trim(row, " \t") != "" {
				want = append(want, fmt.Sprintf("%d %s", i+1, row))
			}
		}
		for _, input := range []io.Reader{strings.NewReader("\uFEFF" + text), iotest.OneByteReader(strings.NewReader("\uFEFF" + text))} {
			if got := collectLines(input); !slices.Equal(got, want) {
				t.Errorf("read %q; want %q", got, want)
			}
		}
	})
}

func TestLinesOfOddInput(t *testing.T) {
	for name, c := range map[string]struct {
		input io.Reader
		want  []string
	}{
		"UTF-16 from PowerShell": {strings.NewReader("\xff\xfe\xf1\x00\r\x00\n\x00b\x00"), []string{"1 ñ", "2 b"}},
		"a failed read":          {io.MultiReader(strings.NewReader("a\nhal"), iotest.ErrReader(errors.New("gone"))), []string{"1 a", "2 error gone"}},
		"an endless line":        {strings.NewReader("a\n" + strings.Repeat("x", maxLine+1)), []string{"1 a", "2 error it is longer than 64 MiB"}},
	} {
		if got := collectLines(c.input); !slices.Equal(got, c.want) {
			t.Errorf("%s: read %.80q; want %q", name, got, c.want)
		}
	}
}
