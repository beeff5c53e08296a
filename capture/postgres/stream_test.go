package postgres

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"sqlflow/capture"
	"sqlflow/schema"
	"sqlflow/test/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// lagging is a sink that syncs nothing. It calls changed for each chunk that has changes.
type lagging struct {
	synced  []byte
	changed func() error
}

func (l lagging) Append(_ context.Context, c schema.Chunk, _ []byte) error {
	if len(c.Changes) == 0 {
		return nil
	}
	return l.changed()
}
func (lagging) Flush()           {}
func (l lagging) Synced() []byte { return l.synced }

// trackItem attaches a new source to the table item, and returns where its stream starts.
func trackItem(t *testing.T, db pgtest.Database, id string) (s *source, stored []byte) {
	t.Helper()
	s = New(capture.Options{ID: id, Locate: db.Locate, Memory: new(remembered)}).(*source)
	t.Cleanup(s.Close)
	start, err := s.Attach(t.Context(), nil)
	if err == nil {
		_, err = s.Track(t.Context(), []schema.TableName{{Schema: "public", Name: "item"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, start.Resume
}

func TestStreamConfirmsOnlyWhatIsSyncedHoweverItEnds(t *testing.T) {
	db := pgtest.Shared(t).Create(t, "CREATE TABLE item(id int PRIMARY KEY)")
	s, start := trackItem(t, db, "r")
	const confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'sqlflow_r'"
	before := db.SQL(t, confirmed)
	db.SQL(t, "INSERT INTO item VALUES (1)")

	for name, end := range map[string]func(cancel func()) error{
		"cancelled": func(cancel func()) error { cancel(); return nil },
		"refused":   func(func()) error { return errors.New("no room") },
		"cut": func(func()) error {
			db.SQL(t, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = 'sqlflow_r'")
			return nil
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		arrived := false
		err := s.Stream(ctx, start, lagging{start, sync.OnceValue(func() error { arrived = true; return end(cancel) })})
		if cancel(); !arrived || err == nil || schema.RemedyOf(err) != schema.Retry {
			t.Fatalf("%s: the row arrived: %t; the stream ended with %v", name, arrived, err)
		}
		if err := poll(t.Context(), func() (bool, error) {
			return db.SQL(t, "SELECT active FROM pg_replication_slots WHERE slot_name = 'sqlflow_r'") == "f", nil
		}); err != nil {
			t.Fatal(err)
		}
		if now := db.SQL(t, confirmed); now != before {
			t.Errorf("%s: the slot moved from %s to %s", name, before, now)
		}
	}
}

func TestStoredPublicationCommentOfFormat1Opens(t *testing.T) {
	db := pgtest.Shared(t).Create(t, `CREATE PUBLICATION sqlflow_old; COMMENT ON PUBLICATION sqlflow_old IS '{"sqlflow":1,"slot":"named","own_slot":true}'`)
	s := New(capture.Options{ID: "old", Slot: "named", Locate: db.Locate, Memory: new(remembered)})
	defer s.Close()
	db.SQL(t, "SELECT pg_create_logical_replication_slot('named', 'pgoutput')")
	if err := s.Remove(t.Context()); err != nil || db.SQL(t, "SELECT count(*) FROM pg_replication_slots WHERE slot_name = 'named'") != "0" {
		t.Errorf("the comment did not prove whose slot it is: %v", err)
	}
	db.SQL(t, `CREATE PUBLICATION sqlflow_old; COMMENT ON PUBLICATION sqlflow_old IS '{"sqlflow":2}'`)
	if err := s.Remove(t.Context()); schema.RemedyOf(err) != schema.Act {
		t.Errorf("a newer format gives %v", err)
	}
}
