package sqltarget

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// writer is a transaction, which begins with its first statement.
type writer struct {
	*session
	tx Tx
	// open is the order of the last statement, if more rows may join it.
	open *order
}

// transact runs work in a transaction, and commits it.
func (s *session) transact(ctx context.Context, work func(w *writer) error) error {
	w := &writer{session: s}
	defer w.rollback()
	if err := work(w); err != nil {
		return err
	}
	return w.commit(ctx)
}

func (w *writer) run(ctx context.Context, s Statement) (count int64, err error) {
	if w.open = nil; w.tx == nil {
		tx, err := w.Begin(ctx)
		if err != nil {
			return 0, err
		}
		w.tx = tx
	}
	if count, err = w.tx.Run(ctx, s); err == nil && s.Miss != nil && !w.traits.Late && count != s.Count {
		err = s.Miss
	}
	return count, err
}

func (w *writer) exec(ctx context.Context, statements ...Statement) error {
	for _, s := range statements {
		if _, err := w.run(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// fence fails if a later Claim has replaced this writer, and keeps one from doing so until the commit.
// It follows the rows of a load, so that the stream need not wait for them.
func (w *writer) fence(ctx context.Context) error {
	return w.exec(ctx, w.fenceSQL(pairs{"generation", w.generation}))
}

func (w *writer) commit(ctx context.Context) error {
	if err := w.tx.Ready(ctx); err != nil {
		return err
	}
	if w.traits.Late {
		select {
		case w.turn <- struct{}{}:
			defer func() { <-w.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return w.tx.Commit(ctx)
}

func (w *writer) rollback() {
	if w.tx != nil {
		w.tx.Rollback()
	}
	w.tx, w.open = nil, nil
}

// tx is a transaction of the stream.
type tx struct {
	w *writer
	// failed is its first error, after which it must not commit.
	failed error
}

func (t *target) Begin(ctx context.Context) (apply.Tx, error) {
	s, err := t.session(ctx)
	if err == nil {
		err = s.settleAll(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &tx{w: &writer{session: s}}, nil
}

// try does work unless the transaction has failed.
func (x *tx) try(ctx context.Context, work func() error) error {
	if x.failed != nil {
		return x.failed
	}
	err := work()
	if err == nil {
		return nil
	}
	x.w.rollback()
	if x.failed = x.w.blame(ctx, err); x.w.traits.Late {
		x.failed = apply.Final(x.failed)
	}
	return x.failed
}

func (x *tx) Write(ctx context.Context, steps []fold.Step) error {
	return x.try(ctx, func() error { return x.w.writeSteps(ctx, steps) })
}

// Alter commits each statement by itself. If the records do not follow, the next inspection gives what is left to do.
func (x *tx) Alter(ctx context.Context, sql []string) error {
	if len(sql) == 0 {
		return nil
	}
	return x.try(ctx, func() error {
		if x.w.tx != nil {
			return errors.New("a table cannot be altered in a transaction that has rows")
		}
		var names []schema.TableName
		x.w.mu.Lock()
		for _, name := range sortedNames(x.w.seen) {
			if slices.ContainsFunc(x.w.seen[name].proposed, func(statement string) bool { return slices.Contains(sql, statement) }) {
				names = append(names, name)
			}
		}
		x.w.mu.Unlock()
		return x.w.alter(ctx, names, sql)
	})
}

func (x *tx) Commit(ctx context.Context, next apply.State) error {
	defer x.Rollback()
	return x.try(ctx, func() error {
		w, number := x.w, func(seq uint64) string { return strconv.FormatInt(int64(seq), 10) }
		statements := []Statement{w.fenceSQL(pairs{"epoch", next.Mark.Epoch, "seq", number(next.Mark.Seq), "pos", string(next.Mark.Pos)}, "seq", number(w.seq))}
		var entries []*entry
		for _, name := range sortedNames(next.Records) {
			record := next.Records[name]
			if entries = append(entries, &entry{name: name, standing: record.Standing, record: record.Encode()}); record.Standing != apply.Released {
				continue
			}
			if len(statements) == 1 {
				statements = append(statements, w.queueSQL())
			}
			statements = append(statements, w.update(w.ledger.owners, pairs{"standing", string(apply.Released)}, w.entryKey(name)))
		}
		err := w.exec(ctx, statements...)
		if err == nil {
			err = w.store(ctx, entries, false)
		}
		if err == nil {
			err = w.commit(ctx)
		}
		if err == nil {
			w.seq = next.Mark.Seq
		}
		return err
	})
}

func (x *tx) Rollback() { x.w.rollback() }

// inspected binds a definition to its table as that was last seen.
func (s *session) inspected(def *schema.Table) (t *table, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen[def.Name]
	if seen == nil {
		return nil, apply.ErrUninspected(def.Name)
	}
	if seen.bound == nil || seen.bound.def != def {
		seen.bound, err = s.bind(def, seen.relation)
	}
	return seen.bound, err
}
