package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
	"sqlflow/schema/sqlite"
	"sqlflow/test/pgtest"
)

// database is a source or a target of any engine.
type database interface {
	connection() object
	// sql runs statements, and returns the last result as a line a row with | between cells.
	sql(t testing.TB, text string) string
	rowReader
}

type rowReader interface {
	// rows returns a table's own rows, each cell as PostgreSQL prints a value of the column's type.
	rows(t testing.TB, table schema.TableName, columns []column) [][]string
}

type column struct{ name, kind string }

// engine makes empty targets. Every scenario and property runs against each.
type engine struct {
	name   string
	create func(t testing.TB) database
}

var engines = []engine{
	{"postgres", func(t testing.TB) database { return newPostgres(t) }},
	// This user may not switch foreign keys and triggers off.
	{"owner", func(t testing.TB) database {
		db := newPostgres(t)
		owner := db.As(t, "")
		db.SQL(t, fmt.Sprintf("ALTER DATABASE %s OWNER TO %s; ALTER SCHEMA public OWNER TO %[2]s", db.Name, owner.User))
		return pgDatabase{owner}
	}},
	{"sqlite", func(t testing.TB) database { return newSQLite(t) }},
}

func eachEngine(t *testing.T, test func(t *testing.T, e engine), more ...engine) {
	for _, e := range slices.Concat(engines, more) {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

const null = "<NULL>"

type pgDatabase struct{ pgtest.Database }

func newPostgres(t testing.TB, scripts ...string) pgDatabase {
	return pgDatabase{pgtest.Shared(t).Create(t, scripts...)}
}

func (db pgDatabase) connection() object                   { return object{"engine": "postgres", "url": db.URL()} }
func (db pgDatabase) sql(t testing.TB, text string) string { t.Helper(); return db.SQL(t, text) }

func (db pgDatabase) rows(t testing.TB, table schema.TableName, columns []column) [][]string {
	t.Helper()
	session := pgSession{db.Open(t)}
	defer session.Close()
	return session.rows(t, table, columns)
}

// pgSession reads many tables on one connection. Opening one costs the server more than reading a small table.
type pgSession struct{ *pgtest.Session }

func (s pgSession) query(t testing.TB, text string) (rows [][]string) {
	t.Helper()
	raw, err := s.Try("SET search_path = ''; " + text)
	if err != nil {
		t.Fatalf("%v\nin: %.300s", err, text)
	}
	for _, cells := range raw {
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = string(cell); cell == nil {
				row[i] = null
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (s pgSession) columns(t testing.TB, table schema.TableName) (columns []column) {
	for _, row := range s.query(t, `SELECT attname, coalesce(nullif(typbasetype, 0), atttypid)::regtype FROM pg_attribute JOIN pg_type y ON y.oid = atttypid
WHERE attnum > 0 AND NOT attisdropped AND attrelid = `+postgres.Literal(postgres.QuoteTable(table))+"::regclass ORDER BY attnum") {
		columns = append(columns, column{row[0], row[1]})
	}
	return columns
}

func (s pgSession) rows(t testing.TB, table schema.TableName, columns []column) [][]string {
	t.Helper()
	from := postgres.QuoteTable(table)
	if s.SQL(t, "SELECT relkind FROM pg_class WHERE oid = "+postgres.Literal(from)+"::regclass") != "p" {
		from = "ONLY " + from
	}
	return s.query(t, "SELECT "+columnList(columns, "")+" FROM "+from)
}

func columnList(columns []column, prefix string) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = prefix + schema.Quote(c.name)
	}
	return strings.Join(names, ", ")
}

type sqliteDatabase struct{ path string }

func newSQLite(t testing.TB) sqliteDatabase {
	return sqliteDatabase{filepath.Join(t.TempDir(), "a file?.db")}
}

func (db sqliteDatabase) connection() object { return object{"engine": "sqlite", "path": db.path} }

func (db sqliteDatabase) query(t testing.TB, text string) (all [][]any) {
	t.Helper()
	file, err := sqlite.Open(db.path, true)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var rows *sql.Rows
	if rows, err = file.Query(text); err != nil {
		t.Fatalf("%v\nin: %.300s", err, text)
	}
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		values, into := make([]any, len(names)), make([]any, len(names))
		for i := range values {
			into[i] = &values[i]
		}
		if err := rows.Scan(into...); err != nil {
			t.Fatal(err)
		}
		all = append(all, values)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

func (db sqliteDatabase) sql(t testing.TB, text string) string {
	t.Helper()
	var lines []string
	for _, row := range db.query(t, text) {
		cells := make([]string, len(row))
		for i, value := range row {
			if cells[i] = fmt.Sprint(value); value == nil {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func (db sqliteDatabase) rows(t testing.TB, table schema.TableName, columns []column) (rows [][]string) {
	t.Helper()
	// Qualified, a missing column is an error and not a string; with +, the driver converts nothing.
	for _, values := range db.query(t, "SELECT "+columnList(columns, "+t.")+" FROM "+schema.Quote(table.Name)+" t") {
		row := make([]string, len(values))
		for i, value := range values {
			switch v := value.(type) {
			case nil:
				row[i] = null
			case []byte:
				row[i] = fmt.Sprintf(`\x%x`, v)
			default:
				row[i] = fmt.Sprint(v)
			}
			if truth, is := map[any]string{"0": "f", "1": "t"}[row[i]]; is && columns[i].kind == "boolean" {
				row[i] = truth
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// content returns sorted lines. Floats are compared as numbers, since engines print them differently; with byValue, decimals and times too.
func content(t testing.TB, db rowReader, table schema.TableName, columns []column, byValue bool) (lines []string) {
	t.Helper()
	for _, row := range db.rows(t, table, columns) {
		for i, c := range columns {
			if f, err := strconv.ParseFloat(row[i], 64); err == nil && (c.kind == "real" || c.kind == "double precision") {
				row[i] = strconv.FormatFloat(f, 'x', -1, 64)
			} else if byValue {
				row[i] = valueOf(c, row[i])
			}
		}
		lines = append(lines, fmt.Sprintf("%q", row))
	}
	slices.Sort(lines)
	return lines
}

// wantSame demands that the target has exactly the source's rows.
func wantSame(t testing.TB, source pgDatabase, target database, tables ...string) {
	t.Helper()
	from, to := pgSession{source.Open(t)}, rowReader(target)
	defer from.Close()
	if db, is := target.(pgDatabase); is {
		session := pgSession{db.Open(t)}
		defer session.Close()
		to = session
	}
	for _, text := range tables {
		table, err := schema.ParseTableName(text)
		if err != nil {
			t.Fatal(err)
		}
		columns := from.columns(t, table)
		_, byValue := target.(mariaDatabase)
		if want, got := content(t, from, table, columns, byValue), content(t, to, table, columns, byValue); !slices.Equal(want, got) {
			t.Fatalf("%s differs in %v (-source +target):\n%.3000s", table, target.connection(), cmp.Diff(want, got))
		}
	}
}

func want(t testing.TB, db database, query, result string) {
	t.Helper()
	if got := db.sql(t, query); got != result {
		t.Fatalf("%s gives %q, want %q", query, got, result)
	}
}
