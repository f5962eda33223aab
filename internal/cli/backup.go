package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"caudal/internal/endpoint/admin"
	"caudal/internal/service/backup"
	"caudal/internal/storage/vfs"
)

// standardStream stands for standard input or output in place of a file.
const standardStream = "-"

// archived describes an archive that has been read to its end.
type archived struct {
	File string `json:"file"`
	backup.Manifest
	Bytes int64 `json:"bytes"`
}

func (a archived) String() string {
	return fmt.Sprintf("%s, %s and %s as of %s (%s)", count(a.Namespaces, "namespace"), count(a.Topics, "topic"),
		count(a.Partitions, "partition"), a.Time.Format(time.RFC3339), humanize.IBytes(uint64(a.Bytes)))
}

func newBackupCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running node or cluster to a file",
		Long: `Copy a running node or cluster, as it is at one instant, to a new FILE, or with - to
standard output. 'caudal restore' reads it back.

The file holds every event and every key, unencrypted. The command needs the operator's
key. --data-dir supplies it; from another machine, give operator_connection_string from a
node.json as --connection-string.`,
		Example: "  caudal backup monday.caudal\n  caudal backup - | zstd > monday.caudal.zst",
		Args:    takes("FILE"),
		RunE: r.operate(func(o operator, args []string) (err error) {
			result, report := archived{File: args[0]}, o.cmd.OutOrStdout()
			switch {
			case result.File != standardStream:
				err = createWhole(result.File, func(out io.Writer) error { return o.backUp(out, &result) })
			case isTerminal(report):
				err = errors.New("a backup is not for a terminal; name a file, or redirect the output")
			default:
				err, report = o.backUp(report, &result), o.cmd.ErrOrStderr()
			}
			if err != nil {
				return fmt.Errorf("back up to %s: %w", result.File, err)
			}
			return r.show(report, result, fmt.Sprintf("Backed up %s.\n", result))
		}),
	}
}

// backUp verifies what it copies. --timeout bounds each wait for the server.
func (o operator) backUp(out io.Writer, result *archived) error {
	ctx, cancel := context.WithCancelCause(o.cmd.Context())
	defer cancel(nil)
	silence := time.AfterFunc(o.timeout, func() { cancel(fmt.Errorf("the server has sent nothing for %s", o.timeout)) })
	defer silence.Stop()
	resp, err := o.send(ctx, http.MethodPost, admin.Prefix+admin.BackupPath, nil)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	in := readerFunc(func(p []byte) (int, error) {
		silence.Reset(o.timeout)
		defer silence.Stop()
		return resp.Body.Read(p)
	})
	return o.readArchive(o.cmd, "Backing up", io.TeeReader(in, out), result, (*backup.Archive).Verify)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// readArchive shows on a terminal how far use has come.
func (g *globals) readArchive(cmd *cobra.Command, doing string, in io.Reader, result *archived, use func(*backup.Archive) error) error {
	var bar *progressbar.ProgressBar
	archive, err := backup.Open(readerFunc(func(p []byte) (int, error) {
		if cmd.Context().Err() != nil {
			return 0, errors.New("interrupted")
		}
		n, err := in.Read(p)
		if bar != nil {
			_ = bar.Add(n) // It objects to more than the estimate.
		}
		return n, err
	}))
	if err != nil {
		return err
	}
	if !g.json && isTerminal(cmd.ErrOrStderr()) {
		bar = progressbar.NewOptions64(max(archive.Manifest.EstimatedBytes, 1), progressbar.OptionSetWriter(cmd.ErrOrStderr()),
			progressbar.OptionSetDescription(doing), progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		defer func() { _ = bar.Finish() }() // It is only a remark.
	}
	err = use(archive)
	result.Manifest, result.Bytes = archive.Manifest, archive.Bytes()
	return err
}

// createWhole gives a new private file its name only once it is complete and durable.
func createWhole(name string, write func(io.Writer) error) error {
	checkFree := func() error {
		_, err := os.Lstat(name)
		if err == nil {
			return errors.New("it exists, and a backup overwrites nothing")
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if err := checkFree(); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*.partial")
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close(), checkFree()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return vfs.OS.SyncDir(filepath.Dir(name))
}
