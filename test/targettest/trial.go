package targettest

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// trial is one run of one check. It fails only through Fatalf.
type trial struct {
	testing.TB
	s  Subject
	db Database
	// ctx only keeps a broken target from hanging.
	ctx context.Context
	// prefix sets its tables and its targets apart from those of other trials.
	prefix string
	tables []schema.TableName
}

func newTrial(t testing.TB, s Subject, db Database) *trial {
	limit := 3 * time.Minute
	if s.Lasting || *reach != "some" {
		limit = 3 * time.Hour
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	x := &trial{TB: t, s: s, db: db, ctx: ctx, prefix: "tt" + strings.ToLower(cryptorand.Text()[:6]) + "_"}
	t.Cleanup(func() {
		cancel()
		for i := 0; s.Lasting && i < len(x.tables); i++ {
			_ = db.Exec("DROP TABLE " + s.Dialect.table(x.tables[i])) // not all were made
		}
	})
	return x
}

func (x *trial) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatalf("%.2000v", err)
	}
}

func (x *trial) assert(holds bool, format string, args ...any) {
	x.Helper()
	if !holds {
		x.Fatalf(format, args...)
	}
}

// stopped demands an error that is not simply retried, and that names each of the words.
func (x *trial) stopped(err error, what string, words ...string) {
	x.Helper()
	x.assert(err != nil && schema.RemedyOf(err) != schema.Retry, "%s gives %v, want an error that names a remedy", what, err)
	for _, word := range words {
		x.assert(strings.Contains(err.Error(), word), "%s gives %.600q, which does not name %s", what, err, word)
	}
}

func (x *trial) exec(statements ...string) {
	x.Helper()
	for _, statement := range statements {
		if err := x.db.Exec(statement); err != nil {
			x.Fatalf("%v\nin: %.400s", err, statement)
		}
	}
}

func (x *trial) dice() *rand.Rand {
	seed, err := strconv.ParseUint(os.Getenv("SQLFLOW_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	x.Logf("SQLFLOW_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// writer is a target, with what a driver would remember of it.
type writer struct {
	apply.Target
	x   *trial
	seq uint64
	own map[schema.TableName]string
}

// open makes a target that has not claimed.
func (x *trial) open(id string) *writer {
	open := func() apply.Target {
		return x.s.New(apply.Options{ID: x.prefix + id, Label: "target " + id, Locate: func() (schema.Endpoint, error) { return x.db.Endpoint, nil }})
	}
	w := &writer{x: x, own: map[schema.TableName]string{}}
	if x.s.Wrap != nil {
		w.Target = x.s.Wrap(x, open)
	} else {
		w.Target = open()
		x.Cleanup(w.Close)
	}
	return w
}

func (x *trial) claim(id string) *writer {
	x.Helper()
	w := x.open(id)
	state, err := w.Claim(x.ctx)
	x.must(err)
	w.seq = state.Mark.Seq
	for name, record := range state.Records {
		w.own[name] = record.Identity
	}
	return w
}

func (w *writer) recall() apply.State {
	w.x.Helper()
	state, err := w.Recall(w.x.ctx)
	w.x.must(err)
	return state
}

func (w *writer) inspect(defs ...*schema.Table) []apply.Found {
	w.x.Helper()
	var wants []apply.Want
	for _, def := range defs {
		wants = append(wants, apply.Want{Table: def, Own: w.own[def.Name]})
	}
	inspection, err := w.Inspect(w.x.ctx, wants)
	w.x.must(err)
	w.x.assert(inspection.Obstacle == "" && len(inspection.Tables) == len(defs), "the inspection of %d tables gives %+v", len(defs), inspection)
	return inspection.Tables
}

// plan inspects a table, and describes its load.
func (w *writer) plan(def *schema.Table, method apply.Method, rows []schema.Row) apply.Load {
	w.x.Helper()
	found := w.inspect(def)[0]
	w.x.assert(found.Obstacle+found.Uncreatable+found.Misfit == "", "table %s is found as %+v", def.Name, found)
	return apply.Load{Table: def, Method: method, Identity: found.Identity, Rows: batches(rows, nil), At: moment,
		Record: &apply.Record{Standing: apply.Owner, Source: def, Created: method == apply.Create}}
}

// load runs loads that must succeed, and inspects their tables for the stream.
func (w *writer) load(loads ...apply.Load) {
	w.x.Helper()
	w.x.must(w.Load(w.x.ctx, loads))
	var defs []*schema.Table
	for _, load := range loads {
		defs, w.own[load.Table.Name] = append(defs, load.Table), load.Record.Identity
	}
	for i, found := range w.inspect(defs...) {
		w.x.assert(found.Identity != "" && found.Identity == loads[i].Record.Identity && !found.ForeignRows && found.Owner+found.Misfit+found.Obstacle == "" && len(found.SQL) == 0,
			"table %s was loaded as %q, and is found as %+v", defs[i].Name, loads[i].Record.Identity, found)
	}
}

func (w *writer) create(def *schema.Table, lines ...string) *schema.Table {
	w.x.Helper()
	w.load(w.plan(def, apply.Create, rows(lines...)))
	return def
}

func markOf(seq uint64) schema.Mark {
	return schema.Mark{Epoch: "e", Seq: seq, Pos: schema.PositionOf(seq)}
}

// transact runs work in a transaction, and commits that as the next unit.
func (w *writer) transact(work func(apply.Tx) error, records map[schema.TableName]*apply.Record) error {
	tx, err := w.Begin(w.x.ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err = work(tx); err == nil {
		err = tx.Commit(w.x.ctx, apply.State{Mark: markOf(w.seq + 1), Records: records})
	}
	if err == nil {
		w.seq++
	}
	return err
}

// try also proves that the steps are left as they were, as other targets may share them.
func (w *writer) try(steps ...fold.Step) error {
	w.x.Helper()
	before := fmt.Sprint(steps)
	err := w.transact(func(tx apply.Tx) error { return tx.Write(w.x.ctx, steps) }, nil)
	if fmt.Sprint(steps) != before {
		w.x.Fatalf("Write has changed the steps that it was given")
	}
	return err
}

func (w *writer) write(steps ...fold.Step) {
	w.x.Helper()
	w.x.must(w.try(steps...))
}

func (w *writer) audit(defs ...*schema.Table) apply.Audit {
	w.x.Helper()
	audit, err := w.Audit(w.x.ctx, defs)
	w.x.must(err)
	return audit
}

func (x *trial) read(audit apply.Audit, def *schema.Table) (all []schema.Row) {
	x.Helper()
	for rows, err := range audit.Rows(x.ctx, def) {
		x.must(err)
		all = append(all, rows...)
	}
	return all
}

func (w *writer) read(def *schema.Table) []schema.Row {
	w.x.Helper()
	audit := w.audit(def)
	defer audit.Close()
	return w.x.read(audit, def)
}

func (w *writer) want(def *schema.Table, lines ...string) {
	w.x.Helper()
	w.wantRows(def, rows(lines...))
}

func (w *writer) wantRows(def *schema.Table, want []schema.Row) {
	w.x.Helper()
	audit := w.audit(def)
	defer audit.Close()
	w.x.compare(audit, def, want)
}

// compare demands that a table has the rows, in the target's rendering, and that this has kept their values.
func (x *trial) compare(audit apply.Audit, def *schema.Table, want []schema.Row) {
	x.Helper()
	rendered := x.render(audit, def, want)
	for i, row := range rendered {
		for n, got := range cellsOf(row) {
			c, value := def.Columns[n], cellsOf(want[i])[n]
			if !x.means(c.Type, got, value) && (got != null || !c.NullIfUnfit) {
				x.Fatalf("column %s of %s alters %.80q to %.80q", c.Name, def.Name, value, got)
			}
		}
	}
	owed := map[string]int{}
	for _, row := range rendered {
		owed[string(row)]++
	}
	for _, row := range x.read(audit, def) {
		owed[string(row)]--
	}
	var faults []string
	for row, n := range owed {
		if n != 0 {
			faults = append(faults, fmt.Sprintf("%+d of %s", -n, show(schema.Row(row))))
		}
	}
	slices.Sort(faults)
	x.assert(len(faults) == 0, "table %s has too many (+) or too few (-) rows:\n%.3000s", def.Name, strings.Join(faults, "\n"))
}

func (x *trial) render(audit apply.Audit, def *schema.Table, rows []schema.Row) []schema.Row {
	x.Helper()
	rendered, err := audit.Render(x.ctx, def, slices.Clone(rows))
	x.must(err)
	x.assert(len(rendered) == len(rows) && !slices.ContainsFunc(rendered, func(row schema.Row) bool { return !row.Valid(len(def.Columns)) }),
		"%d rows of %s are rendered as %d, or in another shape", len(rows), def.Name, len(rendered))
	return rendered
}

// beside starts work, and lets it end unless something holds it up. The function that it returns waits for its error.
func (x *trial) beside(work func() error) (wait func() error) {
	const patience = 200 * time.Millisecond
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = work()
	}()
	select {
	case <-ended:
	case <-time.After(patience):
	}
	return func() error {
		<-ended
		return err
	}
}

func (x *trial) fenced(err error, what string) {
	x.Helper()
	x.assert(errors.Is(err, apply.ErrFenced), "%s gives %v, want ErrFenced", what, err)
}
