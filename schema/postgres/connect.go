// Package postgres holds what PostgreSQL's capture and apply share:
// connections, types, quoting and the COPY text format.
package postgres

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"sqlflow/schema"
)

// Engine is the engine's name in configurations and table definitions.
const Engine = "postgres"

const (
	connectTimeout = 10 * time.Second
	closeTimeout   = time.Second
)

// pinned makes values read and print the same whatever the server, the
// database or the role has set, and lifts limits that would cut a load short.
var pinned = map[string]string{
	"client_encoding":                     "UTF8",
	"DateStyle":                           "ISO, MDY",
	"IntervalStyle":                       "postgres",
	"TimeZone":                            "UTC",
	"extra_float_digits":                  "3",
	"bytea_output":                        "hex",
	"lc_monetary":                         "C",
	"array_nulls":                         "on",
	"xmloption":                           "content",
	"standard_conforming_strings":         "on",
	"quote_all_identifiers":               "off",
	"default_transaction_isolation":       "read committed",
	"default_transaction_read_only":       "off",
	"statement_timeout":                   "0",
	"lock_timeout":                        "0",
	"transaction_timeout":                 "0",
	"idle_session_timeout":                "0",
	"idle_in_transaction_session_timeout": "0",
	"client_min_messages":                 "warning",
	"jit":                                 "off",
}

// Dialer opens connections to one database.
type Dialer struct {
	Locate schema.Locator
	// Application names the session in pg_stat_activity.
	Application string
	// Settings are set beside the pinned ones, where the server knows them.
	Settings map[string]string
	// Bulk has ordinary connections read in gulps, where the driver takes 8 KiB at a time.
	Bulk bool
}

// Connect opens an ordinary connection.
func (d Dialer) Connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := d.config()
	if err != nil {
		return nil, err
	}
	if d.Bulk {
		config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
			return pgproto3.NewFrontend(bufio.NewReaderSize(r, gulpBytes), w)
		}
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, connectError(err)
}

// ConnectReplication opens a connection for logical replication.
func (d Dialer) ConnectReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := d.config()
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"], config.DialFunc = "database", dialNear(config.DialFunc)
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	return conn, connectError(err)
}

func (d Dialer) config() (*pgx.ConnConfig, error) {
	endpoint, err := d.Locate()
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(endpoint.URL)
	if err != nil {
		// The parser's error quotes the URL, which may be a secret.
		return nil, schema.Failing("the URL cannot be used: write it as postgres://user@host:5432/database, and check its options and the files that they name")
	}
	if endpoint.Password != "" {
		config.Password = endpoint.Password
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// Of several hosts only the primary will do, as a source or as a target.
	elsewhere := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, elsewhere) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	config.RuntimeParams["application_name"] = d.Application
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, d.settingsSQL()).Close()
	}
	return config, nil
}

func (d Dialer) settingsSQL() string {
	settings := maps.Clone(pinned)
	maps.Copy(settings, d.Settings)
	rows := make([]string, 0, len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		rows = append(rows, "("+Literal(name)+", "+Literal(settings[name])+")")
	}
	return "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES " + strings.Join(rows, ", ") +
		") s(name, value) WHERE pg_catalog.current_setting(name, true) IS NOT NULL"
}

func connectError(err error) error {
	if err == nil {
		return nil
	}
	// Each address and TLS fallback adds a line, usually the same one.
	lines := strings.Split(err.Error(), "\n")
	brief := lines[0]
	if len(lines) > 1 {
		brief += " " + strings.TrimSpace(lines[len(lines)-1])
	}
	err = briefError{error: err, text: brief}
	switch Code(err) {
	case "28000", "28P01":
		return schema.Failing("%w; check the user, the password and pg_hba.conf", err)
	case "3D000":
		return schema.Failing("%w; create the database or correct the URL", err)
	}
	return Classify(err)
}

type briefError struct {
	error
	text string
}

func (e briefError) Error() string { return e.text }
func (e briefError) Unwrap() error { return e.error }

// Close ends a connection without waiting on a dead server.
func Close(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever the server says
}

// Version returns the server's major version.
func Version(conn *pgconn.PgConn) int {
	text := conn.ParameterStatus("server_version")
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	major, _ := strconv.Atoi(text[:digits])
	return major
}

// Instance identifies the running database. A copy of it is another instance.
func Instance(ctx context.Context, conn *pgx.Conn) (string, error) {
	var instance string
	err := conn.QueryRow(ctx, "SELECT pg_postmaster_start_time() || ' ' || current_database()").Scan(&instance)
	if err != nil {
		return "", fmt.Errorf("identify the database: %w", Classify(err))
	}
	return instance, nil
}

// Encryption says how the connection is protected, in the terms of sslmode.
func Encryption(conn *pgx.Conn) string {
	switch conn.PgConn().Conn().(type) {
	case *net.UnixConn:
		return "local"
	case *tls.Conn:
	default:
		return "none"
	}
	switch config := conn.Config().TLSConfig; {
	case config != nil && !config.InsecureSkipVerify:
		return "verify-full"
	case config != nil && config.VerifyPeerCertificate != nil:
		return "verify-ca"
	}
	return "require"
}
