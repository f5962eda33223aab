// Package database connects to PostgreSQL for a connector, and reads its catalog.
//
// A connection is made of the connector's settings alone, through the reach policy's dialer. The node's
// PG* variables and its password, service and certificate files have no effect. An error that may pass
// is marked with plugin.Retry.
package database

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"caudal/internal/service/reach"
)

const (
	connectTimeout = 20 * time.Second
	closeTimeout   = time.Second
	// maxMessage bounds a row as the database sends it.
	maxMessage = 128 << 20
)

// Server is a database and the way to it.
type Server struct {
	Host                     string
	Port                     uint16
	Database, User, Password string
	TLS                      TLS
	// Application names the sessions in pg_stat_activity.
	Application string
	Reach       reach.Scope
}

// Address is HOST:PORT.
func (s Server) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))) }

// Connect opens a session, with further settings for it.
func (s Server) Connect(ctx context.Context, session map[string]string) (*Conn, error) {
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	maps.Copy(config.RuntimeParams, session)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, Classify(err)
	}
	return &Conn{PgConn: conn, types: map[uint32]typeRow{}}, nil
}

func (s Server) config() (*pgconn.Config, error) {
	config, err := blankConfig()
	if err != nil {
		return nil, fmt.Errorf("prepare a connection: %w", err)
	}
	if config.TLSConfig, err = s.TLS.config(s.Host); err != nil {
		return nil, err
	}
	if s.TLS.Mode == "prefer" {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: s.Host, Port: s.Port}}
	}
	config.Host, config.Port, config.Database, config.User, config.Password = s.Host, s.Port, s.Database, s.User, s.Password
	config.ConnectTimeout, config.MaxProtocolMessageBodyLen = connectTimeout, maxMessage
	// The policy resolves the name itself, also for the connection that cancels a query.
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return s.Reach.DialContext(ctx, "tcp", s.Address())
	}
	// These are among the few that PgBouncer lets through.
	config.RuntimeParams = map[string]string{
		"application_name": s.Application, "client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC",
	}
	return config, nil
}

// blankSettings overrides each variable that pgconn reads, since it takes no Config that it has not parsed.
const blankSettings = `host=unset port=5432 dbname=unset user=unset password=unset passfile='' connect_timeout=0
	sslmode=disable sslkey='' sslcert='' sslrootcert='' sslpassword='' sslcertmode=allow sslsni=1 sslnegotiation=postgres
	target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''`

func blankConfig() (_ *pgconn.Config, err error) {
	if os.Getenv("PGSERVICE") == "" {
		return pgconn.ParseConfig(blankSettings)
	}
	// Only another service overrides that one.
	file, err := os.CreateTemp("", "caudal-service")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	_, err = file.WriteString("[blank]\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return pgconn.ParseConfig(blankSettings + " service=blank servicefile='" + valueEscaper.Replace(file.Name()) + "'")
}
