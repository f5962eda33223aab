// Package admin serves a node's HTTP ports: the probes, which answer anyone,
// and the admin API, which carries what Kafka's protocol cannot.
//
// The routes describe themselves, and /api/v1/openapi.json is made of that. Every
// answer but a backup is JSON, errors included. A request logs in through web.Gate;
// only a development node admits one without a credential.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
	"caudal/internal/service/capture"
	"caudal/internal/service/mirror"
	"caudal/internal/service/monitor"
	"caudal/internal/service/pair"
	"caudal/internal/service/schema"
)

// Limits on clients.
const (
	maxBody      = 64 << 10
	maxHeader    = 32 << 10
	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second
	idleTimeout  = time.Minute
)

// Options are what NewServer needs.
type Options struct {
	Broker *broker.Broker
	Node   Node
	Gate   *web.Gate
	Budget *memory.Budget // for requests in flight
	// Endpoint is the node's connection string without a credential.
	Endpoint access.ConnectionString
	// Health and Ready say why the node is not, or return nil.
	Health, Ready func() error
	// Routes and Services are the other endpoints that share the HTTP ports. Routes come
	// first, so that a hub may have the name of a service.
	Routes, Services web.Routes
	Schemas          *schema.Service
	Capture          *capture.Service
	Mirrors          *mirror.Service
	Pairs            *pair.Service
	Monitor          *monitor.Service
	// KeyRenewed is called after any rule's key was replaced.
	KeyRenewed func()
	Logger     *slog.Logger
}

// Server answers HTTP on any number of listeners.
type Server struct {
	options Options
	http    *http.Server
}

// NewServer returns a server that has no listener yet.
func NewServer(options Options) *Server {
	s := NewProbeServer(options)
	s.http.Handler = s.newMux()
	return s
}

// NewProbeServer returns a server of the probes alone. It needs only Health, Ready and Logger.
func NewProbeServer(options Options) *Server {
	s, conns := &Server{options: options}, newConnections(options.Logger)
	s.http = &http.Server{
		Handler:        s.newProbeMux(),
		MaxHeaderBytes: maxHeader,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      conns.follow,
		ConnContext:    conns.awaitLogin,
		// Mostly failed handshakes, with which anyone could flood the log.
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	return s
}

// Serve answers on l, over TLS unless secure is nil. It returns nil after Shutdown.
func (s *Server) Serve(l net.Listener, secure *tls.Config) error {
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown waits for the requests in flight until ctx ends, and closes every connection.
func (s *Server) Shutdown(ctx context.Context) error {
	if err := s.http.Shutdown(ctx); err != nil {
		return errors.Join(err, s.http.Close())
	}
	return nil
}
