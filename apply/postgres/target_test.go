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
