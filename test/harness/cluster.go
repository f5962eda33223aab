package harness

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// StartCluster founds a cluster in the folders 0, 1 and so on of dir. args
// returns further arguments for a node. After an error, no node runs.
func StartCluster(binary, dir string, count int, args func(node int) []string) ([]*Process, error) {
	ports, err := FreePorts(count)
	if err != nil {
		return nil, err
	}
	nodes, err := founders(binary, dir, ports, ports, args)
	if err != nil {
		return nil, err
	}
	return nodes, RestartAll(nodes...)
}

const secretFile = "secret"

func secretFlag(dir string) string { return "--cluster-secret-file=" + filepath.Join(dir, secretFile) }

// founders have not started yet. They listen for one another on ports, and are called at advertised.
func founders(binary, dir string, ports, advertised []string, args func(node int) []string) (nodes []*Process, err error) {
	var peers []string
	for _, port := range advertised {
		peers = append(peers, Loopback(port))
	}
	for i, port := range ports {
		nodes = append(nodes, newProcess(binary, filepath.Join(dir, strconv.Itoa(i)), slices.Concat([]string{
			secretFlag(dir), "--peers=" + strings.Join(peers, ","), "--cluster-port=" + port, "--advertise=cluster=" + peers[i],
		}, args(i))))
	}
	return nodes, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, secretFile), []byte(rand.Text()+rand.Text()), 0o600))
}

// RestartAll restarts nodes side by side, since one may serve only once the
// others have answered. After an error, none of them runs.
func RestartAll(nodes ...*Process) error {
	errs := make([]error, len(nodes))
	var starting sync.WaitGroup
	for i, node := range nodes {
		starting.Go(func() { errs[i] = node.Restart() })
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		return errors.Join(err, KillAll(nodes...))
	}
	return nil
}

// KillAll kills nodes at the same moment, and waits.
func KillAll(nodes ...*Process) (err error) {
	for _, node := range nodes {
		err = errors.Join(err, node.Signal(os.Kill))
	}
	for _, node := range nodes {
		err = errors.Join(err, node.Kill())
	}
	return err
}
