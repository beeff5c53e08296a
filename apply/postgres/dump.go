package postgres

import (
	"context"
	"fmt"

	"sqlflow/apply"
	"sqlflow/schema/postgres"
)

// copyLoad adds a load's rows to t: its dump if t's columns read that as it was written.
func (x *tx) copyLoad(ctx context.Context, t *table, freeze bool, load apply.Load) error {
	if load.Dump == nil || load.Dump.Layout != x.layout(t) {
		if freeze {
			return x.copy(ctx, t, " (FREEZE)", load.Tallied())
		}
		return x.copy(ctx, t, "", load.Tallied())
	}
	if err := x.flush(ctx); err != nil {
		return err
	}
	// The next slice begins once this is being read. If it got the lock first, a waiter between the two would hold up both for good.
	if err := x.exec(ctx, []string{"LOCK TABLE " + t.quoted + " IN ROW EXCLUSIVE MODE"}); err != nil {
		return err
	}
	reader := newDumpReader(load.Dump)
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary, FREEZE %t)", t.quoted, postgres.QuoteColumns(t.def.Columns), freeze)
	tag, err := x.conn.PgConn().CopyFrom(ctx, reader, sql)
	if unread := reader.close(); unread != nil {
		x.rollback()
		return unread
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.def.Name, x.fail(ctx, nil, err))
	}
	if partial := load.Record.Partial; partial != nil {
		partial.Rows += tag.RowsAffected()
	}
	return nil
}

// layout is that of the dumps which t takes, if any.
func (x *tx) layout(t *table) string {
	if len(t.written) < len(t.columns) {
		return ""
	}
	types := make([]postgres.TypeInfo, len(t.columns))
	for i, column := range t.columns {
		types[i] = column.info
	}
	return postgres.Layout(postgres.Version(x.conn.PgConn()), types)
}
