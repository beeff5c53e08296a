package sqltarget

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// clear makes way for a load.
func (w *writer) clear(ctx context.Context, l *loading) error {
	switch t := l.into; {
	case l.Method == apply.Replace:
		return w.empty(ctx, t, "1 = 1")
	case l.Method != apply.Renew:
		return nil
	case t.def.Keyed():
		return w.buryAll(ctx, t, fold.TimeCell(l.At))
	default:
		return w.empty(ctx, t, w.Quote(t.last().Name)+" IS NULL")
	}
}

// fill writes the rows of one of the tables.
func (w *writer) fill(ctx context.Context, l *loading, tables []*loading) error {
	t := l.into
	if l.History {
		if l.From == nil {
			return nil
		}
		i := slices.IndexFunc(tables, func(from *loading) bool { return from.Table.Name == l.From.Name })
		if i < 0 {
			return fmt.Errorf("the history %s is loaded without its table", l.Table.Name)
		}
		return w.addVersions(ctx, l, tables[i].into)
	}
	for _, load := range l.loads {
		o := t.order(Insert, nil, t.written)
		if load.Method == apply.Prune {
			o = t.order(Delete, t.def.Key, nil)
		} else if load.Method.Overlays() && t.def.Keyed() {
			o = t.order(Upsert, t.def.Key, t.others)
		}
		if load.Staged {
			return w.unstage(ctx, o, l.stage)
		}
		for rows, err := range load.Tallied() {
			if err == nil && len(rows) > 0 {
				err = w.sendOrName(ctx, o, rows)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sendOrName sends rows. If the server refuses them, it sends them again one by one, to name the row at fault.
func (w *writer) sendOrName(ctx context.Context, o *order, rows []schema.Row) error {
	marked := w.traits.Savepoint != "" && len(rows) > 1
	if marked {
		if err := w.exec(ctx, Statement{SQL: w.traits.Savepoint}); err != nil {
			return err
		}
	}
	_, err := w.send(ctx, o, rows)
	if err == nil || !marked {
		return err
	}
	if _, refused := w.Refusal(err); refused && w.exec(ctx, Statement{SQL: w.traits.Undo}) == nil {
		for i := range rows {
			if _, err := w.send(ctx, o, rows[i:i+1]); err != nil {
				return err
			}
		}
	}
	return err
}

// unstage carries out an order for the rows of a stage. A table that is being made is its stage.
func (w *writer) unstage(ctx context.Context, o *order, stage *table) error {
	if o.t == stage {
		return nil
	}
	var columns []*Column
	for n, i := range o.cells {
		if columns = append(columns, stage.columns[i]); stage.columns[i].Spelled != o.Fields[n].Spelled {
			return schema.Failing("table %s would not store values as its stage does", o.t.def.Name)
		}
	}
	c := o.Change
	c.Source = "(SELECT " + aliased(w, "", columns) + " FROM " + w.Table(stage.Name) + ")"
	if _, err := w.run(ctx, Statement{Change: &c, Table: c.Table.Name}); err != nil {
		return fmt.Errorf("table %s: %w", o.t.def.Name, err)
	}
	return nil
}

// addVersions adds a version for each row that was just loaded and is not deleted, numbered on from the last.
func (w *writer) addVersions(ctx context.Context, l *loading, from *table) error {
	t, own := l.into, len(l.Table.Columns)-fold.HistoryColumns
	var columns []*Column
	var values []string
	for _, i := range t.written {
		value, err := "", error(nil)
		switch i {
		case own:
			value, err = w.literal(t.def, i, t.columns[i], schema.Value([]byte("load")))
		case own + 1:
			value = strconv.FormatInt(l.lastSeq, 10) + " + " + w.traits.RowNumber
		case own + 2:
			value, err = w.literal(t.def, i, t.columns[i], fold.TimeCell(l.At))
		default:
			value = convert(w, w.Quote(from.columns[i].Name), from.columns[i], t.columns[i])
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", t.def.Name, err)
		}
		columns, values = append(columns, t.columns[i]), append(values, value+" AS "+Field(len(values)))
	}
	source := "SELECT " + strings.Join(values, ", ") + " FROM " + w.Table(from.Name)
	if len(from.columns) > own {
		source += " WHERE " + w.Quote(from.last().Name) + " IS NULL"
	}
	c := &Change{Verb: Insert, Table: t.Relation, Fields: columns, Set: upTo(len(columns)), Source: "(" + source + ")"}
	if _, err := w.run(ctx, Statement{Change: c, Table: t.Name}); err != nil {
		return fmt.Errorf("table %s: %w", t.def.Name, err)
	}
	return nil
}

func seqColumn(history *table) *Column { return history.columns[len(history.columns)-2] }

func (s *session) lastSeqSQL(history *table) string {
	return "SELECT COALESCE(MAX(" + s.Quote(seqColumn(history).Name) + "), 0) AS " + s.Quote(seqColumn(history).Name) + " FROM " + s.Table(history.Name)
}

func (s *session) lastSeq(ctx context.Context, history *table) (seq int64, err error) {
	var text string
	err = s.scan(ctx, s, []field{{"h", seqColumn(history), &text}}, "("+s.lastSeqSQL(history)+") h", func() (err error) {
		seq, err = strconv.ParseInt(text, 10, 64)
		return err
	})
	return seq, err
}
