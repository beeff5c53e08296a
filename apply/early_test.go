package apply_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/apply/postgres"
	"sqlflow/schema"
	"sqlflow/test/pgtest"
	"sqlflow/test/proxy"
)

// overlapping holds each write back for a moment, so that the next batch reaches the target first.
type overlapping struct {
	apply.Target
	apply.Overlapper
	// onCommit stands between the driver and each commit.
	onCommit func(commit func() error) error
	// begun counts the early transactions. Some are committed, and some have failed before their turn.
	begun, committed, failed atomic.Int32
}

type overlappingTx struct {
	apply.Tx
	target *overlapping
	early  bool
}

func (o *overlapping) Begin(ctx context.Context) (apply.Tx, error) {
	tx, err := o.Target.Begin(ctx)
	return overlappingTx{tx, o, false}, err
}

func (o *overlapping) BeginEarly(ctx context.Context, steps []fold.Step, turn <-chan struct{}) (apply.Tx, error) {
	o.begun.Add(1)
	tx, err := o.Overlapper.BeginEarly(ctx, steps, turn)
	if err == nil {
		return overlappingTx{tx, o, true}, nil
	}
	if ctx.Err() == nil {
		o.failed.Add(1)
	}
	return nil, err
}

func (x overlappingTx) Write(ctx context.Context, steps []fold.Step) error {
	time.Sleep(5 * time.Millisecond)
	return x.Tx.Write(ctx, steps)
}

func (x overlappingTx) Commit(ctx context.Context, next apply.State) error {
	return x.target.onCommit(func() error {
		err := x.Tx.Commit(ctx, next)
		if err == nil && x.early {
			x.target.committed.Add(1)
		}
		return err
	})
}

// overlap loads the table, and gives the rig a driver whose batches hold a few changes each.
func (r *rig) overlap(crowd *apply.Crowd) *overlapping {
	r.finish()
	target := r.to.open("a")
	o := &overlapping{Target: target, Overlapper: target.(apply.Overlapper), onCommit: func(commit func() error) error { return commit() }}
	r.spec.Crowd, r.spec.BatchBytes = crowd, func() int { return 4000 }
	r.driver = apply.NewDriver(r.spec, o, rigFeed{r.spool}, r)
	return o
}

// ownTarget gives the target a server. On a shared one, each slot that another test makes would wait for an early transaction.
func (r *rig) ownTarget() *pgtest.Server {
	server := pgtest.New(r.t)
	r.to = newDatabaseIn(r.t, "postgres", server)
	return server
}

// updateEach sets n to 7 in one row after another, each in a transaction of its own.
func (r *rig) updateEach() {
	r.from.sql("DO $$ DECLARE k int; BEGIN FOR k IN SELECT id FROM item ORDER BY id LOOP UPDATE item SET n = 7 WHERE id = k; COMMIT; END LOOP; END $$")
	r.awaitCapture()
}

func TestOverlappingBatchesEndAsTheSourceDoes(t *testing.T) {
	t.Parallel()
	seed := seedOf(t)
	for n := range *loadRounds + 1 {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			dice := rand.New(rand.NewPCG(seed, uint64(n)))
			oneIn := func(n int) bool { return dice.IntN(n) == 0 }
			k := items{uuid: oneIn(2), composite: oneIn(3), hashed: oneIn(3), filtered: n > 0 && oneIn(3), softDelete: n > 0 && oneIn(4)}
			t.Logf("%+v", k)
			r := k.rig(t, "postgres", "postgres")
			crowd, others, commits := new(apply.Crowd), 0, 0
			o := r.overlap(crowd)
			o.onCommit = func(commit func() error) error {
				// Now and then a crowd comes or goes, and batches double in place of overlapping. One that came at once might stay to the end.
				if commits++; oneIn(10) && commits > 15 {
					come := max(2, runtime.GOMAXPROCS(0)) - others
					apply.Throng(crowd, come-others)
					others = come
				}
				switch dice.IntN(40) {
				case 0:
					return errLink
				case 1:
					return errors.Join(commit(), errLink)
				case 2, 3:
					r.driver.Look()
				}
				return commit()
			}
			k.write(r, dice, 1200)
			r.awaitCapture()
			for err := r.run(); err != nil; err = r.run() {
				if !errors.Is(err, errLink) {
					t.Fatal(err)
				}
			}
			k.wantSame(r)
			// Under these two rules an update may bring a row that the target lacks.
			if committed, failed := o.committed.Load(), o.failed.Load(); !k.filtered && !k.softDelete && (committed == 0 || failed > committed/4) {
				t.Errorf("%d transactions began early and committed, and %d failed", committed, failed)
			}
		})
	}
}

func TestNoBatchPassesOneThatIsRefused(t *testing.T) {
	t.Parallel()
	k := items{}
	r := k.rig(t, "postgres", "postgres")
	r.ownTarget()
	o := r.overlap(new(apply.Crowd))
	r.to.sql("ALTER TABLE item ADD CONSTRAINT refusal CHECK (id <> 200 OR n = -1)")
	o.onCommit = func(commit func() error) error {
		err := commit()
		if err != nil {
			time.Sleep(300 * time.Millisecond) // for the next batch to begin
		}
		return err
	}
	r.updateEach()
	if err := r.run(); err == nil || !strings.Contains(err.Error(), `id="200"`) {
		t.Fatalf("got %v", err)
	}
	if got := r.to.sql("SELECT count(*) FROM item WHERE n = 7 AND id >= 200"); got != "0" || o.committed.Load() == 0 {
		t.Errorf("%s later rows have arrived, after %d early transactions", got, o.committed.Load())
	}
	if o.begun.Load() == o.committed.Load()+o.failed.Load() {
		t.Errorf("no early transaction was given up: %d began, %d committed, %d failed", o.begun.Load(), o.committed.Load(), o.failed.Load())
	}
	r.to.sql("ALTER TABLE item DROP CONSTRAINT refusal")
	r.finish()
	k.wantSame(r)
}

func TestRowsThatTheTargetLacksAreAddedInTheirTurn(t *testing.T) {
	t.Parallel()
	k := items{}
	r := k.rig(t, "postgres", "postgres")
	o := r.overlap(new(apply.Crowd))
	r.to.sql("DELETE FROM item WHERE id > 100 AND length(body) < 2000")
	r.updateEach()
	r.finish()
	if k.wantSame(r); o.committed.Load() == 0 || o.failed.Load() == 0 {
		t.Errorf("%d transactions began early and committed, and %d failed", o.committed.Load(), o.failed.Load())
	}
}

func TestOverlappingBatchesKeepAHistoryInOrder(t *testing.T) {
	t.Parallel()
	k := items{}
	r := k.rig(t, "postgres", "postgres")
	r.spec.Tables[0].Rules.History = true
	// In the first half no update leaves out a body, so no version is filled in from the live table.
	r.from.sql("UPDATE item SET body = 'short' WHERE id < 200")
	o := r.overlap(new(apply.Crowd))
	r.updateEach()
	r.finish()
	k.wantSame(r)
	want := r.from.list("SELECT concat_ws('|', count(*) OVER () + row_number() OVER (ORDER BY id), id, n, md5(body)) x FROM item ORDER BY id")
	got := r.to.list("SELECT concat_ws('|', _sqlflow_seq, id, n, md5(body)) x FROM item_history WHERE _sqlflow_op = 'update' ORDER BY _sqlflow_seq")
	if diff := cmp.Diff(strings.Fields(want), strings.Fields(got)); diff != "" || o.committed.Load() == 0 {
		t.Errorf("after %d early transactions (-source +history):\n%.3000s", o.committed.Load(), diff)
	}
}

func TestOverlappingBatchesLeaveTheUsersRowsInAMergedTable(t *testing.T) {
	t.Parallel()
	k := items{}
	r := k.rig(t, "postgres", "postgres")
	r.spec.Foreign = apply.Merge
	const mine = "INSERT INTO item VALUES (9998, 'mine', 0, 'mine')"
	r.to.sql(k.createSQL(r.to, false) + "; " + mine + "; INSERT INTO item VALUES (9999, 'mine', 0, 'mine')")
	o := r.overlap(new(apply.Crowd))
	r.updateEach()
	// The source takes the other row over, and then deletes it.
	r.from.sql("INSERT INTO item VALUES (9999, 'theirs', 0, ''); DELETE FROM item WHERE id > 500")
	k.write(r, rand.New(rand.NewPCG(seedOf(t), 0)), 400)
	r.awaitCapture()
	r.finish()
	r.from.sql(mine)
	if k.wantSame(r); o.committed.Load() == 0 {
		t.Error("no transaction began early")
	}
}

func TestATableThatKeepsItsOrderIsNotOverlapped(t *testing.T) {
	t.Parallel()
	k := items{}
	r := k.rig(t, "postgres", "postgres")
	o := r.overlap(new(apply.Crowd))
	r.to.sql("CREATE UNIQUE INDEX ON item(n) WHERE n > 1000")
	r.updateEach()
	r.finish()
	if k.wantSame(r); o.begun.Load() > 0 {
		t.Error("a transaction began early")
	}
}

func TestNoBatchOverlapsWhileEveryProcessorHasATarget(t *testing.T) {
	t.Parallel()
	k, crowd := items{}, new(apply.Crowd)
	r := k.rig(t, "postgres", "postgres")
	o := r.overlap(crowd)
	apply.Throng(crowd, max(2, runtime.GOMAXPROCS(0)))
	r.updateEach()
	r.finish()
	if k.wantSame(r); o.begun.Load() > 0 {
		t.Error("a transaction began early")
	}
}

// earlyRig has a writer of the table item, whose rows have the n of untouched.
type earlyRig struct {
	*rig
	target apply.Target
	state  apply.State
	def    *schema.Table
	// link carries the connections that the target opens once it is set.
	link    *atomic.Pointer[proxy.Proxy]
	address string
}

func newEarlyRig(t *testing.T) earlyRig {
	r := earlyRig{rig: items{}.rig(t, "postgres", "postgres"), link: new(atomic.Pointer[proxy.Proxy])}
	r.address = fmt.Sprintf("127.0.0.1:%d", r.ownTarget().Port)
	r.finish()
	r.target = postgres.New(apply.Options{ID: "a", Locate: func() (schema.Endpoint, error) {
		endpoint, err := r.to.locate()
		if link := r.link.Load(); link != nil {
			endpoint.URL = strings.Replace(endpoint.URL, r.address, link.Addr(), 1)
		}
		return endpoint, err
	}})
	t.Cleanup(r.target.Close)
	r.state = must(r.target.Claim(t.Context()))
	r.def = r.state.Records[r.spec.Tables[0].Dest].Source
	must(r.target.Inspect(t.Context(), []apply.Want{{Table: r.def}}))
	return r
}

func (r earlyRig) step(action fold.Action, id, n string) []fold.Step {
	var row schema.Row
	for _, cell := range []string{id, "tag", n, "body"} {
		row = row.Append(schema.Value([]byte(cell)))
	}
	return []fold.Step{{Table: r.def, Action: action, Rows: []schema.Row{row}}}
}

// begin returns when an early transaction has ended, or has written its steps and awaits its turn.
func (r earlyRig) begin(steps []fold.Step) (takeTurn func() (apply.Tx, error)) {
	var tx apply.Tx
	var err error
	turn, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		tx, err = r.target.(apply.Overlapper).BeginEarly(r.t.Context(), steps, turn)
	}()
	takeTurn = func() (apply.Tx, error) {
		close(turn)
		<-ended
		return tx, err
	}
	for r.to.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL AND query ~ 'pg_blocking_pids'") == "0" {
		select {
		case <-ended:
			return takeTurn
		case <-time.After(10 * time.Millisecond):
		}
	}
	return takeTurn
}

func (r earlyRig) wantChanged(want string) {
	r.t.Helper()
	if got := r.to.list("SELECT id || '=' || n x FROM item WHERE n <> " + untouched + " ORDER BY id"); got != want {
		r.t.Errorf("the changed rows are %q, want %q", got, want)
	}
}

func TestAnEarlyTransactionGivesWay(t *testing.T) {
	t.Parallel()
	r := newEarlyRig(t)
	wantFailure := func(what, cause string, takeTurn func() (apply.Tx, error)) {
		t.Helper()
		if _, err := takeTurn(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("%s: got %v", what, err)
		}
	}
	takeTurn := r.begin(r.step(fold.Put, "0", "1"))
	r.to.sql("CREATE INDEX ON item(n)")
	wantFailure("a user waits for the table", "waits for one of its locks", takeTurn)

	// Keys that differ as text may name one row.
	takeTurn = r.begin(r.step(fold.Put, "00", "2"))
	open := must(r.target.Begin(t.Context()))
	defer open.Rollback()
	must(0, open.Write(t.Context(), append(r.step(fold.Put, "0", "3"), r.step(fold.Insert, "1", "4")...)))
	// Only a bulk step is sent before the commit.
	must(0, open.Alter(t.Context(), []string{"SELECT"}))
	wantFailure("the transaction before waits for a row", "waits for one of its locks", takeTurn)

	wantFailure("it waits for a row", "lock timeout", r.begin(r.step(fold.Put, "0", "5")))
	wantFailure("it deletes a row that it cannot see yet", "absent", r.begin(r.step(fold.Delete, "1", "0")))
	wantFailure("it puts a row that it cannot see yet", "absent", r.begin(r.step(fold.Put, "1", "6")))
	must(0, open.Commit(t.Context(), apply.State{Mark: r.state.Mark}))
	r.wantChanged("0=3 1=4")
}

func TestAnEarlyTransactionIsFencedLikeAnyOther(t *testing.T) {
	t.Parallel()
	r := newEarlyRig(t)
	tx := must(r.begin(r.step(fold.Put, "0", "1"))())
	r.wantChanged("")
	must(0, tx.Commit(t.Context(), apply.State{Mark: r.state.Mark}))
	tx.Rollback()
	r.wantChanged("0=1")

	tx = must(r.begin(r.step(fold.Put, "0", "2"))())
	defer tx.Rollback()
	r.to.sql("UPDATE _sqlflow.targets SET generation = generation + 1")
	if err := tx.Commit(t.Context(), apply.State{Mark: r.state.Mark}); !errors.Is(err, apply.ErrFenced) {
		t.Errorf("got %v", err)
	}
	r.wantChanged("0=1")
}

func TestAnEarlyTransactionThatLosesItsLinkLeavesNoLocks(t *testing.T) {
	t.Parallel()
	r := newEarlyRig(t)
	link := proxy.New(t, r.address)
	r.link.Store(link)
	takeTurn := r.begin(r.step(fold.Put, "0", "1"))
	// This begins the name of the prepared statement with which it looks for waiting sessions.
	<-link.StrandAt("stmtcache_")
	if _, err := takeTurn(); err == nil {
		t.Fatal("it took its turn")
	}
	// The server's own timeout would come later than this one.
	r.to.sql("SET lock_timeout = '5s'; UPDATE item SET n = 2 WHERE id = 0")
	r.wantChanged("0=2")
}

func TestAnEarlyTransactionDoesNotWaitLongForItsConnection(t *testing.T) {
	t.Parallel()
	r := newEarlyRig(t)
	link, turn := proxy.New(t, r.address), make(chan struct{})
	link.Stall()
	r.link.Store(link)
	close(turn)
	// Only the limit on connecting would end it otherwise, with DeadlineExceeded.
	if _, err := r.target.(apply.Overlapper).BeginEarly(t.Context(), r.step(fold.Put, "0", "1"), turn); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
