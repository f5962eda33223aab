package socket

import (
	"log/slog"
	"net"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// clientDescriptors leaves an eighth of the process's descriptors to files and other nodes.
func clientDescriptors() int {
	limit := descriptorLimit()
	return limit - limit/8
}

type sparing struct {
	net.Listener
	below   uintptr
	logger  *slog.Logger
	warning rate.Sometimes
}

// SparingDescriptors returns a listener that closes a new connection at once while descriptors are
// scarce. Otherwise a crowd of idle clients would keep the node from opening its files.
func SparingDescriptors(l net.Listener, logger *slog.Logger) net.Listener {
	return &sparing{Listener: l, below: uintptr(clientDescriptors()), logger: logger, warning: rate.Sometimes{Interval: 10 * time.Second}}
}

func (s *sparing) Accept() (net.Conn, error) {
	for {
		conn, err := s.Listener.Accept()
		// The system hands out the lowest free number, so a high one means that all below it are taken.
		if err != nil || descriptorOf(conn) < s.below {
			return conn, err
		}
		_ = conn.Close()
		s.warning.Do(func() {
			s.logger.Warn("refusing connections, since few file descriptors are left; raise the limit (ulimit -n)", "limit", descriptorLimit())
		})
	}
}

func descriptorOf(conn net.Conn) (descriptor uintptr) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { descriptor = fd }) // A closed one fails at its first read.
		}
	}
	return descriptor
}
