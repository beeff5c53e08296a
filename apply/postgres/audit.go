package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

type audit struct {
	// conn holds the snapshot. Rendering goes on beside it, on a connection from caster.
	conn   *pgx.Conn
	caster postgres.Pool
	state  apply.State
	tables map[schema.TableName]*table
}

func (t *target) Audit(ctx context.Context, defs []*schema.Table) (apply.Audit, error) {
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	a := &audit{conn: conn, tables: map[schema.TableName]*table{}}
	a.caster.Dial = t.connect
	if err := a.open(ctx, t, defs); err != nil {
		a.Close()
		return nil, postgres.Classify(err)
	}
	return a, nil
}

func (a *audit) open(ctx context.Context, t *target, defs []*schema.Table) error {
	names, quoted := make([]schema.TableName, len(defs)), make([]string, len(defs))
	for i, def := range defs {
		names[i], quoted[i] = def.Name, postgres.QuoteTable(def.Name)
	}
	// The lock comes before the snapshot, to which a later TRUNCATE would make a table look empty.
	// It gives way sooner than a deadlock is broken, which might cost the writer its transaction.
	_, err := a.conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '900ms'; LOCK TABLE "+
		strings.Join(quoted, ", ")+" IN ACCESS SHARE MODE")
	if err != nil {
		return err
	}
	if a.state, err = t.recall(ctx, a.conn); err != nil {
		return err
	}
	relations, err := readRelations(ctx, a.conn, names)
	if err != nil {
		return err
	}
	for i, def := range defs {
		if relations[i] == nil {
			return apply.ErrChanged(def.Name)
		}
		a.tables[def.Name] = newTable(def, relations[i])
	}
	return nil
}

func (a *audit) State() apply.State { return a.state }

func (a *audit) Rows(ctx context.Context, def *schema.Table) schema.Rows {
	return postgres.CopyRows(ctx, a.conn, def.Columns, a.tables[def.Name].only)
}

func (a *audit) Release() { postgres.Close(a.conn) }

func (a *audit) Close() {
	a.Release()
	a.caster.Close()
}

// verbatim reports whether column i prints every value that it takes as the source does.
func (t *table) verbatim(i int) bool {
	from, to := t.def.Columns[i].Type, t.columns[i].info.Type
	return to.Kind == schema.Text && !to.Padded ||
		t.def.Engine == postgres.Engine && from.Native == to.Native ||
		from.Kind == to.Kind && (to.Kind == schema.Int || to.Kind == schema.Bytes)
}

// Render has the server cast the values of each column whose type is not the source's.
func (a *audit) Render(ctx context.Context, def *schema.Table, rows []schema.Row) ([]schema.Row, error) {
	t := a.tables[def.Name]
	var cast []int
	for i := range def.Columns {
		if !t.verbatim(i) {
			cast = append(cast, i)
		}
	}
	// PostgreSQL has no stray values.
	if len(rows) == 0 || cast == nil && def.Engine == postgres.Engine {
		return rows, nil
	}
	r := renderer{table: t, cast: cast, rows: rows, block: make(schema.Row, 0, sizeOf(rows))}
	if cast == nil {
		for range rows {
			r.next(nil)
		}
		return r.done, nil
	}
	err := a.caster.With(ctx, func(conn *pgx.Conn) error {
		params, _ := t.appendArrays(nil, new(scratch), cast, rows, false)
		result := conn.PgConn().ExecParams(ctx, t.castSQL(cast), params, nil, binaryFormat, nil)
		for result.NextRow() {
			r.next(result.Values())
		}
		_, err := result.Close()
		return err
	})
	if postgres.Refused(err) {
		return nil, fmt.Errorf("the source has a value that the target's column cannot take: %w; change the column's type", err)
	}
	return r.done, err
}

// castSQL casts to the types behind any domains, which might refuse the NULL that stands for an unchanged cell.
func (t *table) castSQL(columns []int) string {
	n := 0
	return "SELECT " + join(columns, ", ", func(i int) string {
		info := t.columns[i].info
		spelled := info.Type.Native
		if info.Custom || spelled == "" || spelled == "text[]" {
			spelled = info.Bare
		}
		n++
		return fmt.Sprintf("unnest($%d::text[])::%s", n, spelled)
	})
}

// renderer puts rows together again from their own cells and those that the server has cast.
type renderer struct {
	table      *table
	cast       []int
	rows, done []schema.Row
	block      schema.Row
	cells      []schema.Cell
}

func (r *renderer) next(values [][]byte) {
	r.cells = r.rows[len(r.done)].Cells(r.cells)
	for n, i := range r.cast {
		if r.cells[i].State == schema.Present {
			r.cells[i].Text = values[n]
		}
	}
	start := len(r.block)
	for i, cell := range r.cells {
		r.block = r.block.Append(r.table.plain(i, cell))
	}
	r.done = append(r.done, slices.Clip(r.block[start:]))
}
