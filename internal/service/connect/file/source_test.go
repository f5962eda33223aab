package file

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/connect/render"
)

// rig is a folder and a source's output. It steps the source by hand, so that nothing depends on timing.
type rig struct {
	require.TestingT
	dir    string
	env    plugin.Env
	log    strings.Builder
	source *source
	clock  time.Time

	open, lines []string
	positions   []plugin.Position
	tolerant    bool
}

func newRig(t require.TestingT, dir string, p *plugin.Plugin, settings ...string) *rig {
	r := &rig{TestingT: t, dir: dir, clock: time.Now().Add(-time.Hour)}
	r.env = plugin.Env{Config: plugin.Config{}, Logger: slog.New(slog.NewTextHandler(&r.log, nil))}
	require.NoError(t, r.env.Reach.AllowFolder("", dir))
	for _, s := range p.Settings {
		r.env.Config[s.Name] = s.Default
	}
	for _, s := range append(settings, "file="+r.path("app.log")) {
		name, value, _ := strings.Cut(s, "=")
		r.env.Config[name] = value
	}
	return r
}

func (r *rig) Positions() []plugin.Position { return r.positions }

func (r *rig) Emit(_ context.Context, record plugin.Record) error {
	text, err := render.Text(record.Value)
	r.open = append(r.open, string(text))
	return err
}

func (r *rig) Reject(_ context.Context, _ plugin.Record, reason error) error {
	if !r.tolerant {
		return reason
	}
	r.open = append(r.open, "!"+reason.Error())
	return nil
}

func (r *rig) Commit(_ context.Context, positions ...plugin.Position) error {
	r.lines, r.open, r.positions = append(r.lines, r.open...), nil, positions
	return nil
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// write appends, a second later than the last write.
func (r *rig) write(name, text string) {
	file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(r, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(r, err)
	r.clock = r.clock.Add(time.Second)
	require.NoError(r, os.Chtimes(r.path(name), r.clock, r.clock))
}

func (r *rig) content(name string) string {
	text, err := os.ReadFile(r.path(name))
	require.NoError(r, err)
	return string(text)
}

func (r *rig) rename(from, to string) { require.NoError(r, os.Rename(r.path(from), r.path(to))) }

func (r *rig) truncate(name string) {
	require.NoError(r, os.Truncate(r.path(name), 0))
	r.write(name, "")
}

func (r *rig) stop() {
	if r.source != nil {
		r.source.current.close()
	}
	r.source, r.open = nil, nil
}

// run starts the source if it is stopped, and steps it until it would wait.
func (r *rig) run() (err error) {
	if r.source == nil {
		r.source = &source{Env: r.env, path: r.env.Config["file"], out: r}
		err = r.source.restore()
	}
	for busy := true; busy && err == nil; {
		busy, err = r.source.step(context.Background())
	}
	return err
}

// gives expects exactly these new lines.
func (r *rig) gives(lines ...string) {
	require.NoError(r, r.run())
	require.Equal(r, lines, r.lines)
	r.lines = nil
}

func TestLinesAreGivenWhenTheyAreWhole(t *testing.T) {
	r := newRig(t, t.TempDir(), Source, "batch.size=2")
	defer r.stop()
	r.gives()
	r.write("app.log", "\xEF\xBB")
	r.gives()
	r.write("app.log", "\xBFone\r\n\ntwo\nthr")
	r.gives("one", "", "two")
	r.stop()
	r.write("app.log", "ee\r")
	r.gives()
	long := strings.Repeat("é", 400_000)
	r.write("app.log", "\n"+long+"\n")
	r.gives("three", long)
}

func TestBadLinesAreNamed(t *testing.T) {
	r := newRig(t, t.TempDir(), Source, "max.line.bytes=8", "format=json")
	defer r.stop()
	r.write("app.log", "12345678\r\n \n"+strings.Repeat("9", 10_000))
	require.EqualError(t, r.run(), `the line at byte 12 of "app.log" is longer than max.line.bytes, which is 8`)
	require.Equal(t, []string{"12345678"}, r.lines)
	r.stop()
	r.tolerant, r.lines = true, nil
	r.gives(`!the line at byte 12 of "app.log" is longer than max.line.bytes, which is 8`)
	r.stop()
	r.write("app.log", "99\n{\n\"\xff\"\n[1]\n")
	r.gives(`!the line at byte 10015 of "app.log" is not JSON`,
		`!the line at byte 10017 of "app.log" is not UTF-8; value.converter=ByteArrayConverter takes lines as they are`, "[1]")

	r.truncate("app.log")
	r.write("app.log", "\xFF\xFE1\x00\n\x00")
	require.ErrorContains(t, r.run(), "UTF-16")
}

func TestARotatedFileIsReadToItsEnd(t *testing.T) {
	r := newRig(t, t.TempDir(), Source)
	defer r.stop()
	r.write("app.log.2", "before the connector\n")
	r.write("app.log", "a\n")
	r.gives("a")
	r.rename("app.log", "app.log.1")
	r.write("app.log", "")
	r.gives()
	r.write("app.log.1", "late\nno end")
	r.gives("late")
	r.write("other.log.1", "another's\n")
	r.write("app.log", "b\n")
	r.gives("no end", "b")

	// An editor saves it anew.
	r.write("saved", "b\nc\n")
	r.rename("saved", "app.log")
	r.gives("c")

	r.write("app.log", "d\n")
	require.NoError(t, os.Remove(r.path("app.log")))
	r.write("app.log", "e\n")
	r.gives("d", "e")
	require.Empty(t, r.log.String())

	r.truncate("app.log")
	r.write("app.log", "\x00\x00longer than before\n")
	r.gives("longer than before")
	require.Contains(t, r.log.String(), "truncated")
}

func TestAFileThatIsGoneStopsTheTask(t *testing.T) {
	r := newRig(t, t.TempDir(), Source)
	defer r.stop()
	stops := func() {
		require.ErrorContains(t, r.run(), "lines may be missing")
		require.Empty(t, r.lines)
		r.stop()
	}
	r.write("app.log", "a\n")
	r.gives("a")
	r.stop()
	r.write("app.log", "b\n")
	away := filepath.Join(t.TempDir(), "away")
	require.NoError(t, os.Rename(r.path("app.log"), away))
	r.write("app.log", "c\n")
	stops()
	require.NoError(t, os.Rename(away, r.path("app.log.1")))
	r.gives("b", "c")

	r.write("app.log", "seen, and not read")
	r.gives()
	r.truncate("app.log")
	r.write("app.log", "d\n")
	stops()
	r.env.Config["skip.gaps"] = "true"
	r.gives("d")
	require.Contains(t, r.log.String(), "are lost")
}

func TestALinkThatIsPointedAtEachNewFile(t *testing.T) {
	r := newRig(t, t.TempDir(), Source)
	defer r.stop()
	for day := range 4 {
		name := fmt.Sprintf("app-2026010%d.log", day+1)
		r.write(name, fmt.Sprintln(day))
		require.NoError(t, os.Symlink(name, r.path("link")))
		r.rename("link", "app.log")
		if day == 0 {
			r.gives("0")
			r.stop()
		}
	}
	r.gives("1", "2", "3")
}

func TestARotationBetweenListingAndOpeningSkipsNoFile(t *testing.T) {
	r := newRig(t, t.TempDir(), Source)
	done := generation{modified: r.clock}
	r.write("app.log.1", "next\n")
	r.write("app.log", "later\n")
	folder, name, err := r.env.Reach.For("").OpenFolderOf(r.path("app.log"))
	require.NoError(t, err)
	defer folder.Close()
	f := family{folder, name}
	rotate := sync.OnceFunc(func() { r.rename("app.log.1", "app.log.2"); r.rename("app.log", "app.log.1") })
	next, err := f.steadily(func(files []fs.FileInfo) (*cursor, error) {
		rotate()
		return f.open(f.successor(files, done))
	})
	require.NoError(t, err)
	defer next.close()
	require.Equal(t, "next\n", r.content(next.name))
}

func TestAUserSetsThePosition(t *testing.T) {
	r := newRig(t, t.TempDir(), Source)
	defer r.stop()
	r.write("app.log", "one\ntwo\n")
	set := func(offset string) {
		r.stop()
		r.positions = []plugin.Position{{Partition: fmt.Appendf(nil, `{"filename":%q}`, r.path("app.log")), Offset: json.RawMessage(offset)}}
	}
	set(`{"position":4}`)
	r.gives("two")
	set(`{"position":0}`)
	r.gives("one", "two")
	for offset, want := range map[string]string{`{"position":9}`: "past the file's end", `{"position":-1}`: "want", `{"postion":4}`: "want"} {
		set(offset)
		require.ErrorContains(t, r.run(), want)
	}
}

// However often a file is rotated between two looks, and whether or not the connector runs, each line comes once and in order.
func TestRotationLosesAndRepeatsNothing(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		require.NoError(t, err)
		r := newRig(t, dir, Source, "batch.size=3")
		defer r.stop()
		var written []string
		line := func() {
			written = append(written, fmt.Sprint(len(written), strings.Repeat("x", rapid.SampledFrom([]int{0, 5, 1500}).Draw(t, "length"))))
			r.write("app.log", written[len(written)-1]+"\n")
		}
		r.write("app.log", "")
		r.gives()
		copying, dated, rotations := rapid.Bool().Draw(t, "copying"), rapid.Bool().Draw(t, "dated"), 0
		for _, action := range rapid.SliceOfN(rapid.SampledFrom([]string{"write", "write", "rotate", "run", "stop"}), 0, 25).Draw(t, "actions") {
			switch action {
			case "write":
				line()
			case "run":
				require.NoError(t, r.run())
			case "stop":
				r.stop()
			case "rotate":
				name := fmt.Sprint("app.log-", 20260101+rotations)
				if !dated {
					for n := rotations; n > 0; n-- {
						r.rename(fmt.Sprint("app.log.", n), fmt.Sprint("app.log.", n+1))
					}
					name = "app.log.1"
				}
				if rotations++; copying {
					r.write(name, r.content("app.log"))
					r.truncate("app.log")
				} else {
					r.rename("app.log", name)
					r.write("app.log", "")
				}
			}
		}
		line()
		r.gives(written...)
		require.Empty(t, r.log.String())
	})
}
