package harness

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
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

// socketID is inet_diag_sockid of sock_diag(7). Ports and addresses are big-endian.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                uint64
}

// remoteSocket is what a descriptor of the other end links to. It asks the kernel for that one socket: a listing of
// all takes so long on a busy machine that the caller gives up and calls again, which makes the listing longer.
func remoteSocket(conn net.Conn) string {
	id := socketID{Cookie: math.MaxUint64}
	theirs, ours := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	binary.BigEndian.PutUint16(id.LocalPort[:], uint16(theirs.Port))
	binary.BigEndian.PutUint16(id.RemotePort[:], uint16(ours.Port))
	copy(id.Local[:], theirs.IP.To4())
	copy(id.Remote[:], ours.IP.To4())
	request := struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: math.MaxUint32, ID: id}
	request.Len, request.Type, request.Flags = uint32(binary.Size(request)), unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_REQUEST
	var reply struct {
		unix.NlMsghdr
		_     [4]uint8
		_     socketID
		_     [4]uint32
		Inode uint32
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return ""
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer func() { _ = kernel.Close() }()
	if binary.Write(kernel, binary.NativeEndian, request) != nil ||
		binary.Read(bufio.NewReader(kernel), binary.NativeEndian, &reply) != nil || reply.Type != unix.SOCK_DIAG_BY_FAMILY {
		return ""
	}
	return fmt.Sprintf("socket:[%d]", reply.Inode)
}
