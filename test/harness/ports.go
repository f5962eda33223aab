package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// The kernel hands out no port in this range by itself, so that none is taken while its server restarts.
const firstPort, portCount = 10000, 19000

var (
	portOffset = rand.Uint32N(portCount)
	portsTried atomic.Uint32
)

// FreePorts returns loopback ports that nothing listens on now, and that no earlier call has returned.
func FreePorts(count int) (ports []string, err error) {
	for len(ports) < count {
		tried := portsTried.Add(1)
		if tried > portCount {
			return nil, errors.Join(errors.New("no port is left"), err)
		}
		port := strconv.Itoa(int(firstPort + (portOffset+tried)%portCount))
		var listener net.Listener
		if listener, err = net.Listen("tcp", Loopback(port)); err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// Loopback is the address of a port on this machine.
func Loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
