//go:build !linux

package socket

import "net"

func stopPacing(net.Conn) {}
