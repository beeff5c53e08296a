package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/test/pgtest"
)

func TestARoundNoticesASlotThatMovedAsItBegan(t *testing.T) {
	db := pgtest.New(t).Create(t, "CREATE TABLE item(n int PRIMARY KEY)")
	s, start := trackItem(t, db, "moved")
	state, _ := decodeResume(start)
	db.SQL(t, "INSERT INTO item VALUES (1)")
	db.SQL(t, "SELECT pg_replication_slot_advance('sqlflow_moved', pg_current_wal_lsn())")
	for _, later := range []string{"SELECT", "INSERT INTO item VALUES (2)"} {
		db.SQL(t, later)
		for spareSlots := range 2 {
			sink := &counting{seen: map[int]int{}, each: func(int) error { return nil }}
			err := s.pool.With(t.Context(), func(conn *pgx.Conn) error {
				v, err := s.readServer(t.Context(), conn)
				if err == nil {
					r := round{decoder: newDecoder(s, sink, state, state.next, v.nextXID), from: state.next, end: v.flushed}
					_, err = r.fetch(t.Context(), conn, spareSlots)
				}
				return err
			})
			if schema.RemedyOf(err) != schema.Reload || sink.last != "" {
				t.Errorf("after %s, with %d spare slots: reached %q, and got %v", later, spareSlots, sink.last, err)
			}
		}
	}
}

// flushing notes how many rows had come at each call for a sync.
type flushing struct {
	counting
	at []int
}

func (s *flushing) Flush() { s.at = append(s.at, len(s.seen)) }

func TestARoundOpensWithOneTransactionIfThatCostsLittle(t *testing.T) {
	db := pgtest.New(t).Create(t, "CREATE TABLE item(n int PRIMARY KEY)")
	s, start := trackItem(t, db, "opening")
	state, _ := decodeResume(start)
	for _, rows := range []string{"(1), (2)", "(3)", "(4), (5)"} {
		db.SQL(t, "INSERT INTO item VALUES "+rows)
	}
	// PostgreSQL 14 also sends transactions without rows, so the opening may have none.
	for restart, want := range map[lsn][2]int{state.next: {0, 2}, 0: {5, 5}} {
		sink := &flushing{counting: counting{seen: map[int]int{}, each: func(int) error { return nil }}}
		err := s.pool.With(t.Context(), func(conn *pgx.Conn) error {
			v, err := s.readServer(t.Context(), conn)
			if err == nil {
				r := round{decoder: newDecoder(s, sink, state, state.next, v.nextXID), restart: restart, from: state.next, end: v.flushed}
				_, err = r.fetch(t.Context(), conn, 1)
			}
			return err
		})
		if err != nil || len(sink.seen) != 5 || len(sink.at) == 0 || sink.at[0] < want[0] || sink.at[0] > want[1] {
			t.Errorf("reading from %s: syncs were asked for after %v rows, and %v; want the first after %d to %d", restart, sink.at, err, want[0], want[1])
		}
	}
}
