package postgres

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"sqlflow/capture"
	"sqlflow/schema"
	"sqlflow/test/pgtest"
)

const crewRows = 20_000

// halves is a snapshot of a table whose first half is being dumped.
type halves struct {
	db       pgtest.Database
	snapshot schema.Snapshot
	def      *schema.Table
	second   schema.Slice
	// finishFirst reads the rest of the first half, and returns its rows.
	finishFirst func() int
}

func newHalves(t *testing.T, setUp string) *halves {
	db := pgtest.Shared(t).Create(t, fmt.Sprintf("CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, repeat('x', 200) FROM generate_series(1, %d) g", crewRows))
	user := db.As(t, "REPLICATION")
	db.SQL(t, fmt.Sprintf("ALTER TABLE item OWNER TO %[1]s; GRANT CREATE ON DATABASE %[2]s TO %[1]s; ", user.User, db.Name)+setUp)
	s := New(capture.Options{ID: db.Name, Locate: user.Locate, Memory: new(remembered)})
	t.Cleanup(s.Close)
	name := schema.TableName{Schema: "public", Name: "item"}
	if _, err := s.Attach(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Remove(context.Background()) })
	catalog, err := s.Track(t.Context(), []schema.TableName{name})
	if err != nil {
		t.Fatal(err)
	}
	h := &halves{db: db, def: catalog.Tables[name]}
	if h.snapshot, err = s.Snapshot(t.Context(), []*schema.Table{h.def}, func(string) {}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.snapshot.Close)
	cuts, err := h.snapshot.Cuts(t.Context(), h.def, "", 3<<20)
	if err != nil || len(cuts) != 2 {
		t.Fatalf("the cuts are %v: %v", cuts, err)
	}
	h.second = schema.Slice{From: cuts[0], To: cuts[1]}
	next, stop := iter.Pull2(h.snapshot.(schema.Dumper).Dump(t.Context(), h.def, &schema.Slice{To: cuts[0]}).Blocks)
	t.Cleanup(stop)
	block, err, _ := next()
	if err != nil {
		t.Fatal(err)
	}
	h.finishFirst = func() int {
		rows := block.Rows
		for block, err, more := next(); more && err == nil; block, err, more = next() {
			rows += block.Rows
		}
		return rows
	}
	return h
}

type dumped struct {
	rows int
	err  error
}

func (h *halves) startSecond(t *testing.T) <-chan dumped {
	done := make(chan dumped, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		var d dumped
		for block, err := range h.snapshot.(schema.Dumper).Dump(ctx, h.def, &h.second).Blocks {
			d = dumped{d.rows + block.Rows, err}
		}
		done <- d
	}()
	return done
}

func (h *halves) await(t *testing.T, condition string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := poll(ctx, func() (bool, error) { return h.db.SQL(t, "SELECT "+condition) == "t", nil }); err != nil {
		t.Fatalf("%s never held", condition)
	}
}

func TestAHelperReadsBesideTheLeaderUnderItsSnapshot(t *testing.T) {
	t.Parallel()
	h := newHalves(t, "")
	h.db.SQL(t, "DELETE FROM item WHERE id % 2 = 0")
	second := <-h.startSecond(t)
	if rows := second.rows + h.finishFirst(); second.err != nil || rows != crewRows {
		t.Errorf("the halves have %d rows: %v", rows, second.err)
	}
}

func TestASliceWaitsForTheLeaderIfItCanHaveNoHelper(t *testing.T) {
	for name, c := range map[string]struct{ setUp, queued string }{
		"no right to export":     {setUp: "REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC"},
		"a waiter for the table": {queued: "BEGIN; LOCK item; COMMIT"},
		"a waiter for its index": {queued: "REINDEX INDEX item_pkey"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHalves(t, c.setUp)
			const waiters = "(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation')"
			if c.queued != "" {
				waiter, ended := h.db.Open(t), make(chan struct{})
				go func() {
					defer close(ended)
					_, _ = waiter.Try(c.queued) // it is cancelled
				}()
				defer func() {
					h.db.SQL(t, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")
					<-ended
				}()
				h.await(t, waiters+" = 1")
			}
			done := h.startSecond(t)
			select {
			case d := <-done:
				t.Fatalf("%d rows came while the leader was busy: %v", d.rows, d.err)
			case <-time.After(time.Second):
			}
			first := h.finishFirst()
			if second := <-done; second.err != nil || first+second.rows != crewRows {
				t.Errorf("the halves have %d and %d rows: %v", first, second.rows, second.err)
			}
		})
	}
}

func TestNoHelperJoinsALeaderThatHasLostItsLocks(t *testing.T) {
	t.Parallel()
	h := newHalves(t, "")
	h.db.SQL(t, "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = 'item'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())")
	h.db.SQL(t, "TRUNCATE item")
	done := h.startSecond(t)
	h.finishFirst()
	if second := <-done; second.err == nil {
		t.Errorf("the second half has %d rows, and no error", second.rows)
	}
}
