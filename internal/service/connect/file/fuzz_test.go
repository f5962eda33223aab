package file

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A file gives the same lines and refusals whether it was there at once, or grew across a restart.
func FuzzLines(f *testing.F) {
	f.Add(bom+"one\r\n\n\x00two\n\xff\nlonger than the limit\n{}\n", uint16(2), false)
	f.Add("\x00\x00[1]\n \n{\n", uint16(1), true)
	f.Fuzz(func(t *testing.T, text string, cut uint16, asJSON bool) {
		read := func(pieces ...string) ([]string, error) {
			r := newRig(t, t.TempDir(), Source, "max.line.bytes=12", "batch.size=2", "format="+map[bool]string{false: "text", true: "json"}[asJSON])
			r.tolerant = true
			for _, piece := range pieces {
				r.write("app.log", piece)
				err := r.run()
				if r.stop(); err != nil {
					return nil, err
				}
			}
			return r.lines, nil
		}
		at := int(cut) % (len(text) + 1)
		whole, wholeErr := read(text + "\n")
		grown, grownErr := read(text[:at], text[at:]+"\n")
		require.Equal(t, wholeErr, grownErr)
		require.Equal(t, whole, grown)
	})
}
