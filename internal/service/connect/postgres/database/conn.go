package database

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"caudal/internal/service/connect/plugin"
	"caudal/internal/service/reach"
)

// Conn is one session. It is not for concurrent use.
type Conn struct {
	*pgconn.PgConn
	types map[uint32]typeRow
}

// End closes the session, which rolls back its transaction.
func (c *Conn) End() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.Close(ctx) // The socket is closed either way.
}

// Run executes statements that have no parameters.
func (c *Conn) Run(ctx context.Context, sql string) error { return Classify(c.Exec(ctx, sql).Close()) }

// Select reads a query's rows into structs, whose fields are named as its columns are.
func Select[Row any](ctx context.Context, c *Conn, query string, arguments ...any) (rows []Row, err error) {
	parameters := make([][]byte, len(arguments))
	for i, argument := range arguments {
		parameters[i] = fmt.Append([]byte{}, argument)
	}
	result := c.ExecParams(ctx, "SELECT pg_catalog.row_to_json(found) FROM ("+query+") found", parameters, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, Classify(result.Err)
	}
	rows = make([]Row, len(result.Rows))
	for i, row := range result.Rows {
		if err := json.Unmarshal(row[0], &rows[i]); err != nil {
			return nil, fmt.Errorf("read the catalog: %w", err)
		}
	}
	return rows, nil
}

// Code returns an error's SQLSTATE, which is empty unless the database has sent it.
func Code(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Classify marks an error of pgconn's with plugin.Retry, unless trying again cannot help.
func Classify(err error) error {
	if _, tooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLarge {
		return fmt.Errorf("a row is larger than %d MiB, or this is not PostgreSQL: %w", maxMessage>>20, err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, reach.ErrRefused) {
		return err
	}
	code := Code(err)
	// Connections, deadlocks, resources, shutdowns, the server's disk; locks, a slot in use, a standby.
	for _, passing := range []string{"08", "40", "53", "57", "58", "55P03", "55006", "25006"} {
		if code == "" || strings.HasPrefix(code, passing) {
			return plugin.Retry(err)
		}
	}
	return err
}

// maxName is the length in bytes at which PostgreSQL cuts a name.
const maxName = 63

// CheckName refuses what would not name a table or a column exactly.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsRune(name, 0) || strings.ToValidUTF8(name, "") != name {
		return fmt.Errorf("%.80q cannot be a name in PostgreSQL, which takes 1 to %d bytes of text without NUL", name, maxName)
	}
	return nil
}

// Quote writes a name, or the parts of a qualified one, for a query. Empty parts are left out.
func Quote(parts ...string) string {
	var quoted []string
	for _, part := range parts {
		if part != "" {
			quoted = append(quoted, `"`+strings.ReplaceAll(part, `"`, `""`)+`"`)
		}
	}
	return strings.Join(quoted, ".")
}

// QuoteAll writes a list of names for a query.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}

var valueEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
