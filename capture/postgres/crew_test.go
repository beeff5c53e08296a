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

// halves is a snapshot of two tables, in which the first half of one is being dumped.
type halves struct {
	db         pgtest.Database
	snapshot   schema.Snapshot
	def, other *schema.Table
	second     schema.Slice
	// finishFirst reads the rest of the first half, and returns its rows.
	finishFirst func() int
}

func newHalves(t *testing.T, setUp string, abreast bool) *halves {
	db := pgtest.Shared(t).Create(t, fmt.Sprintf("CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, repeat('x', 200) FROM generate_series(1, %d) g", crewRows))
	db.SQL(t, "CREATE TABLE other(id int PRIMARY KEY); INSERT INTO other VALUES (1)")
	user := db.As(t, "REPLICATION")
	db.SQL(t, fmt.Sprintf("ALTER TABLE item OWNER TO %[1]s; ALTER TABLE other OWNER TO %[1]s; GRANT CREATE ON DATABASE %[2]s TO %[1]s; ", user.User, db.Name)+setUp)
	s := New(capture.Options{ID: db.Name, Locate: user.Locate, Memory: new(remembered)})
	t.Cleanup(s.Close)
	name, other := schema.TableName{Schema: "public", Name: "item"}, schema.TableName{Schema: "public", Name: "other"}
	if _, err := s.Attach(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Remove(context.Background()) })
	catalog, err := s.Track(t.Context(), []schema.TableName{name, other})
	if err != nil {
		t.Fatal(err)
	}
	h := &halves{db: db, def: catalog.Tables[name], other: catalog.Tables[other]}
	if h.snapshot, err = s.Snapshot(t.Context(), []*schema.Table{h.def, h.other}, func(string) {}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.snapshot.Close)
	cuts, err := h.snapshot.Cuts(t.Context(), h.def, "", 3<<20)
	if err != nil || len(cuts) != 2 {
		t.Fatalf("the cuts are %v: %v", cuts, err)
	}
	h.second = schema.Slice{From: cuts[0], To: cuts[1]}
	next, stop := iter.Pull2(h.snapshot.(schema.Dumper).Dump(t.Context(), h.def, &schema.Slice{To: cuts[0], Abreast: abreast}).Blocks)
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

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := poll(ctx, func() (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("never came true: %s", what)
	}
}

const waitersSQL = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"

// queue starts a statement that has to wait for the snapshot's locks.
func (h *halves) queue(t *testing.T, sql string) {
	waiter, ended := h.db.Open(t), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = waiter.Try(sql) // it may be cancelled
	}()
	t.Cleanup(func() {
		h.db.SQL(t, "SELECT pg_cancel_backend(pid) "+waitersSQL)
		<-ended
	})
	await(t, "the statement waits", func() bool { return h.db.SQL(t, "SELECT count(*) "+waitersSQL) == "1" })
}

func TestAHelperReadsBesideTheLeaderUnderItsSnapshot(t *testing.T) {
	t.Parallel()
	h := newHalves(t, "", true)
	h.db.SQL(t, "DELETE FROM item WHERE id % 2 = 0")
	second := <-h.startSecond(t)
	if rows := second.rows + h.finishFirst(); second.err != nil || rows != crewRows {
		t.Errorf("the halves have %d rows: %v", rows, second.err)
	}
}

func TestASliceWaitsForTheLeaderIfItCanHaveNoHelper(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, queued string
		short         bool
	}{
		"no export for short slices": {short: true},
		"no right to export":         {setUp: "REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC"},
		"a waiter for the table":     {queued: "BEGIN; LOCK item; COMMIT"},
		"a waiter for its index":     {queued: "REINDEX INDEX item_pkey"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHalves(t, c.setUp, !c.short)
			if c.queued != "" {
				h.queue(t, c.queued)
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

func TestTheLeaderReadsAnotherTableWhoseIndexSomebodyAwaits(t *testing.T) {
	t.Parallel()
	h := newHalves(t, "", true)
	if second := <-h.startSecond(t); second.err != nil || h.finishFirst() == 0 {
		t.Fatalf("the halves were not read: %v", second.err)
	}
	h.queue(t, "REINDEX INDEX other_pkey")
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	defer cancel()
	rows := 0
	for batch, err := range h.snapshot.Rows(ctx, h.other) {
		if rows += len(batch); err != nil {
			t.Fatal(err)
		}
	}
	if rows != 1 {
		t.Errorf("the other table has %d rows", rows)
	}
}

// The leader dies while the helper waits behind a TRUNCATE. With the snapshot imported first, it would find an empty table.
func TestNoHelperJoinsALeaderThatHasLostItsLocks(t *testing.T) {
	t.Parallel()
	h := newHalves(t, "", true)
	c := h.snapshot.(*snapshot).crew
	gaveUp := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.export == ""
	}
	h.queue(t, "TRUNCATE item")
	done := h.startSecond(t)
	await(t, "the helper waits", func() bool { return gaveUp() || h.db.SQL(t, "SELECT count(*) "+waitersSQL) == "2" })
	h.db.SQL(t, fmt.Sprintf("SELECT pg_terminate_backend(%d, 60000)", c.leader.PgConn().PID()))
	await(t, "the helper has been tried", func() bool { return gaveUp() || len(done) > 0 })
	h.finishFirst()
	if second := <-done; second.err == nil {
		t.Errorf("the second half has %d rows, and no error", second.rows)
	}
}
