//go:build !linux

package kafka

import "net"

func stopPacing(net.Conn) {}
