package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// A stage has no index, so pruning scans it. So many rows at once are a sign that
// more will follow, and it then gets one until it grows again.
const manyPruned = 50_000

// keyCheck names a stage's constraint against NULL in its key, which spares the building of that key one of its two scans.
const keyCheck = "_sqlflow_key_present"

// stageOf names a table's stage. One that will become the table is made in that
// table's schema, and so with the default privileges there.
func (t *target) stageOf(table schema.TableName, create bool) schema.TableName {
	name := schema.TableName{Schema: ledgerSchema, Name: apply.StageName(t.opts.ID, table)}
	if create {
		name.Schema = table.Schema
	}
	return name
}

// stage works on a stage that stands aside.
func (t *target) stage(ctx context.Context, s *session, loads []apply.Load) error {
	first := loads[0]
	def := *first.Table
	def.Name = t.stageOf(def.Name, first.Record.Partial.Create)
	if first.Method == apply.Extend && first.Identity == "" {
		if err := ensureSchema(ctx, s.conn, def.Name.Schema); err != nil {
			return err
		}
	}
	x, err := t.begin(ctx, s)
	if err == nil {
		err = x.flush(ctx)
	}
	if err == nil && first.Turn == nil {
		err = x.checkSteps(ctx, loads)
	}
	if err != nil {
		return err
	}
	records := map[schema.TableName]*apply.Record{}
	if first.Method == apply.Discard {
		err = t.dropStages(ctx, s.conn, def.Name.Name)
	} else {
		records[def.Name], err = first.Record, x.writeStage(ctx, &def, loads)
	}
	if err == nil && first.Turn != nil {
		if err = first.Turn(); err == nil {
			err = x.checkSteps(ctx, loads)
		}
	}
	if err == nil {
		err = x.queueFence(ctx, loadFenceSQL)
	}
	if err != nil {
		return err
	}
	return x.commit(ctx, records)
}

func (x *tx) checkSteps(ctx context.Context, loads []apply.Load) error {
	for _, load := range loads {
		if load.Step == 0 {
			continue
		}
		name, stored := load.Table.Name, ""
		if load.Staged || load.Aside() {
			name = x.target.stageOf(name, load.Method == apply.Create || load.Aside() && load.Record.Partial.Create)
		}
		err := x.conn.QueryRow(ctx, "SELECT coalesce(max(record), '') FROM _sqlflow.tables WHERE target = $1 AND schema = $2 AND name = $3",
			x.target.opts.ID, name.Schema, name.Name).Scan(&stored)
		if err := cmp.Or(err, load.CheckStep(stored)); err != nil {
			return err
		}
	}
	return nil
}

func (x *tx) writeStage(ctx context.Context, def *schema.Table, loads []apply.Load) error {
	first := loads[0]
	if first.Identity == "" {
		if err := x.createStage(ctx, def, first.Table.Name); err != nil {
			return err
		}
	}
	stage, identity, err := x.openStage(ctx, def)
	if err != nil {
		return err
	}
	if first.Identity != "" && identity != first.Identity {
		return apply.ErrStageLost(def.Name)
	}
	if stage.indexed && first.Method != apply.Prune {
		if err := x.exec(ctx, []string{"DROP INDEX IF EXISTS " + schema.Quote(def.Name.Schema) + "." + indexName(def.Name)}); err != nil {
			return err
		}
	}
	for _, load := range loads {
		if load.Record.Identity = identity; load.Method == apply.Prune {
			err = x.prune(ctx, stage, load.Rows)
		} else {
			err = x.copyLoad(ctx, stage, first.Identity == "", load)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createStage gives it the types of a table that sqlflow makes, but text where the table has that:
// only text keeps the spelling of a value that is not of its column's kind.
func (x *tx) createStage(ctx context.Context, def *schema.Table, table schema.TableName) error {
	relations, err := readRelations(ctx, x.conn, []schema.TableName{table})
	if err != nil {
		return err
	}
	types, err := readKnownTypes(ctx, x.conn, []*schema.Table{def})
	if err != nil {
		return err
	}
	stage := *def
	if stage.Columns = slices.Clone(def.Columns); relations[0] != nil {
		has := relations[0].attributes()
		for i, column := range def.Columns {
			if has[column.Name].info.Type.Kind == schema.Text && column.Type.Kind != schema.Text {
				stage.Columns[i].Type = schema.Type{Kind: schema.Text}
			}
		}
	}
	quoted := postgres.QuoteTable(def.Name)
	present := join(def.Key, " AND ", func(i int) string { return schema.Quote(def.Columns[i].Name) + " IS NOT NULL" })
	return x.exec(ctx, []string{"DROP TABLE IF EXISTS " + quoted, types.createSQL(&stage)[0],
		"ALTER TABLE " + quoted + " ADD CONSTRAINT " + keyCheck + " CHECK (" + present + ")"})
}

func (x *tx) openStage(ctx context.Context, def *schema.Table) (stage *table, identity string, err error) {
	relations, err := readRelations(ctx, x.conn, []schema.TableName{def.Name})
	if err != nil {
		return nil, "", err
	}
	r := relations[0]
	if r == nil || !slices.EqualFunc(r.Columns, def.Columns, func(a attribute, c schema.Column) bool { return a.Name == c.Name }) {
		return nil, "", apply.ErrStageLost(def.Name)
	}
	return newTable(def, r), r.identity(), nil
}

func indexName(stage schema.TableName) string { return schema.Quote(stage.Name + "_key") }

func (x *tx) prune(ctx context.Context, stage *table, rows schema.Rows) error {
	var keys []schema.Row
	for batch, err := range rows {
		if keys = append(keys, batch...); err != nil {
			return err
		}
	}
	if len(keys) >= manyPruned && !stage.indexed {
		columns := join(stage.def.Key, ", ", builder{table: stage}.name)
		if err := x.exec(ctx, []string{"CREATE INDEX " + indexName(stage.def.Name) + " ON " + stage.quoted + " (" + columns + ")"}); err != nil {
			return err
		}
		stage.indexed = true
	}
	return x.write(ctx, stage, fold.Step{Table: stage.def, Action: fold.Delete, Rows: keys})
}

// unstage gives a table the rows of its stage. One that is being created is that stage, renamed.
func (x *tx) unstage(ctx context.Context, t *table, load apply.Load) error {
	def := *load.Table
	def.Name = x.target.stageOf(def.Name, load.Method == apply.Create)
	statements := append(keySQL(load.Table), "ALTER TABLE "+t.quoted+" DROP CONSTRAINT IF EXISTS "+keyCheck)
	if err := x.flush(ctx); err != nil {
		return err
	}
	if load.Method != apply.Create {
		stage, _, err := x.openStage(ctx, &def)
		if err != nil {
			return err
		}
		statements = t.unstageSQL(stage, load.Method.Overlays())
	}
	if err := x.exec(ctx, statements); err != nil {
		return err
	}
	return x.target.dropStages(ctx, x.conn, def.Name.Name)
}

// unstageSQL adds the rows of a stage to t, or with overlay puts them there by key.
func (t *table) unstageSQL(stage *table, overlay bool) (statements []string) {
	// Told of no index, the planner is free to join the two as it sees fit.
	whole := *t
	whole.indexed = false
	b := builder{table: &whole}
	for i := range t.columns {
		if !t.columns[i].Generated || slices.Contains(t.def.Key, i) {
			b.given = append(b.given, i)
		}
	}
	rows := "(SELECT " + join(b.given, ", ", func(i int) string { return fmt.Sprintf("%s AS c%d", b.copied(i, stage), i) }) + " FROM " + stage.only + " t) s"
	if !overlay {
		return []string{b.insertFrom(rows)}
	}
	key, where := t.def.Key, b.keyMatch("s")
	statements = []string{scanSQL}
	if b.numbered(key) != nil {
		statements = append(statements, b.renumber("", rows, where, key))
	}
	if set := b.assignments(key); set != "" {
		statements = append(statements, "UPDATE "+t.only+" t SET "+set+" FROM "+rows+" WHERE "+where)
	}
	return append(statements, b.insertFrom(rows)+" WHERE NOT EXISTS (SELECT FROM "+t.only+" t WHERE "+where+")")
}

// dropStages drops this target's stage of that name, or all, with their records. It needs a transaction.
func (t *target) dropStages(ctx context.Context, conn *pgx.Conn, name string) error {
	rows, _ := conn.Query(ctx, "DELETE FROM _sqlflow.tables WHERE target = $1 AND standing = 'staging' AND $2 IN (name, '') RETURNING schema, name", t.opts.ID, name)
	stages, err := pgx.CollectRows(rows, pgx.RowToStructByPos[schema.TableName])
	for i := 0; i < len(stages) && err == nil; i++ {
		_, err = conn.Exec(ctx, "DROP TABLE IF EXISTS "+postgres.QuoteTable(stages[i]))
	}
	return err
}
