package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"caudal/internal/load"
	"caudal/internal/node"
	"caudal/test/harness"
)

// measureScaling has three nodes with three copies take turns at bulk with one node.
func measureScaling(ctx context.Context, c *contest) ([]section, error) {
	const three, followers = "three nodes", 2
	result := section{Name: "scaling", Description: "bulk on three nodes with three copies, and on one; CPU is the sum over the nodes", Baseline: "one node"}
	if _, err := c.openSolo(ctx, three, 3, load.Bulk); err != nil {
		return nil, err
	}
	if _, err := c.openSolo(ctx, result.Baseline, 1, load.Bulk); err != nil {
		return nil, err
	}
	var tlsErr error
	err := c.takeTurns(ctx, result.Name, c.lanes, c.roundLimit(), func(l *lane, s sample) {
		result.add(bytesFigure, atLeast("1/4", 1.0/4), l.name, s.mbPerSecond())
		result.add(cpuPerGBFigure, nil, l.name, s.cpuPerGB())
		var forTLS float64
		if l.name == three {
			cost, err := costOfTLS(ctx, max(c.backlog()/5, 1<<20))
			forTLS, tlsErr = followers*cost, errors.Join(tlsErr, err)
			result.add("TLS to two followers, s/GB", nil, l.name, forTLS)
		}
		result.add("server CPU less that TLS, s/GB", atMost("3.5", 3.5), l.name, s.cpuPerGB()-forTLS)
	})
	return []section{result}, errors.Join(err, tlsErr)
}

// costOfTLS is the CPU, in s/GB at both ends together, that Go's TLS 1.3 adds to a loopback connection.
func costOfTLS(ctx context.Context, size int64) (float64, error) {
	identity, err := newIdentity()
	if err != nil {
		return 0, err
	}
	bare, bareErr := costOfCopy(ctx, size, nil)
	secure, err := costOfCopy(ctx, size, identity.config)
	return (secure - bare).Seconds() * 1e9 / float64(size), errors.Join(bareErr, err)
}

func costOfCopy(ctx context.Context, size int64, config *tls.Config) (time.Duration, error) {
	const piece = 256 << 10
	listener, err := net.Listen("tcp", harness.Loopback("0"))
	if err != nil {
		return 0, err
	}
	defer func() { _ = listener.Close() }()
	sender, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	receiver, err := listener.Accept()
	if err != nil {
		return 0, errors.Join(err, sender.Close())
	}
	if config != nil {
		sender, receiver = tls.Client(sender, config), tls.Server(receiver, config)
	}
	before, beforeErr := cpuTime(os.Getpid())
	var ends errgroup.Group
	ends.Go(func() (err error) {
		defer func() { _ = sender.Close() }()
		for left := size; left > 0 && err == nil; left -= piece {
			_, err = sender.Write(load.RandomBytes(int(min(left, piece))))
		}
		return err
	})
	ends.Go(func() (err error) {
		defer func() { _ = receiver.Close() }()
		// io.Discard would read in small pieces.
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{receiver}, make([]byte, piece))
		return err
	})
	copyErr := ends.Wait()
	after, err := cpuTime(os.Getpid())
	return after - before, errors.Join(beforeErr, copyErr, err)
}

// balancer hands each new connection to the next of the addresses, as a load balancer
// on another machine would, at no cost to this one.
func balancer(addresses []string) kgo.Opt {
	var turn atomic.Int64
	return kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addresses[int(turn.Add(1))%len(addresses)])
	})
}

// measureSingleEndpoint uses one cluster, on which a second listener shows clients the nodes.
func measureSingleEndpoint(ctx context.Context, c *contest) (sections []section, _ error) {
	const direct = "direct"
	// The balancer's address is only advertised, and never called.
	ports, err := harness.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s, err := c.solo(ctx, 3, "--single-endpoint="+harness.Loopback(ports[0]), "--kafka-listener="+direct+"=0")
	if err != nil {
		return nil, err
	}
	for _, w := range []load.Workload{load.Bulk, load.Each} {
		r := race{workload: w}
		result := section{Name: "single-endpoint-" + w.Name, Description: w.Name + " on three nodes, through one address and directly", Baseline: direct}
		for _, way := range []struct {
			name  string
			reach kgo.Opt
		}{{"one address", balancer(s.listeners(node.Kafka))}, {direct, kgo.SeedBrokers(s.listeners(direct)...)}} {
			if _, err := c.open(ctx, way.name, s, w, load.Target{Endpoint: append(s.endpoint(false), way.reach)}); err != nil {
				return nil, err
			}
		}
		err := c.takeTurns(ctx, result.Name, c.lanes, c.roundLimit(), func(l *lane, s sample) {
			result.add(r.headline(), atLeast("2/3", 2.0/3), l.name, r.rateOf(s))
			result.add(cpuFigure, nil, l.name, s.cpuPerEvent())
		})
		if err := errors.Join(err, c.closeLanes(ctx)); err != nil {
			return nil, err
		}
		sections = append(sections, result)
	}
	return sections, nil
}
