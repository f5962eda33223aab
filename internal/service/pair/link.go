package pair

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/service/reach"
	"caudal/internal/service/schema"
)

// Path is where a side posts its Request, on the other's HTTP port.
const Path = "/$pair/v1"

const (
	connectPatience = 2 * time.Second
	// askPatience is for a call whose answer is welcome and not needed.
	askPatience    = 3 * time.Second
	copyPatience   = time.Minute
	changePatience = 10 * time.Second
	maxReply       = 4 * schema.MaxBytes
)

// The calls. Each of them also exchanges the sides' standings.
const (
	callGreet    = "greet"
	callCopy     = "copy"      // gives the metadata and the schemas
	callStop     = "stop"      // stops the writes, and gives a ticket
	callResume   = "resume"    // takes them up again, for that ticket
	callHandOver = "hand-over" // gives them up for good, for that ticket
	callCut      = "cut"       // gives the metadata, and what the side had when it was forced
	callBreak    = "break"
)

// Request is what one side asks of the other.
type Request struct {
	Call string   `json:"call"`
	From standing `json:"from"`
	// Known is what the caller has of callCopy's answer.
	Known   versions `json:"known,omitzero"`
	PauseMs int64    `json:"pause_ms,omitempty"`
	Ticket  uint64   `json:"ticket,omitempty"`
}

type versions struct {
	Metadata uint64 `json:"metadata"`
	Schemas  uint64 `json:"schemas"`
}

// Reply answers a Request.
type Reply struct {
	From   standing `json:"from"`
	Ticket uint64   `json:"ticket,omitempty"`
	// Contents and Schemas are left out if the caller has them.
	Version  uint64            `json:"version,omitempty"`
	Contents *cluster.Contents `json:"contents,omitempty"`
	Schemas  *schema.Copy      `json:"schemas,omitempty"`
	Cut      ends              `json:"cut,omitempty"`
}

var (
	errUnreachable = errors.New("the other side does not answer")
	errDisowned    = errors.New("the other side does not know the pair's credential, so it has broken the pair or renewed it alone")
)

// link reaches the nodes of the other side.
type link struct {
	partner   cluster.Contact
	secret    string
	transport *http.Transport
	// turn picks the address, and moves on at each failure.
	turn atomic.Uint32
}

func newLink(allowed reach.Scope, p *cluster.Pair) *link {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.Partner.CA != "" {
		secure.RootCAs = x509.NewCertPool()
		secure.RootCAs.AppendCertsFromPEM([]byte(p.Partner.CA)) // One without a certificate fails the first call.
	}
	return &link{partner: p.Partner, secret: p.Secret, transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectPatience)
			defer cancel()
			return allowed.DialContext(ctx, network, address)
		},
		TLSClientConfig: secure, TLSHandshakeTimeout: changePatience, IdleConnTimeout: copyPatience,
	}}
}

// link is made anew when the pair is renewed, which always changes its secret.
func (s side) link() *link {
	if known, ok := s.links.Load(s.ID); ok && known.(*link).secret == s.Pair.Secret {
		return known.(*link)
	}
	l := newLink(s.Reach.For(s.Name), s.Pair)
	s.links.Store(s.ID, l)
	return l
}

// call returns the side as the answer leaves it.
func (s side) call(ctx context.Context, patience time.Duration, q Request) (side, Reply, error) {
	q.From = s.standing()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var reply Reply
	if err := s.link().send(limited, http.MethodPost, Path, q, &reply); err != nil {
		return s, reply, err
	}
	s, err := s.hear(ctx, reply.From)
	return s, reply, err
}

// send tries one node after another. Every call may be repeated.
func (l *link) send(ctx context.Context, method, path string, body, into any) (err error) {
	for range l.partner.HTTP {
		turn := l.turn.Load()
		if err = l.sendTo(ctx, l.partner.HTTP[int(turn)%len(l.partner.HTTP)], method, path, body, into); !errors.Is(err, errUnreachable) {
			break
		}
		if l.turn.CompareAndSwap(turn, turn+1); ctx.Err() != nil {
			break
		}
	}
	return err
}

func (l *link) sendTo(ctx context.Context, address, method, path string, body, into any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	scheme := "http://"
	if l.partner.TLS {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+address+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	if l.secret != "" {
		request.SetBasicAuth(access.PartnerUser+l.partner.Namespace, l.secret)
	}
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%w: %s: %s", errUnreachable, address, err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	var failure struct{ Error struct{ Message string } }
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		if err := answer.Decode(into); err != nil {
			return fmt.Errorf("%w: %s: %s", errUnreachable, address, err.Error())
		}
		return nil
	case status == http.StatusUnauthorized:
		return errDisowned
	case answer.Decode(&failure) != nil || status >= http.StatusInternalServerError:
		return fmt.Errorf("%w: %s: %s %.500s", errUnreachable, address, response.Status, failure.Error.Message)
	}
	return fmt.Errorf("the other side says: %.500s", failure.Error.Message)
}
