package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The kernel hands out no port in this range by itself, so that none is taken while its server restarts.
const firstPort, blockSize, blocks = 10000, 50, 380

// A process takes its ports from blocks of its own. It listens on a block's first port for as
// long as it lives, which keeps the tests of other packages out of the block.
var owned struct {
	sync.Mutex
	claims    []net.Listener
	next, end int
}

// FreePorts returns loopback ports that nothing listens on now, and that no other call has returned.
func FreePorts(count int) (ports []string, err error) {
	owned.Lock()
	defer owned.Unlock()
	// A child that was forked during a trial would keep the port until it runs its program.
	defer holdForks()()
	for len(ports) < count {
		if owned.next == owned.end {
			if err := claimBlock(); err != nil {
				return nil, err
			}
		}
		port := strconv.Itoa(owned.next)
		owned.next++
		if trial, err := net.Listen("tcp", Loopback(port)); err == nil && trial.Close() == nil {
			ports = append(ports, port)
		}
	}
	return ports, nil
}

func claimBlock() (err error) {
	for _, block := range rand.Perm(blocks) {
		first := firstPort + block*blockSize
		var claim net.Listener
		if claim, err = net.Listen("tcp", Loopback(strconv.Itoa(first))); err == nil {
			owned.claims, owned.next, owned.end = append(owned.claims, claim), first+1, first+blockSize
			return nil
		}
	}
	return errors.Join(errors.New("no port is left"), err)
}

// Loopback is the address of a port on this machine.
func Loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
