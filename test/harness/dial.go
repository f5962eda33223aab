package harness

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
)

// DialAsIfSilent reports a closed port as a time-out. franz-go retries those, but gives a request up when its random choice
// of a broker falls on the same closed port twice running. A test that no request fails would then fail now and then.
func DialAsIfSilent(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		err = &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
	}
	return conn, err
}
