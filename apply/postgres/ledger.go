package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// The bookkeeping, in apply.Format 1. All targets of a database share it, so
// that they see who owns what.
const ledgerSQL = `
CREATE TABLE _sqlflow.format (version int PRIMARY KEY, database text NOT NULL);
CREATE TABLE _sqlflow.targets (
  id text PRIMARY KEY,
  label text NOT NULL,
  generation bigint NOT NULL,
  epoch text NOT NULL DEFAULT '', seq bigint NOT NULL DEFAULT 0, pos text NOT NULL DEFAULT '');
CREATE TABLE _sqlflow.tables (
  target text NOT NULL, schema text NOT NULL, name text NOT NULL,
  standing text NOT NULL,
  record text NOT NULL,
  PRIMARY KEY (target, schema, name));
CREATE UNIQUE INDEX tables_owner ON _sqlflow.tables (schema, name) WHERE standing = 'owner'`

var (
	fenceSQL = mustHit(`UPDATE _sqlflow.targets SET epoch = $3, seq = $4, pos = $5 WHERE id = $1 AND generation = $2 AND seq = $6`, "1")
	// A load holds its writer's row only at its end, so that the stream can commit meanwhile.
	loadFenceSQL = mustHit(`UPDATE _sqlflow.targets SET label = label WHERE id = $1 AND generation = $2`, "1")
)

const (
	ledgerSchema = "_sqlflow"

	recordSQL = `INSERT INTO _sqlflow.tables VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (target, schema, name) DO UPDATE SET standing = excluded.standing, record = excluded.record`
	supersedeReleasedSQL = `UPDATE _sqlflow.tables SET standing = 'superseded'
WHERE target <> $1 AND schema = $2 AND name = $3 AND standing = 'released'`

	// ddlLock is the advisory lock under which schemas and the bookkeeping are made: "sqlflow" in ASCII.
	ddlLock = 0x73716c666c6f77
)

func (t *target) Recall(ctx context.Context) (apply.State, error) {
	s, err := t.session(ctx)
	if err != nil {
		return apply.State{}, err
	}
	state, err := t.recall(ctx, s.conn)
	return state, t.ledgerError(s.conn, err)
}

func (t *target) recall(ctx context.Context, conn *pgx.Conn) (state apply.State, err error) {
	if state.Database, err = readFormat(ctx, conn); err != nil || state.Database == "" {
		return state, err
	}
	err = conn.QueryRow(ctx, "SELECT epoch, seq, pos FROM _sqlflow.targets WHERE id = $1", t.opts.ID).
		Scan(&state.Mark.Epoch, &state.Mark.Seq, &state.Mark.Pos)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return state, err
	}
	var name schema.TableName
	var standing, record string
	rows, _ := conn.Query(ctx, "SELECT schema, name, standing, record FROM _sqlflow.tables WHERE target = $1", t.opts.ID)
	_, err = pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &standing, &record}, func() error {
		return state.AddRecord(name, standing, record)
	})
	return state, err
}

// readFormat returns the database's id, or nothing if it has no bookkeeping.
func readFormat(ctx context.Context, conn *pgx.Conn) (database string, err error) {
	var exists bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = '_sqlflow' AND c.relname = 'format')`).Scan(&exists)
	if err != nil || !exists {
		return "", err
	}
	var version int
	if err := conn.QueryRow(ctx, "SELECT max(version) FROM _sqlflow.format").Scan(&version); err != nil {
		return "", err
	}
	if err := apply.CheckFormat(version); err != nil {
		return "", err
	}
	err = conn.QueryRow(ctx, "SELECT database FROM _sqlflow.format").Scan(&database)
	return database, err
}

func (t *target) Claim(ctx context.Context) (apply.State, error) {
	s, err := t.session(ctx)
	if err != nil {
		return apply.State{}, err
	}
	if err := t.claim(ctx, s.conn); err != nil {
		return apply.State{}, t.ledgerError(s.conn, err)
	}
	return t.Recall(ctx)
}

// evictSQL ends a writer's other server processes, which may outlive their links and hold their locks.
const evictSQL = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = $1 AND usename = session_user AND datname = current_database()
  AND backend_xid IS NOT NULL AND pid <> pg_backend_pid()`

func (t *target) claim(ctx context.Context, conn *pgx.Conn) error {
	if err := ensureLedger(ctx, conn); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, evictSQL, t.dialer.Application)
	if err != nil && postgres.Code(err) != codeNoPrivilege {
		return err
	}
	// This waits for a commit that is in doubt, so what is read next is final.
	return conn.QueryRow(ctx, `INSERT INTO _sqlflow.targets AS t (id, label, generation) VALUES ($1, $2, 1)
ON CONFLICT (id) DO UPDATE SET label = excluded.label, generation = t.generation + 1 RETURNING generation, seq`,
		t.opts.ID, t.opts.Label).Scan(&t.generation, &t.seq)
}

func ensureLedger(ctx context.Context, conn *pgx.Conn) error {
	if database, err := readFormat(ctx, conn); err != nil || database != "" {
		return err
	}
	if err := ensureSchema(ctx, conn, ledgerSchema); err != nil {
		return err
	}
	return underDDLLock(ctx, conn, func() error {
		if database, err := readFormat(ctx, conn); err != nil || database != "" {
			return err
		}
		if _, err := conn.Exec(ctx, ledgerSQL); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, "INSERT INTO _sqlflow.format VALUES ($1, $2)", apply.Format, rand.Text())
		return err
	})
}

// ensureSchema looks first, since IF NOT EXISTS needs the right to create one.
func ensureSchema(ctx context.Context, conn *pgx.Conn, name string) error {
	return underDDLLock(ctx, conn, func() error {
		var exists bool
		err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", name).Scan(&exists)
		if err == nil && !exists {
			_, err = conn.Exec(ctx, createSchemaSQL(name))
		}
		return err
	})
}

func underDDLLock(ctx context.Context, conn *pgx.Conn, work func() error) error {
	return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_xact_lock("+strconv.Itoa(ddlLock)+")"); err != nil {
			return err
		}
		return work()
	})
}

// otherOwners returns nil if there is no bookkeeping.
func (t *target) otherOwners(ctx context.Context, conn *pgx.Conn) (map[schema.TableName]string, error) {
	if database, err := readFormat(ctx, conn); err != nil || database == "" {
		return nil, t.ledgerError(conn, err)
	}
	owners := map[schema.TableName]string{}
	var name schema.TableName
	var label string
	rows, _ := conn.Query(ctx, `SELECT b.schema, b.name, coalesce(t.label, b.target)
FROM _sqlflow.tables b LEFT JOIN _sqlflow.targets t ON t.id = b.target WHERE b.standing = 'owner' AND b.target <> $1`, t.opts.ID)
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &label}, func() error {
		owners[name] = label
		return nil
	})
	return owners, t.ledgerError(conn, err)
}

// takeOver fences off the table's owner, and ends its claim.
func (t *target) takeOver(ctx context.Context, conn *pgx.Conn, name schema.TableName) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		const claims = "target <> $1 AND schema = $2 AND name = $3 AND standing = 'owner'"
		_, err := tx.Exec(ctx, "UPDATE _sqlflow.targets SET generation = generation + 1 WHERE id IN (SELECT target FROM _sqlflow.tables WHERE "+claims+")",
			t.opts.ID, name.Schema, name.Name)
		if err == nil {
			_, err = tx.Exec(ctx, "UPDATE _sqlflow.tables SET standing = 'superseded' WHERE "+claims, t.opts.ID, name.Schema, name.Name)
		}
		return err
	})
}

func (t *target) Release(ctx context.Context) error {
	s, err := t.session(ctx)
	if err != nil {
		return err
	}
	if database, err := readFormat(ctx, s.conn); err != nil || database == "" {
		return t.ledgerError(s.conn, err)
	}
	return t.ledgerError(s.conn, pgx.BeginFunc(ctx, s.conn, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "UPDATE _sqlflow.targets SET generation = generation + 1 WHERE id = $1", t.opts.ID)
		if err == nil {
			_, err = tx.Exec(ctx, "UPDATE _sqlflow.tables SET standing = 'released' WHERE target = $1 AND standing = 'owner'", t.opts.ID)
		}
		if err == nil {
			err = t.dropStages(ctx, s.conn, "")
		}
		return err
	}))
}

func (t *target) ledgerError(conn *pgx.Conn, err error) error {
	if err == nil || schema.RemedyOf(err) != schema.Retry {
		return err
	}
	if postgres.Code(err) == codeNoPrivilege {
		user := schema.Quote(conn.Config().User)
		return schema.Blocked("sqlflow keeps its bookkeeping in the schema _sqlflow, and may not: %w; run in the target: CREATE SCHEMA IF NOT EXISTS _sqlflow; GRANT ALL ON SCHEMA _sqlflow TO %s; GRANT ALL ON ALL TABLES IN SCHEMA _sqlflow TO %s",
			err, user, user)
	}
	return fmt.Errorf("use the bookkeeping in _sqlflow: %w", postgres.Classify(err))
}
