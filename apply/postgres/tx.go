package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
)

const (
	// bulkRows is where the round trip of a COPY, or a statement of its own for packed rows, begins to pay.
	bulkRows = 200

	// The planner is steered to index look-ups where there is an index, and away
	// from a scan for each row where there is none.
	indexSQL = "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('enable_nestloop', 'on', true)"
	anyJoin  = ", set_config('enable_hashjoin', 'on', true), set_config('enable_mergejoin', 'on', true)"
	probeSQL = indexSQL + anyJoin
	scanSQL  = "SELECT set_config('enable_seqscan', 'on', true), set_config('enable_nestloop', 'off', true)" + anyJoin
	// loopSQL leaves even a plain equality nothing but look-ups.
	loopSQL = indexSQL + ", set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)"
)

// tx sends nothing until it must, so that a small batch takes one round trip with its COMMIT.
type tx struct {
	*session
	target *target
	// steering is the statement that last steered the planner.
	steering string
	// scratch holds parameters only until they are queued, which copies them.
	scratch scratch
}

func (t *target) Begin(ctx context.Context) (apply.Tx, error) {
	s, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	return t.begin(ctx, s)
}

func (t *target) BeginPour(ctx context.Context, def *schema.Table, next func() []schema.Row) (apply.Tx, error) {
	s, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	table, err := s.inspected(def)
	if err != nil {
		return nil, err
	}
	x, err := t.begin(ctx, s)
	if err == nil {
		err = x.insert(ctx, table, next(), next)
	}
	if err != nil {
		return nil, err
	}
	return x, nil
}

func (t *target) begin(ctx context.Context, s *session) (*tx, error) {
	if err := s.queue(ctx, nil, "BEGIN"); err != nil {
		return nil, err
	}
	return &tx{session: s, target: t}, s.queue(ctx, nil, "SET CONSTRAINTS ALL DEFERRED")
}

func (x *tx) Write(ctx context.Context, steps []fold.Step) error {
	var emptied []sqlName
	for i, step := range steps {
		t, err := x.inspected(step.Table)
		if err != nil {
			return err
		}
		switch {
		case step.Action != fold.Truncate:
			err = x.write(ctx, t, step)
		case t.truncatable:
			err = x.queue(ctx, x.explainStep(t, step), "TRUNCATE "+t.only)
		default:
			emptied = append(emptied, t.sqlName)
		}
		if err == nil && emptied != nil && (i+1 == len(steps) || steps[i+1].Action != fold.Truncate) {
			err, emptied = x.queue(ctx, x.explainStep(t, step), emptySQL(emptied)), nil
		}
		if err != nil {
			return err
		}
	}
	return x.collect(ctx)
}

func (x *tx) write(ctx context.Context, t *table, step fold.Step) error {
	if step.Action == fold.Insert && len(step.Rows) >= bulkRows {
		return x.insert(ctx, t, step.Rows, func() []schema.Row { return nil })
	}
	if step.Action == fold.BuryAll {
		at, _ := step.Rows[0].Next()
		return x.queue(ctx, x.explainStep(t, fold.Step{}), t.buryAllSQL(), string(at.Text))
	}
	steering, searched := scanSQL, t
	if step.From != nil {
		searched = x.tables[step.From.Name]
	}
	if searched.indexed {
		steering = probeSQL
	}
	typed := len(step.Rows) >= bulkRows
	if typed && step.Action == fold.Put && t.updatesBare(step) {
		if err := x.update(ctx, t, step); !errors.Is(err, errMissed) {
			return err
		}
	}
	if step.Action != fold.Insert {
		if err := x.steer(ctx, steering); err != nil {
			return err
		}
	}
	for step.Rows = range pieces(step.Rows, searched.indexed) {
		statements, params := t.bind(&x.scratch, step, searched, typed)
		for n, statement := range statements {
			if err := x.queueParams(ctx, x.explainStep(t, step), statement.sql, params[n], binaryFormat); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *tx) steer(ctx context.Context, steering string) error {
	if steering == x.steering {
		return nil
	}
	x.steering = steering
	return x.queue(ctx, nil, steering)
}

// update tries a Put as bare updates. After errMissed, it must be done again in full.
func (x *tx) update(ctx context.Context, t *table, step fold.Step) error {
	if err := x.steer(ctx, loopSQL); err != nil {
		return err
	}
	if err := x.flush(ctx); err != nil {
		return err
	}
	all := x.found + int64(len(step.Rows))
	for step.Rows = range pieces(step.Rows, true) {
		statements, params := t.bind(&x.scratch, step, t, true)
		if err := x.sendOnce(ctx, x.explainStep(t, step), statements[0].bare, params[0]); err != nil {
			return err
		}
	}
	if err := x.flush(ctx); err != nil || x.found >= all {
		return err
	}
	t.missed.Store(true)
	return errMissed
}

// insert copies rows, and then all that next gives: packed as far as they can be, and from there on as text.
func (x *tx) insert(ctx context.Context, t *table, rows []schema.Row, next func() []schema.Row) error {
	if t.packable() {
		if err := x.flush(ctx); err != nil {
			return err
		}
		reader := newPackedReader(t, rows, next)
		if _, err := x.conn.PgConn().CopyFrom(ctx, reader, t.copySQL()+" (FORMAT binary)"); err != nil {
			return x.fail(ctx, x.explainStep(t, fold.Step{}), err)
		}
		if rows = reader.rows; len(rows) == 0 {
			return nil
		}
	}
	return x.copy(ctx, t, "", func(yield func([]schema.Row, error) bool) {
		for len(rows) > 0 && yield(rows, nil) {
			rows = next()
		}
	})
}

func (x *tx) copy(ctx context.Context, t *table, options string, rows schema.Rows) error {
	if err := x.flush(ctx); err != nil {
		return err
	}
	reader := newCopyReader(t, rows)
	_, err := x.conn.PgConn().CopyFrom(ctx, reader, t.copySQL()+options)
	if reader.close(); reader.err != nil {
		x.rollback()
		return reader.err
	}
	if err != nil {
		return x.fail(ctx, x.explainCopy(reader), err)
	}
	return nil
}

func (x *tx) Alter(ctx context.Context, sql []string) error {
	// An ALTER that waits for a long reader would hold up every other behind it.
	if err := x.queue(ctx, nil, "SET LOCAL lock_timeout = '5s'"); err != nil {
		return err
	}
	if err := x.flush(ctx); err != nil {
		return err
	}
	if err := x.exec(ctx, sql); err != nil {
		return fmt.Errorf("follow a schema change with %s: %w; remove what is in its way, and sqlflow goes on by itself", sql[0], x.fail(ctx, nil, err))
	}
	return nil
}

func (x *tx) Commit(ctx context.Context, next apply.State) error {
	m := next.Mark
	if err := x.queueFence(ctx, fenceSQL, m.Epoch, strconv.FormatUint(m.Seq, 10), string(m.Pos), strconv.FormatUint(x.target.seq, 10)); err != nil {
		return err
	}
	if err := x.commit(ctx, next.Records); err != nil {
		return err
	}
	x.target.seq = m.Seq
	return nil
}

func (x *tx) queueFence(ctx context.Context, sql string, more ...string) error {
	return x.queue(ctx, explainFence, sql, append([]string{x.target.opts.ID, strconv.FormatInt(x.target.generation, 10)}, more...)...)
}

func (x *tx) commit(ctx context.Context, records map[schema.TableName]*apply.Record) error {
	for name, record := range records {
		// Only another owner, who was quicker, can be in the way.
		raced := func(context.Context, error) error { return apply.ErrChanged(name) }
		if err := x.queue(ctx, raced, recordSQL, x.target.opts.ID, name.Schema, name.Name, string(record.Standing), record.Encode()); err != nil {
			return err
		}
	}
	if err := x.queue(ctx, explainCommit, "COMMIT"); err != nil {
		return err
	}
	return x.flush(ctx)
}

func (x *tx) Rollback() { x.rollback() }
