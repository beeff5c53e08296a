package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

func (t *target) Load(ctx context.Context, loads []apply.Load) error {
	return t.pool.With(ctx, func(conn *pgx.Conn) error {
		s := newSession(conn)
		defer s.rollback()
		work := t.load
		if loads[0].Aside() {
			work = t.stage
		}
		err := work(ctx, s, loads)
		if postgres.Refused(err) && schema.RemedyOf(err) == schema.Retry {
			err = fmt.Errorf("load table %s: %w", loads[0].Table.Name, refusal(err))
		}
		if err != nil {
			postgres.Close(conn)
		} else {
			s.leave(ctx)
		}
		return err
	})
}

func (t *target) load(ctx context.Context, s *session, loads []apply.Load) error {
	// These commit apart: their locks must not last as long as a load.
	for _, load := range loads {
		if load.Takeover {
			if err := t.takeOver(ctx, s.conn, load.Table.Name); err != nil {
				return err
			}
		}
		if len(load.Ahead) > 0 {
			if err := s.alterAhead(ctx, load); err != nil {
				return err
			}
		}
		if load.Method == apply.Create {
			if err := ensureSchema(ctx, s.conn, load.Table.Name.Schema); err != nil {
				return err
			}
		}
	}
	x, err := t.begin(ctx, s)
	if err != nil {
		return err
	}
	if err := x.flush(ctx); err != nil {
		return err
	}
	if err := x.checkSteps(ctx, loads); err != nil {
		return err
	}
	if err := x.clear(ctx, loads); err != nil {
		return err
	}
	relations, err := readRelations(ctx, s.conn, namesOf(loads))
	if err != nil {
		return err
	}
	records := map[schema.TableName]*apply.Record{}
	for i, load := range loads {
		var found apply.Found
		if (knownTypes{}).compare(apply.Want{Table: load.Table}, relations[i], &found); found.Misfit != "" {
			return schema.Failing("table %s: %s", load.Table.Name, found.Misfit)
		}
		x.tables[load.Table.Name] = newTable(load.Table, relations[i])
		if err := x.fill(ctx, x.tables[load.Table.Name], load); err != nil {
			return err
		}
		load.Record.Identity, records[load.Table.Name] = relations[i].identity(), load.Record
	}
	if err := x.queueFence(ctx, loadFenceSQL); err != nil {
		return err
	}
	for name := range records {
		if err := x.queue(ctx, nil, supersedeReleasedSQL, t.opts.ID, name.Schema, name.Name); err != nil {
			return err
		}
	}
	return x.commit(ctx, records)
}

func namesOf(loads []apply.Load) []schema.TableName {
	names := make([]schema.TableName, len(loads))
	for i, load := range loads {
		names[i] = load.Table.Name
	}
	return names
}

// clear makes each table ready for its rows. It empties with DELETE, under
// which readers go on seeing the old rows until the commit.
func (x *tx) clear(ctx context.Context, loads []apply.Load) error {
	var emptied []sqlName
	var then []string
	for _, load := range loads {
		if load.Method == apply.Create && load.Staged {
			then = append(then, "ALTER TABLE "+postgres.QuoteTable(x.target.stageOf(load.Table.Name, true))+" RENAME TO "+schema.Quote(load.Table.Name.Name))
			continue
		}
		if load.Method == apply.Create {
			types, err := readKnownTypes(ctx, x.conn, []*schema.Table{load.Table})
			if err != nil {
				return err
			}
			then = append(then, types.createSQL(load.Table)[0])
			continue
		}
		name, err := x.lock(ctx, load)
		if err != nil {
			return err
		}
		if load.Method == apply.Replace {
			emptied = append(emptied, name)
		}
		then = append(then, load.Alter...)
	}
	if emptied != nil {
		then = slices.Insert(then, 0, emptySQL(emptied))
	}
	return x.exec(ctx, then)
}

// lock keeps other writers out of an existing table, and proves that it is as it was inspected.
func (x *tx) lock(ctx context.Context, load apply.Load) (sqlName, error) {
	mode := "SHARE ROW EXCLUSIVE"
	if load.Method == apply.Extend || load.Method == apply.Prune {
		mode = "ROW EXCLUSIVE" // the other would wait for autovacuum at every slice
	}
	if err := x.exec(ctx, []string{"LOCK TABLE " + postgres.QuoteTable(load.Table.Name) + " IN " + mode + " MODE"}); err != nil {
		return sqlName{}, err
	}
	relations, err := readRelations(ctx, x.conn, []schema.TableName{load.Table.Name})
	if err != nil {
		return sqlName{}, err
	}
	name, filled := nameOf(load.Table.Name, relations[0].Kind == "p"), false
	if load.Method == apply.Fill {
		filled, err = hasRows(ctx, x.conn, name)
	}
	if filled || relations[0].identity() != load.Identity {
		err = apply.ErrChanged(load.Table.Name)
	}
	return name, err
}

func (x *tx) fill(ctx context.Context, t *table, load apply.Load) error {
	if load.Method == apply.Renew {
		if err := x.renew(ctx, t, load); err != nil {
			return err
		}
	}
	switch {
	case load.History:
		return x.loadHistory(ctx, t, load)
	case load.Method == apply.Prune:
		return x.writeAll(ctx, t, fold.Delete, load.Rows)
	case load.Staged:
		return x.unstage(ctx, t, load)
	case load.Method == apply.Create:
		if err := x.copyLoad(ctx, t, true, load); err != nil {
			return err
		}
		return x.exec(ctx, keySQL(load.Table))
	case load.Method.Overlays() && t.def.Keyed():
		return x.writeAll(ctx, t, fold.Put, load.Rows)
	}
	return x.copyLoad(ctx, t, false, load)
}

func (x *tx) writeAll(ctx context.Context, t *table, action fold.Action, all schema.Rows) error {
	for rows, err := range all {
		if err == nil {
			err = x.write(ctx, t, fold.Step{Table: t.def, Action: action, Rows: rows})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) exec(ctx context.Context, statements []string) error {
	for _, sql := range statements {
		if err := s.conn.PgConn().Exec(ctx, sql).Close(); err != nil {
			return err
		}
	}
	return nil
}
