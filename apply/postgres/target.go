// Package postgres applies changes to a PostgreSQL database.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

type target struct {
	opts   apply.Options
	dialer postgres.Dialer
	// main carries the stream and the bookkeeping. Loads and early transactions take connections from the pool.
	main *session
	pool postgres.Pool
	// role is the session_replication_role of main, which decides what Inspect says of triggers and foreign keys.
	role atomic.Pointer[string]
	// generation is this writer's, from Claim. Whoever raises it fences this writer off.
	generation int64
	// seq is the unit that it last found or stored there. A restore can change that and cut no connection.
	seq uint64
}

// New makes a target.
func New(opts apply.Options) apply.Target {
	t := &target{opts: opts, dialer: postgres.Dialer{
		Locate:      opts.Locate,
		Application: "sqlflow target " + opts.ID,
		// The statements are written to have one good plan, whatever their parameters.
		Settings: map[string]string{"row_security": "off", "plan_cache_mode": "force_generic_plan"},
	}}
	t.pool.Dial = t.connectAlike
	return t
}

// privilegedSQL sets up a session, as far as its user may.
var privilegedSQL = []string{
	// As a replica, the session fires neither foreign keys nor ordinary triggers:
	// their effects arrive from the source. A user who may not be one gets them in order.
	"SET session_replication_role = replica",
	// Scattered changes log mostly page images, which cost less to compress than to write. A choice of the user's stands.
	"SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'wal_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)",
}

func (t *target) connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := t.dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// The spool forgets what a target has committed, so a commit must survive a crash.
	_, err = conn.Exec(ctx, "SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'")
	for i := 0; i < len(privilegedSQL) && err == nil; i++ {
		if _, err = conn.Exec(ctx, privilegedSQL[i]); postgres.Code(err) == codeNoPrivilege {
			err = nil
		}
	}
	if err != nil {
		postgres.Close(conn)
		return nil, fmt.Errorf("set up the session: %w", postgres.Classify(err))
	}
	return conn, nil
}

var errRoleChanged = errors.New("the user has gained or lost the right to SET session_replication_role")

// connectAlike opens a connection on which the same triggers fire as on main.
func (t *target) connectAlike(ctx context.Context) (*pgx.Conn, error) {
	conn, role, err := t.connectWithRole(ctx)
	if inspected := t.role.Load(); err == nil && inspected != nil && role != *inspected {
		postgres.Close(conn)
		return nil, errRoleChanged
	}
	return conn, err
}

func (t *target) connectWithRole(ctx context.Context) (conn *pgx.Conn, role string, err error) {
	if conn, err = t.connect(ctx); err != nil {
		return nil, "", err
	}
	if err = conn.QueryRow(ctx, "SHOW session_replication_role", pgx.QueryExecModeExec).Scan(&role); err != nil {
		postgres.Close(conn)
		return nil, "", fmt.Errorf("set up the session: %w", postgres.Classify(err))
	}
	return conn, role, nil
}

func (t *target) session(ctx context.Context) (*session, error) {
	if t.main == nil {
		conn, role, err := t.connectWithRole(ctx)
		if err != nil {
			return nil, err
		}
		t.main = newSession(conn)
		t.role.Store(&role)
	}
	return t.main, nil
}

func (t *target) Inspect(ctx context.Context, wants []apply.Want) (apply.Inspection, error) {
	s, err := t.session(ctx)
	if err != nil {
		return apply.Inspection{}, err
	}
	inspection := apply.Inspection{Encryption: postgres.Encryption(s.conn)}
	if inspection.Instance, err = postgres.Instance(ctx, s.conn); err != nil {
		return apply.Inspection{}, err
	}
	if inspection.Tables, err = s.inspect(ctx, wants); err != nil {
		return apply.Inspection{}, fmt.Errorf("inspect the tables: %w", refusal(err))
	}
	owners, err := t.otherOwners(ctx, s.conn)
	if err != nil {
		return apply.Inspection{}, err
	}
	barred, err := readBarredSchemas(ctx, s.conn, wants)
	if err != nil {
		return apply.Inspection{}, fmt.Errorf("read the user's rights: %w", postgres.Classify(err))
	}
	if grant := barred[ledgerSchema]; grant != "" && owners == nil {
		inspection.Obstacle = "the user may not create sqlflow's bookkeeping; run in the target: " + grant
	}
	for i, want := range wants {
		found := &inspection.Tables[i]
		found.Owner = owners[want.Table.Name]
		if grant := barred[want.Table.Name.Schema]; grant != "" {
			found.Uncreatable = "the user may not create it; run in the target: " + grant
		}
	}
	return inspection, nil
}

// readBarredSchemas returns, for each schema in which the user cannot create a table, the GRANT that would let it.
func readBarredSchemas(ctx context.Context, conn *pgx.Conn, wants []apply.Want) (map[string]string, error) {
	schemas, barred := map[string]bool{ledgerSchema: true}, map[string]string{}
	for _, want := range wants {
		schemas[want.Table.Name.Schema] = true
	}
	var name, grant string
	rows, _ := conn.Query(ctx, `SELECT w.name, CASE WHEN n.oid IS NULL THEN format('GRANT CREATE ON DATABASE %I TO %I', current_database(), current_user)
  ELSE format('GRANT USAGE, CREATE ON SCHEMA %I TO %I', w.name, current_user) END
FROM unnest($1::text[]) w(name) LEFT JOIN pg_namespace n ON n.nspname = w.name::name
WHERE NOT coalesce(has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'), has_database_privilege(current_database(), 'CREATE'))`,
		slices.Collect(maps.Keys(schemas)))
	_, err := pgx.ForEachRow(rows, []any{&name, &grant}, func() error {
		barred[name] = grant
		return nil
	})
	return barred, err
}

func (t *target) Close() {
	if t.main != nil {
		postgres.Close(t.main.conn)
		t.main = nil
		t.role.Store(nil)
	}
	t.pool.Close()
}

// sqlName is a table as statements name it.
type sqlName struct {
	quoted string
	// only leaves out the rows of tables that inherit from it.
	only string
}

func nameOf(name schema.TableName, partitioned bool) sqlName {
	quoted := postgres.QuoteTable(name)
	if partitioned {
		return sqlName{quoted: quoted, only: quoted}
	}
	return sqlName{quoted: quoted, only: "ONLY " + quoted}
}
