package harness

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// FreePorts returns different loopback ports that nothing listens on now.
func FreePorts(count int) (ports []string, err error) {
	for range count {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// StartCluster founds a cluster in the folders 0, 1 and so on of dir. args
// returns further arguments for a node. After an error, no node runs.
func StartCluster(binary, dir string, count int, args func(node int) []string) ([]*Process, error) {
	ports, err := FreePorts(count)
	if err != nil {
		return nil, err
	}
	secret := filepath.Join(dir, "secret")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600)); err != nil {
		return nil, err
	}
	common := []string{"--cluster-secret-file=" + secret, "--peers=127.0.0.1:" + strings.Join(ports, ",127.0.0.1:")}
	// A founder serves only once the others have answered.
	nodes, errs := make([]*Process, count), make([]error, count)
	var starting sync.WaitGroup
	for i, port := range ports {
		own := slices.Concat(common, []string{"--cluster-port=" + port}, args(i))
		starting.Go(func() { nodes[i], errs[i] = Start(binary, filepath.Join(dir, strconv.Itoa(i)), own...) })
	}
	starting.Wait()
	if err = errors.Join(errs...); err == nil {
		return nodes, nil
	}
	for _, node := range nodes {
		if node != nil {
			err = errors.Join(err, node.Kill())
		}
	}
	return nil, err
}
