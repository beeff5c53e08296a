package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"sqlflow/capture"
	"sqlflow/schema"
	"sqlflow/test/pgtest"
)

func TestARoundNoticesASlotThatMovedAsItBegan(t *testing.T) {
	db := pgtest.New(t).Create(t, "CREATE TABLE item(n int PRIMARY KEY)")
	s := New(capture.Options{ID: "moved", Locate: db.Locate, Memory: new(remembered)}).(*source)
	defer s.Close()
	start, err := s.Attach(t.Context(), nil)
	if err == nil {
		_, err = s.Track(t.Context(), []schema.TableName{{Schema: "public", Name: "item"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	state, _ := decodeResume(start.Resume)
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
