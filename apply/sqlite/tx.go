package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/schema/sqlite"
)

// tx writes row by row: in process, a statement has no round trip to save.
type tx struct {
	target   *target
	sql      *sql.Tx
	prepared map[string]*sql.Stmt
	args     []any
	// leave gives up the turn at the file.
	leave func()
}

// exec runs a statement and returns the number of rows that it changed.
func (x *tx) exec(query string, args ...any) (int64, error) {
	statement := x.prepared[query]
	if statement == nil {
		var err error
		if statement, err = x.sql.Prepare(query); err != nil {
			return 0, err
		}
		x.prepared[query] = statement
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (x *tx) Write(ctx context.Context, steps []fold.Step) error {
	for _, step := range steps {
		x.target.mu.Lock()
		t := x.target.tables[step.Table.Name]
		x.target.mu.Unlock()
		if t == nil {
			return apply.ErrUninspected(step.Table.Name)
		}
		if err := x.write(ctx, t, step); err != nil {
			return err
		}
	}
	return nil
}

func (x *tx) write(ctx context.Context, t *table, step fold.Step) error {
	var u update
	query, columns := t.insertSQL, t.written
	switch step.Action {
	case fold.Truncate:
		_, err := x.exec("DELETE FROM " + t.quoted)
		return explain(t, nil, err)
	case fold.BuryAll:
		at, _ := step.Rows[0].Next()
		return explain(t, nil, x.buryAll(t, at))
	case fold.Delete:
		query, columns = t.deleteSQL, t.finding
	case fold.Derive:
		query, columns = deriveSQL(t, step)
	case fold.Put, fold.Move, fold.Bury:
		u = newUpdate(t, step)
	}
	for _, row := range step.Rows {
		var err error
		switch step.Action {
		case fold.Put, fold.Move:
			err = x.put(t, u, step.Old, row)
		case fold.Bury:
			_, err = x.run(t, u.sql, row, t.finding, row, u.set)
		default:
			_, err = x.run(t, query, row, columns, nil, nil)
		}
		if err != nil {
			return explain(t, row, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// update is the statement for the rows of one step.
type update struct {
	sql   string
	set   []int
	whole bool
}

func newUpdate(t *table, step fold.Step) update {
	shape := fold.AppendShape(nil, step.Rows[0])
	set := slices.DeleteFunc(slices.Clone(t.written), func(i int) bool { return shape[i] != 0 })
	u := update{set: set, whole: len(set) == len(t.written)}
	// Setting the key, even to itself, would rewrite its index entry.
	if others := slices.DeleteFunc(slices.Clone(set), func(i int) bool { return slices.Contains(t.def.Key, i) }); step.Action != fold.Move && len(others) > 0 {
		u.set = others
	}
	if u.sql = t.updateSQL(u.set); step.Action == fold.Bury {
		u.sql += " AND " + deletedAt(t.def) + " IS NULL"
	}
	return u
}

func (x *tx) put(t *table, u update, old, row schema.Row) error {
	if old != nil {
		if hit, err := x.run(t, u.sql, old, t.finding, row, u.set); err != nil || hit > 0 {
			return err
		}
	}
	if t.def.Keyed() {
		if hit, err := x.run(t, u.sql, row, t.finding, row, u.set); err != nil || hit > 0 {
			return err
		}
	}
	if !u.whole {
		return apply.Absent(t.def, row)
	}
	_, err := x.run(t, t.insertSQL, row, t.written, nil, nil)
	return err
}

// run executes a statement with some cells of one row, and then some of another.
func (x *tx) run(t *table, query string, first schema.Row, ofFirst []int, second schema.Row, ofSecond []int) (hit int64, err error) {
	if x.args, err = t.appendValues(x.args[:0], ofFirst, first); err != nil {
		return 0, err
	}
	if x.args, err = t.appendValues(x.args, ofSecond, second); err != nil {
		return 0, err
	}
	return x.exec(query, x.args...)
}

func explain(t *table, row schema.Row, err error) error {
	failure, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return err
	}
	if code := failure.Code() & 0xff; row != nil && (code == codes.SQLITE_CONSTRAINT || code == codes.SQLITE_MISMATCH || code == codes.SQLITE_TOOBIG) {
		return apply.Rejected(t.def, row, "", err)
	}
	return fmt.Errorf("table %s: %w", t.def.Name, sqlite.Classify(err))
}

func (x *tx) Alter(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := x.sql.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("run %s: %w", statement, sqlite.Classify(err))
		}
	}
	return nil
}

func (x *tx) Commit(_ context.Context, next apply.State) error {
	defer x.Rollback()
	if err := x.advance(next.Mark); err != nil {
		return sqlite.Classify(err)
	}
	for name, record := range next.Records {
		if err := x.store(name, record); err != nil {
			return sqlite.Classify(err)
		}
	}
	if err := x.sql.Commit(); err != nil {
		// With no remedy named, the driver claims again and so learns what became of it.
		return fmt.Errorf("commit: %s", sqlite.Classify(err).Error())
	}
	x.target.seq = next.Mark.Seq
	return nil
}

func (x *tx) Rollback() {
	_ = x.sql.Rollback() // it may have ended already
	x.leave()
}
