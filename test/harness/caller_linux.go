package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// whoCalls finds the node at the other end of a connection. Only the kernel can
// tell, since all nodes call from one address and what they say is encrypted.
// It misses a caller that has hung up already.
func whoCalls(conn net.Conn, nodes []*Process) (node int, found bool) {
	socket := remoteSocket(conn)
	for i, p := range nodes {
		process := p.latest.Load()
		if process == nil || socket == "" {
			continue
		}
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Pid)) // The pattern is well formed.
		for _, descriptor := range descriptors {
			if target, err := os.Readlink(descriptor); err == nil && target == socket {
				return i, true
			}
		}
	}
	return 0, false
}

// remoteSocket is what a descriptor of the other end links to. The table's columns are in proc_net(5).
func remoteSocket(conn net.Conn) string {
	const local, remote, inode = 1, 2, 9
	isPortOf := func(column string, address net.Addr) bool {
		return strings.HasSuffix(column, fmt.Sprintf(":%04X", address.(*net.TCPAddr).Port))
	}
	table, _ := os.ReadFile("/proc/net/tcp") // Without it, nobody is found.
	for row := range strings.Lines(string(table)) {
		columns := strings.Fields(row)
		if len(columns) > inode && isPortOf(columns[local], conn.RemoteAddr()) && isPortOf(columns[remote], conn.LocalAddr()) {
			return "socket:[" + columns[inode] + "]"
		}
	}
	return ""
}
