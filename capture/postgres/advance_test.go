package postgres

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
	"sqlflow/test/pgtest"
)

func TestAnAdvanceLeavesLittleLogToReadAgain(t *testing.T) {
	db := pgtest.New(t, "max_wal_senders=2", "autovacuum=off").Create(t, "CREATE TABLE item(n int)")
	s, start := trackItem(t, db, "advancing")
	state, _ := decodeResume(start)
	write := func() (end lsn) {
		db.SQL(t, "INSERT INTO item VALUES (1)")
		db.SQL(t, "CHECKPOINT") // which is a place to restart from
		if _, err := fmt.Sscan(db.SQL(t, "SELECT pg_current_wal_flush_lsn() - '0/0'"), &end); err != nil {
			t.Fatal(err)
		}
		return end
	}
	rivals := 0
	settle := func() {
		if err := poll(t.Context(), func() (bool, error) {
			return db.SQL(t, "SELECT count(*) FROM pg_stat_replication") == strconv.Itoa(rivals), nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	look := func() (v server) {
		settle()
		if err := s.pool.With(t.Context(), func(conn *pgx.Conn) (err error) {
			v, err = s.readServer(t.Context(), conn)
			return err
		}); err != nil || v.senders != rivals {
			t.Fatalf("%d WAL senders were counted, of %d: %v", v.senders, rivals, err)
		}
		return v
	}
	advance := func(v server) error {
		return s.pool.With(t.Context(), func(conn *pgx.Conn) error { return s.advance(t.Context(), conn, v, state) })
	}
	wantNear := func(name string, seen server) {
		write()
		write()
		recent := write()
		state.next = write()
		if err, v := advance(seen), look().slot; err != nil || v.confirmed != state.next || v.restart < recent || v.active {
			t.Errorf("%s: the slot is %+v, after %v; it should restart from %d to %d", name, v, err, recent, state.next)
		}
	}
	addRival := func() {
		rival, err := s.dialer.ConnectReplication(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { postgres.Close(rival) })
		rivals++
	}

	idle := look()
	wantNear("with senders to spare", idle)

	moved := write()
	db.SQL(t, "SELECT pg_replication_slot_advance('sqlflow_advancing', '"+moved.String()+"')")
	if err, v := advance(idle), look().slot; schema.RemedyOf(err) != schema.Reload || v.confirmed != moved {
		t.Errorf("a slot that another had moved to %d is %+v, after %v", moved, v, err)
	}

	addRival()
	wantNear("with one left", look())
	addRival()
	wantNear("with none left after all", idle)
}
