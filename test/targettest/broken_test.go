package targettest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/apply/sqlite"
	"sqlflow/schema"
)

// broken is a sound target but for one flaw.
type broken struct {
	apply.Target
	flaw string
}

// spoil alters values on their way in, and in the rendering too, so that the two still agree.
func (b broken) spoil(rows []schema.Row) (spoiled []schema.Row) {
	for _, row := range rows {
		cells := cellsOf(row)
		for i, cell := range cells {
			switch {
			case b.flaw == "rounds" && cell == "9007199254740993":
				cells[i] = "9007199254740992"
			case b.flaw == "makes NULL of empty text" && cell == "", b.flaw == "makes NULL of NaN" && cell == "NaN":
				cells[i] = null
			case b.flaw == "trims keys" && i == 0:
				cells[i] = strings.TrimRight(cell, " ")
			}
		}
		spoiled = append(spoiled, rowOf(cells...))
	}
	return spoiled
}

func (b broken) Inspect(ctx context.Context, wants []apply.Want) (apply.Inspection, error) {
	if b.flaw == "writes in Inspect" {
		_, _ = b.Claim(ctx)
	}
	inspection, err := b.Target.Inspect(ctx, wants)
	for i, found := range inspection.Tables {
		if b.flaw == "knows a table by its name" && found.Identity != "" && wants[i].Own != "" {
			inspection.Tables[i].Identity = wants[i].Own
		}
		if b.flaw == "gives no default to old rows" {
			inspection.Tables[i].SQL = slices.DeleteFunc(found.SQL, func(sql string) bool { return strings.HasPrefix(sql, "UPDATE") })
		}
	}
	return inspection, err
}

func (b broken) Load(ctx context.Context, loads []apply.Load) error {
	if b.flaw == "commits each table of a load" && len(loads) > 1 {
		return errors.Join(b.Load(ctx, loads[:1]), b.Load(ctx, loads[1:]))
	}
	for i, load := range loads {
		loads[i].Rows = func(yield func([]schema.Row, error) bool) {
			load.Rows(func(rows []schema.Row, err error) bool { return yield(b.spoil(rows), err) })
		}
	}
	return b.Target.Load(ctx, loads)
}

func (b broken) Begin(ctx context.Context) (apply.Tx, error) {
	if b.flaw == "ignores its fence" {
		_, _ = b.Claim(ctx)
	}
	tx, err := b.Target.Begin(ctx)
	return brokenTx{tx, b}, err
}

type brokenTx struct {
	apply.Tx
	broken
}

func (x brokenTx) Write(ctx context.Context, steps []fold.Step) error {
	if x.flaw == "turns the rows round" {
		defer slices.Reverse(steps[0].Rows)
	}
	steps = slices.Clone(steps)
	for i, s := range steps {
		if steps[i].Rows = x.spoil(s.Rows); x.flaw == "deletes all equal rows" && s.Action == fold.Delete {
			steps[i].Rows = slices.Repeat(s.Rows, 10)
		}
	}
	return x.Tx.Write(ctx, steps)
}

func (x brokenTx) Commit(ctx context.Context, next apply.State) error {
	if x.flaw == "stores an older position" {
		next.Mark = markOf(next.Mark.Seq - 1)
	}
	return x.Tx.Commit(ctx, next)
}

func (b broken) Audit(ctx context.Context, tables []*schema.Table) (apply.Audit, error) {
	audit, err := b.Target.Audit(ctx, tables)
	return brokenAudit{audit, b}, err
}

type brokenAudit struct {
	apply.Audit
	target broken
}

func (a brokenAudit) Render(ctx context.Context, t *schema.Table, rows []schema.Row) ([]schema.Row, error) {
	return a.Audit.Render(ctx, t, a.target.spoil(rows))
}

// verdict keeps a check's failure from failing the test.
type verdict struct {
	testing.TB
	failure string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestBrokenTargetsFail(t *testing.T) {
	t.Setenv("SQLFLOW_SEED", "1")
	for _, c := range []struct {
		flaw  string
		check func(*trial)
		want  string
	}{
		{"rounds", values, "alters"},
		{"makes NULL of NaN", values, "want an error"},
		{"makes NULL of empty text", keyless, "alters"},
		{"trims keys", similarKeys, "alters"},
		{"deletes all equal rows", keyless, "too few"},
		{"turns the rows round", keyless, "changed the steps"},
		{"writes in Inspect", bookkeeping, "an empty database has"},
		{"knows a table by its name", remadeTable, "made anew"},
		{"gives no default to old rows", schemaChanges, "too few"},
		{"commits each table of a load", failedLoads, "has stored its record"},
		{"ignores its fence", fencing, "want ErrFenced"},
		{"stores an older position", random, "too many|UNIQUE|lacks row"},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			s := SQLite(func(o apply.Options) apply.Target { return broken{sqlite.New(o), c.flaw} })
			v := &verdict{TB: t}
			x := newTrial(v, s, s.Open(t))
			var check sync.WaitGroup
			check.Go(func() { c.check(x) })
			if check.Wait(); !regexp.MustCompile(c.want).MatchString(v.failure) {
				t.Errorf("the suite says %q, want %q", v.failure, c.want)
			}
		})
	}
}
