package postgres

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
	"sqlflow/test/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestPageImagesAreCompressedUnlessTheUserHasChosen(t *testing.T) {
	db := pgtest.Shared(t).Create(t)
	setting := func() (value string) {
		conn, err := New(apply.Options{Locate: db.Locate}).(*target).connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer postgres.Close(conn)
		if err := conn.QueryRow(t.Context(), "SHOW wal_compression").Scan(&value); err != nil {
			t.Fatal(err)
		}
		return value
	}
	admin := db.Open(t)
	want := admin.SQL(t, "SELECT CASE WHEN 'lz4' = ANY (enumvals) THEN 'lz4' ELSE 'off' END FROM pg_settings WHERE name = 'wal_compression'")
	if got := setting(); got != want {
		t.Errorf("by default it is %s, want %s", got, want)
	}
	admin.SQL(t, "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET wal_compression = off', current_database()); END $$")
	if got := setting(); got != "off" {
		t.Errorf("the user's off became %s", got)
	}
}

func TestNoConnectionWritesWithOtherTriggersThanWereInspected(t *testing.T) {
	db := pgtest.Shared(t).Create(t)
	user := db.As(t, "SUPERUSER")
	writer := New(apply.Options{Locate: user.Locate}).(*target)
	defer writer.Close()
	use := func() error {
		if _, err := writer.session(t.Context()); err != nil {
			t.Fatal(err)
		}
		defer writer.pool.Close()
		return writer.pool.With(t.Context(), func(*pgx.Conn) error { return nil })
	}
	if err := use(); err != nil {
		t.Fatal(err)
	}
	db.SQL(t, "ALTER ROLE "+user.User+" NOSUPERUSER")
	if err := use(); !errors.Is(err, errRoleChanged) || schema.RemedyOf(err) != schema.Retry {
		t.Errorf("after the right was taken: %v", err)
	}
	writer.Close()
	if err := use(); err != nil {
		t.Errorf("in the next attempt: %v", err)
	}
}

func TestSessionThatLeavesDropsItsOwnStatementsAlone(t *testing.T) {
	db := pgtest.Shared(t).Create(t)
	conn, err := New(apply.Options{Locate: db.Locate}).(*target).connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer postgres.Close(conn)
	for _, statements := range [][]string{{"SELECT 1", "SELECT 2"}, nil, {"SELECT 3"}} {
		if _, err := conn.Exec(t.Context(), "SELECT $1::int", 0); err != nil {
			t.Fatal(err)
		}
		s := newSession(conn)
		for _, sql := range statements {
			if err := errors.Join(s.queue(t.Context(), nil, sql), s.flush(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
		s.leave(t.Context())
		var left string
		err := conn.QueryRow(t.Context(), "SELECT string_agg(statement, '; ') FROM pg_prepared_statements WHERE statement ~ '^SELECT [$0-9]'").Scan(&left)
		if err != nil || left != "SELECT $1::int" {
			t.Fatalf("after %q the connection has %q: %v", statements, left, err)
		}
	}
}
