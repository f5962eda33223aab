package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"caudal/test/harness"
)

const (
	patience    = 30 * time.Second
	longestStay = 12 * time.Second
)

// A visitor is a kind of client. It makes one visit after another.
type visitor struct {
	name string
	// work goes on until the visit's context ends.
	work func(*visit) error
}

// A visit is the life of one client, from its first connection to its last.
type visit struct {
	context.Context
	leave context.CancelFunc
	*site
	node *harness.Process
	// secure clients use TLS, and rude ones vanish without a goodbye.
	secure, rude bool
	// The connections last as long as line does.
	line     context.Context
	hangUp   context.CancelFunc
	goodbyes []func()
	// done counts events, or else requests.
	done int
}

func (s *site) newVisit(ctx context.Context, stay time.Duration) *visit {
	v := &visit{site: s, node: s.nodes[rand.IntN(len(s.nodes))], secure: rand.IntN(2) == 0, rude: rand.IntN(4) == 0}
	v.Context, v.leave = context.WithTimeout(ctx, stay)
	v.line, v.hangUp = context.WithTimeout(context.Background(), stay+patience)
	return v
}

func (v *visit) end() {
	if v.leave(); v.rude {
		v.hangUp()
	}
	for _, goodbye := range v.goodbyes {
		goodbye()
	}
	v.hangUp()
}

func (v *visit) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(v.line, network, address)
	if err != nil {
		return nil, err
	}
	if context.AfterFunc(v.line, func() { _ = conn.Close() }); v.secure {
		return tls.Client(conn, v.trust), nil
	}
	return conn, nil
}

func (v *visit) listener(plain, secure string) string {
	if v.secure {
		return v.node.Listeners[secure]
	}
	return v.node.Listeners[plain]
}

func (v *visit) kafka(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(v.listener("kafka", "kafka_tls")), kgo.Dialer(v.dial), kgo.RetryTimeout(2*time.Second),
		kgo.SASL(plain.Auth{User: "$ConnectionString", Pass: v.node.ConnectionString}.AsMechanism()),
	)...)
	if err == nil {
		v.goodbyes = append(v.goodbyes, client.Close)
	}
	return client, err
}

// web leaves TLS to dial.
func (v *visit) web() (client *http.Client, base string) {
	transport := &http.Transport{DialContext: v.dial}
	v.goodbyes = append(v.goodbyes, transport.CloseIdleConnections)
	return &http.Client{Transport: transport}, "http://" + v.listener("http", "https")
}

// amqp goes over WebSockets a third of the time.
func (v *visit) amqp() (*amqp.Session, error) {
	var socket net.Conn
	if rand.IntN(3) > 0 {
		var err error
		if socket, err = v.dial(v, "tcp", v.listener("amqp", "amqp_tls")); err != nil {
			return nil, err
		}
	} else {
		client, base := v.web()
		ws, _, err := websocket.Dial(v, base+"/$servicebus/websocket", &websocket.DialOptions{HTTPClient: client, Subprotocols: []string{"amqp"}}) //nolint:bodyclose // the library closes it
		if err != nil {
			return nil, err
		}
		socket = websocket.NetConn(v.line, ws, websocket.MessageBinary)
	}
	conn, err := amqp.NewConn(v, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("$ConnectionString", v.node.ConnectionString)})
	if err != nil {
		return nil, err
	}
	v.goodbyes = append(v.goodbyes, func() { _ = conn.Close() })
	return conn.NewSession(v, nil)
}

// every repeats a step, which returns how much it has done.
func (v *visit) every(pause time.Duration, step func() (int, error)) error {
	for rest(v, pause) {
		done, err := step()
		if err != nil {
			return err
		}
		v.done += done
	}
	return nil
}

type tally struct {
	name                 string
	visits, done, failed int
	lastFailure          error
	// idle counts the visits since the last that did anything. A request that hangs fails none.
	idle int
}

func (kind visitor) comeAndGo(ctx context.Context, s *site) tally {
	t := tally{name: kind.name}
	for ; rest(ctx, rand.N(time.Second)); t.visits++ {
		v := s.newVisit(ctx, time.Second+rand.N(longestStay))
		// Leaving in the middle of a request is part of the load.
		if err := kind.work(v); err != nil && v.Err() == nil {
			t.failed, t.lastFailure = t.failed+1, err
		}
		v.end()
		if t.done, t.idle = t.done+v.done, t.idle+1; v.done > 0 {
			t.idle = 0
		}
	}
	return t
}

// judgeVisitors keeps a load that has stopped from passing for a flat one.
func judgeVisitors(out io.Writer, tallies []tally) (err error) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nCLIENT\tVISITS\tEVENTS OR REQUESTS\tFAILED VISITS\tLAST FAILURE")
	for _, t := range tallies {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t", t.name, t.visits, t.done, t.failed)
		if t.failed > 0 {
			fmt.Fprint(w, t.lastFailure)
		}
		if fmt.Fprintln(w); t.done == 0 || t.idle > 3+t.visits/20 || t.failed > 1+t.visits/50 {
			err = errors.Join(err, fmt.Errorf("the %s did no work, stopped working, or failed too often", t.name))
		}
	}
	return errors.Join(err, w.Flush())
}
