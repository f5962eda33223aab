package stored

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

const answersFile, patience = "answers.json", time.Minute

// A site is a node whose files are all below the working directory, so that a folder holds no path of its machine.
type site struct {
	*harness.Process
	t      *testing.T
	binary string
}

func start(t *testing.T, binary string) site {
	server, err := harness.Start(binary, "data", "--dev", "--allow-folder=shop=files", "--offset-retention=36500d")
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Kill() })
	return site{server, t, binary}
}

func (s site) try(line string) (string, error) {
	args := strings.Fields(line)
	command := exec.CommandContext(s.t.Context(), s.binary, args...)
	command.Env = append(os.Environ(), "CAUDAL_DATA_DIR=data", "CAUDAL_NAMESPACE_NAME=shop", "CAUDAL_JSON=true")
	return harness.Output(command)
}

// run takes a command on each line, and returns the last one's output.
func (s site) run(lines string) (output string) {
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		var err error
		output, err = s.try(line)
		require.NoError(s.t, err)
	}
	return output
}

func (s site) await(line, text string) {
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		output, err := s.try(line)
		require.NoError(t, err)
		require.Contains(t, output, text)
	}, patience, 50*time.Millisecond)
}

// ask returns the JSON values that a command prints.
func (s site) ask(t require.TestingT, line string) (values []any) {
	output, err := s.try(line)
	require.NoError(t, err)
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var value any
		require.NoError(t, decoder.Decode(&value), line)
		values = append(values, value)
	}
	return values
}

// narrowed leaves out the fields that a later version has added.
func narrowed(got, want any) any {
	switch want := want.(type) {
	case map[string]any:
		if fields, ok := got.(map[string]any); ok {
			for name := range fields {
				if fields[name] = narrowed(fields[name], want[name]); !has(want, name) {
					delete(fields, name)
				}
			}
		}
	case []any:
		if items, ok := got.([]any); ok {
			for i := range min(len(items), len(want)) {
				items[i] = narrowed(items[i], want[i])
			}
		}
	}
	return got
}

func has(fields map[string]any, name string) bool {
	_, found := fields[name]
	return found
}

func TestEveryFolderOpensWhole(t *testing.T) {
	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	if *newFolder != "" {
		t.Run("write", func(t *testing.T) { write(t, binary, *newFolder) })
	}
	names, err := filepath.Glob("testdata/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := zip.OpenReader(name)
			require.NoError(t, err)
			t.Chdir(t.TempDir())
			require.NoError(t, errors.Join(os.CopyFS(".", archive), archive.Close()))
			text, err := os.ReadFile(answersFile)
			require.NoError(t, err)
			var answers map[string][]any
			require.NoError(t, json.Unmarshal(text, &answers))

			s := start(t, binary)
			for range 2 { // The second reads what this version has made of it.
				for line, want := range answers {
					require.EventuallyWithT(t, func(t *assert.CollectT) {
						require.Equal(t, want, narrowed(s.ask(t, line), want), line)
					}, patience, 50*time.Millisecond)
				}
				require.NoError(t, s.Restart())
			}
			s.goOn()
		})
	}
}

// goOn shows that the services resume where they were, and repeat nothing.
func (s site) goOn() {
	require.NoError(s.t, os.WriteFile("files/in.txt", []byte(firstLines+"third\n"), 0o600))
	s.run("connector resume in\nconnector resume out")
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		copied, _ := os.ReadFile("files/out.txt")
		require.Equal(t, firstLines+"third\n", string(copied))
	}, patience, 50*time.Millisecond)

	s.await("capture status lines", `"next_offset":5`)
	s.run("topic create replayed --partitions 1 --retention unlimited\ncapture replay replayed --from data/capture/shop/lines")
	require.Len(s.t, s.ask(s.t, "consume replayed --from-beginning --exit-at-end"), 3)
	require.Len(s.t, s.ask(s.t, "consume orders --group billing --exit-at-end"), 1)
}
