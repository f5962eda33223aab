package stored

import (
	"archive/zip"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"caudal/test/harness"
)

// The first release's folder has a committed, an aborted and an open transaction.
func TestInspectPrintsOnlyCommittedEvents(t *testing.T) {
	binary, err := harness.Build(t.TempDir())
	require.NoError(t, err)
	archive, err := zip.OpenReader("../tenancy/testdata/b41daad.zip")
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.CopyFS("data", archive), archive.Close()))
	s := site{t: t, binary: binary}
	require.Greater(t, len(s.ask(t, "inspect --namespace-name default --topic payments --batches")), 3)
	events := s.ask(t, "inspect --namespace-name default --topic payments --records")
	require.Len(t, events, 1)
	require.Subset(t, events[0], map[string]any{"value": "committed"})
}
