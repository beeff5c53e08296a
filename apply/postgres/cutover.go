package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// buildOrder puts each kind after those that it may rest on.
var buildOrder = []schema.FixtureKind{schema.CustomType, schema.ColumnType, schema.Generated, schema.NotNull, schema.Numbering, schema.Default,
	schema.PrimaryKey, schema.Unique, schema.Exclusion, schema.Check, schema.Index, schema.ForeignKey}

// buildRank also lets a sequence's owner make it, before other columns use it.
func buildRank(f schema.Fixture) int {
	rank := 2 * slices.Index(buildOrder, f.Kind)
	if f.Sequence != nil && !f.Sequence.Owned {
		rank++
	}
	return rank
}

// drafter works out the steps of one cut-over.
type drafter struct {
	schema.Cutover
	tables map[schema.TableName]apply.Outfitted
	// native: the definitions are PostgreSQL's.
	native bool
	// wanted and has hold the source's fixtures and the target's, by table. has takes in the indexes that are planned.
	wanted, has map[schema.TableName][]schema.Fixture
	// present holds the needs and the schemas that the target has, or will have by now.
	present map[string]bool
	// relations gives the relkind of each name that is taken.
	relations map[schema.TableName]string
	// sequences gives the target's name for a sequence of the source.
	sequences map[schema.TableName]schema.TableName
	late      []schema.Step
}

const (
	presentSQL = `
SELECT need FROM unnest($1::text[]) need, split_part(need, ' ', 1) kind, substr(need, length(kind) + 2) name WHERE CASE kind
  WHEN 'extension' THEN EXISTS (SELECT FROM pg_extension WHERE quote_ident(extname) = name)
  WHEN 'function' THEN EXISTS (SELECT FROM pg_proc WHERE oid::regprocedure::text = name)
  WHEN 'type' THEN to_regtype(name) IS NOT NULL
  ELSE to_regcollation(name) IS NOT NULL END
UNION ALL SELECT 'schema ' || nspname FROM pg_namespace`
	takenSQL = `SELECT n.nspname::text, c.relname::text, c.relkind::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname !~ '^pg_'`
)

func (t *target) Draft(ctx context.Context, blueprint schema.Blueprint, tables map[schema.TableName]apply.Outfitted) (schema.Cutover, error) {
	d := &drafter{tables: tables, native: blueprint.Engine == postgres.Engine, wanted: byTable(blueprint.Fixtures),
		present: map[string]bool{}, relations: map[schema.TableName]string{}, sequences: map[schema.TableName]schema.TableName{}}
	err := t.pool.With(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(pgx.Tx) error { return d.look(ctx, conn, blueprint) })
	})
	if err != nil {
		return schema.Cutover{}, fmt.Errorf("look at the target: %w", err)
	}
	fixtures := slices.Clone(blueprint.Fixtures)
	slices.SortStableFunc(fixtures, func(a, b schema.Fixture) int {
		return cmp.Compare(buildRank(a), buildRank(b))
	})
	d.placeSequences(fixtures)
	for _, f := range fixtures {
		d.draft(f)
	}
	d.Steps = append(d.Steps, d.late...)
	return d.Cutover, nil
}

func byTable(fixtures []schema.Fixture) map[schema.TableName][]schema.Fixture {
	grouped := map[schema.TableName][]schema.Fixture{}
	for _, f := range fixtures {
		grouped[f.Table] = append(grouped[f.Table], f)
	}
	return grouped
}

func (d *drafter) look(ctx context.Context, conn *pgx.Conn, blueprint schema.Blueprint) error {
	if _, err := conn.Exec(ctx, "SET LOCAL search_path = ''"); err != nil {
		return err
	}
	has, err := postgres.ReadFixtures(ctx, conn, slices.Collect(maps.Keys(d.tables)))
	if err != nil {
		return err
	}
	d.has = byTable(has)
	var needs []string
	for _, f := range blueprint.Fixtures {
		needs = append(needs, f.Needs...)
	}
	var text string
	rows, _ := conn.Query(ctx, presentSQL, slices.Compact(slices.Sorted(slices.Values(needs))))
	if _, err := pgx.ForEachRow(rows, []any{&text}, func() error { d.present[text] = true; return nil }); err != nil {
		return err
	}
	var name schema.TableName
	rows, _ = conn.Query(ctx, takenSQL)
	_, err = pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &text}, func() error { d.relations[name] = text; return nil })
	return err
}

func (d *drafter) draft(f schema.Fixture) {
	switch f.Kind {
	case schema.CustomType:
		if !d.present[f.String()] && d.possible(f) {
			d.Add(f, append(d.inSchema(f.Table.Schema), f.Definition)...)
			d.present[f.String()] = true
		}
	case schema.ColumnType:
		d.columnType(f)
	case schema.Generated:
		d.generated(f)
	case schema.NotNull:
		if d.own(f, schema.NotNull) == nil {
			d.Add(f, alterColumn(f, "SET NOT NULL"))
		}
	case schema.Numbering:
		d.numbering(f)
	case schema.Default:
		d.columnDefault(f)
	case schema.PrimaryKey:
		d.primaryKey(f)
	default:
		if f = d.translated(f); !d.built(f) && d.possible(f) {
			d.Add(f, d.constraintSQL(f))
		}
	}
}

// possible reports whether the target has all that f needs, and notes the omission if not.
func (d *drafter) possible(f schema.Fixture) bool {
	if !d.native && f.Keys == nil {
		d.Omit(f, apply.OtherEngine)
		return false
	}
	lacking := slices.DeleteFunc(slices.Clone(f.Needs), func(need string) bool { return d.present[need] })
	if len(lacking) > 0 {
		d.Omit(f, "the target lacks "+strings.Join(lacking, " and ")+"; create that there, and run cutover again")
	}
	return len(lacking) == 0
}

// inSchema returns the statement that makes a schema, unless the target has it.
func (d *drafter) inSchema(name string) []string {
	if d.present["schema "+name] {
		return nil
	}
	return []string{createSchemaSQL(name)}
}

// own returns the target's fixture of that kind on f's column, if any.
func (d *drafter) own(f schema.Fixture, kind schema.FixtureKind) *schema.Fixture {
	return d.find(f.Table, func(has schema.Fixture) bool { return has.Kind == kind && has.Name == f.Name })
}

func (d *drafter) find(table schema.TableName, matches func(has schema.Fixture) bool) *schema.Fixture {
	if i := slices.IndexFunc(d.has[table], matches); i >= 0 {
		return &d.has[table][i]
	}
	return nil
}

func alterTable(f schema.Fixture, action string) string {
	return "ALTER TABLE " + postgres.QuoteTable(f.Table) + " " + action
}

func alterColumn(f schema.Fixture, action string) string {
	return alterTable(f, "ALTER COLUMN "+schema.Quote(f.Name)+" "+action)
}

const (
	// buildLockTimeout keeps a step from waiting for ever, with the table's readers queued behind it.
	buildLockTimeout = "30s"
	codeLockTimeout  = "55P03"
)

func (t *target) Build(ctx context.Context, step schema.Step) error {
	return t.pool.With(ctx, func(conn *pgx.Conn) error {
		// Statements that are sent together are one transaction.
		sql := "SELECT set_config('lock_timeout', '" + buildLockTimeout + "', true); " + strings.Join(step.SQL, "; ")
		err := conn.PgConn().Exec(ctx, sql).Close()
		if postgres.Code(err) == codeLockTimeout {
			return schema.Failing("%w; end the transaction that uses the table in the target", err)
		}
		if postgres.Refused(err) {
			return refusal(err)
		}
		return err
	})
}
