package sqlite

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/sqlite"
)

// stageOf defines a table's stage.
func (x *tx) stageOf(def *schema.Table) *schema.Table {
	stage := *def
	stage.Name.Name = apply.StageName(x.target.opts.ID, def.Name)
	return &stage
}

func (x *tx) checkStep(ctx context.Context, load apply.Load) error {
	if load.Step == 0 {
		return nil
	}
	def, stored := load.Table, ""
	if load.Staged || load.Aside() {
		def = x.stageOf(def)
	}
	err := x.sql.QueryRowContext(ctx, "SELECT coalesce(max(record), '') FROM _sqlflow_tables WHERE target = ? AND name = ?", x.target.opts.ID, def.Name.Name).Scan(&stored)
	return cmp.Or(err, load.CheckStep(stored))
}

// stage works on a stage that stands aside.
func (x *tx) stage(ctx context.Context, load apply.Load) error {
	def := x.stageOf(load.Table)
	if load.Method == apply.Discard {
		return x.dropStage(ctx, def.Name.Name)
	}
	if load.Identity == "" {
		var err error
		if load.Identity, err = x.createStage(ctx, def, load); err != nil {
			return err
		}
	}
	stage, identity, err := x.openStage(ctx, def)
	if err != nil {
		return err
	}
	if load.Record.Identity = identity; identity != load.Identity {
		return apply.ErrStageLost(def.Name)
	}
	if err := x.fill(ctx, stage, load); err != nil {
		return err
	}
	return x.store(def.Name, load.Record)
}

// createStage gives it the affinities of the table that stays, so that values pass between the two as they are.
func (x *tx) createStage(ctx context.Context, def *schema.Table, load apply.Load) (identity string, err error) {
	r, err := readRelation(ctx, x.sql, load.Table.Name.Name)
	if err != nil {
		return "", err
	}
	stage := *def
	if r != nil && !load.Record.Partial.Create {
		stage.Engine, stage.Columns = sqlite.Engine, slices.Clone(def.Columns)
		for i, column := range def.Columns {
			declared := declare(def, i)
			if a, found := r.columns[foldName(column.Name)]; found {
				declared = a.declared
			}
			stage.Columns[i].ID, stage.Columns[i].Type.Native = 0, sqlite.Affinity(declared)
		}
	}
	identity, seal := sealSQL(def)
	return identity, x.Alter(ctx, slices.Concat([]string{"DROP TABLE IF EXISTS " + schema.Quote(def.Name.Name)}, createSQL(&stage), []string{seal}))
}

func (x *tx) openStage(ctx context.Context, def *schema.Table) (stage *table, identity string, err error) {
	r, err := readRelation(ctx, x.sql, def.Name.Name)
	if err != nil {
		return nil, "", err
	}
	if r == nil || len(r.columns) != len(def.Columns) {
		return nil, "", apply.ErrStageLost(def.Name)
	}
	return newTable(def, r), r.identity, nil
}

// promote turns a stage, with its seal, into the table.
func (x *tx) promote(ctx context.Context, def *schema.Table) error {
	// Without the pragma, SQLite renames nothing while a view lacks its table. It outlasts the transaction.
	defer x.sql.Exec("PRAGMA legacy_alter_table = OFF") //nolint:errcheck // setting a flag cannot fail
	name := schema.Quote(def.Name.Name)
	return x.Alter(ctx, []string{"PRAGMA legacy_alter_table = ON", "DROP TABLE IF EXISTS " + name,
		"ALTER TABLE " + schema.Quote(x.stageOf(def).Name.Name) + " RENAME TO " + name})
}

// unstage gives a table the rows of its stage. One that is being created is that stage, renamed.
func (x *tx) unstage(ctx context.Context, t *table, load apply.Load) error {
	def := x.stageOf(load.Table)
	if load.Method != apply.Create {
		stage, _, err := x.openStage(ctx, def)
		if err != nil {
			return err
		}
		if !slices.Equal(stage.affinities, t.affinities) {
			return schema.Failing("table %s would not store values as its stage does", load.Table.Name)
		}
		if err := x.Alter(ctx, t.unstageSQL(stage, load.Method.Overlays())); err != nil {
			return err
		}
	}
	return x.dropStage(ctx, def.Name.Name)
}

// unstageSQL adds the rows of a stage to t, or with overlay puts them there by key.
func (t *table) unstageSQL(stage *table, overlay bool) (statements []string) {
	names := t.list(t.written, "", ", ")
	insert := "INSERT OR ABORT INTO " + t.quoted + " (" + names + ") SELECT " + names + " FROM " + stage.quoted
	if !overlay {
		return []string{insert}
	}
	var match, set []string
	for i, column := range t.def.Columns {
		name := schema.Quote(column.Name)
		if pair := name + " = " + stage.quoted + "." + name; slices.Contains(t.def.Key, i) {
			match = append(match, t.quoted+"."+pair)
		} else if slices.Contains(t.written, i) {
			set = append(set, pair)
		}
	}
	where := " WHERE " + strings.Join(match, " AND ")
	if set != nil {
		statements = append(statements, "UPDATE OR ABORT "+t.quoted+" SET "+strings.Join(set, ", ")+" FROM "+stage.quoted+where)
	}
	return append(statements, insert+" WHERE NOT EXISTS (SELECT 1 FROM "+t.quoted+where+")")
}

func (x *tx) dropStage(ctx context.Context, name string) error {
	if _, err := x.exec("DELETE FROM _sqlflow_tables WHERE target = ? AND name = ?", x.target.opts.ID, name); err != nil {
		return err
	}
	return x.Alter(ctx, []string{"DROP TABLE IF EXISTS " + schema.Quote(name)})
}

func (x *tx) dropStages(ctx context.Context) error {
	var name string
	var names []string
	err := each(ctx, x.sql, "SELECT name FROM _sqlflow_tables WHERE target = ? AND standing = 'staging'", x.target.opts.ID, []any{&name}, func() error {
		names = append(names, name)
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		err = x.dropStage(ctx, names[i])
	}
	return err
}
