package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// stopPacing gives a client on this machine Reno, which every kernel has and
// allows. A default of BBR would send large replies from timers, at twice the
// CPU, to spare a network that is not there. A failure costs only that speed.
func stopPacing(socket net.Conn) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return
	}
	if peer, ok := tcp.RemoteAddr().(*net.TCPAddr); !ok || !peer.IP.IsLoopback() {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
		})
	}
}
