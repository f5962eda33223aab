package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	name := filepath.Join(t.TempDir(), "secret")
	for saved, want := range map[string]string{
		"é\r\n": "é\r\n", "\uFEFFé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "\xe9": "\xe9", "": "",
		strings.Repeat("x", MaxBytes+1): "read " + name + ": it has more than 4194304 bytes",
	} {
		if err := os.WriteFile(name, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read(name)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%.20q gave %.200q, want %q", saved, got, want)
		}
	}
}
