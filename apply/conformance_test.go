package apply_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/apply/postgres"
	"sqlflow/apply/sqlite"
	"sqlflow/schema"
	sqlitefile "sqlflow/schema/sqlite"
	"sqlflow/test/pgtest"
	"sqlflow/test/relaytest"
	"sqlflow/test/targettest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, s := range []targettest.Subject{targettest.Postgres(postgres.New), targettest.SQLite(sqlite.New)} {
		t.Run(s.Engine, func(t *testing.T) { targettest.Run(t, s) })
		t.Run("relayed "+s.Engine, func(t *testing.T) {
			s.Wrap = relaytest.Target
			targettest.Run(t, s, "FailedLoads", "Fencing", "Takeover", "Random", "Bookkeeping")
		})
	}
}

// database is an empty database of one engine.
type database struct {
	engine string
	// log is the name there of a keyless table of one number.
	log *schema.Table
	// open makes a target that is closed when the test ends, and make one that is not.
	open, make func(id string) apply.Target
	// sql runs statements, and returns the one value of the last, if any.
	sql    func(text string) string
	locate schema.Locator
}

var logTable = &schema.Table{Name: schema.TableName{Schema: "public", Name: "log"}, Columns: []schema.Column{{ID: 1, Name: "n", Type: schema.Type{Kind: schema.Int, Bits: 64}}}}

var engines = []string{"postgres", "sqlite"}

// eachEngine runs a test on each engine, here and behind a relay.
func eachEngine(t *testing.T, test func(t *testing.T, db database)) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) { test(t, newDatabase(t, engine)) })
		t.Run("relayed "+engine, func(t *testing.T) { test(t, newDatabase(t, engine).relayed(t)) })
	}
}

func (db database) relayed(t *testing.T) database {
	db.open = func(id string) apply.Target { return relaytest.Target(t, func() apply.Target { return db.make(id) }) }
	return db
}

func newDatabase(t *testing.T, engine string) database {
	return newDatabaseIn(t, engine, pgtest.Shared(t))
}

func newDatabaseIn(t *testing.T, engine string, in *pgtest.Server) database {
	db, newTarget := database{engine: engine, log: logTable}, postgres.New
	if engine == "postgres" {
		server := in.Create(t)
		session := server.Open(t)
		db.locate, db.sql = server.Locate, func(text string) string { return session.SQL(t, text) }
	} else {
		path, log := filepath.Join(t.TempDir(), "target.db"), *logTable
		log.Name.Schema = ""
		db.log, db.locate, newTarget = &log, func() (schema.Endpoint, error) { return schema.Endpoint{Path: path}, nil }, sqlite.New
		db.sql = func(text string) (value string) {
			file := must(sqlitefile.Open(path, true))
			defer file.Close()
			if !strings.HasPrefix(text, "SELECT") {
				must(file.Exec(text))
			} else if err := file.QueryRow(text).Scan(&value); err != nil {
				t.Fatal(err)
			}
			return value
		}
	}
	db.make = func(id string) apply.Target {
		return newTarget(apply.Options{ID: id, Label: "target " + id, Locate: db.locate})
	}
	db.open = func(id string) apply.Target {
		target := db.make(id)
		t.Cleanup(target.Close)
		return target
	}
	return db
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(n int) schema.Row { return schema.Row{}.Append(schema.Value([]byte(strconv.Itoa(n)))) }

// rowsThen yields the numbers, and then err if there is one.
func rowsThen(err error, numbers ...int) schema.Rows {
	return func(yield func([]schema.Row, error) bool) {
		for _, n := range numbers {
			if !yield([]schema.Row{number(n)}, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (db database) inspect(t *testing.T, target apply.Target) apply.Found {
	return must(target.Inspect(t.Context(), []apply.Want{{Table: db.log}})).Tables[0]
}

func (db database) load(t *testing.T, target apply.Target, method apply.Method, rows schema.Rows) error {
	found := db.inspect(t, target)
	return target.Load(t.Context(), []apply.Load{{Table: db.log, Identity: found.Identity, Method: method, Takeover: found.Owner != "", Rows: rows,
		Record: &apply.Record{Standing: apply.Owner, Source: logTable}}})
}

// loaded returns a writer with the id a, which has claimed the database and loaded the number 1.
func (db database) loaded(t *testing.T) apply.Target {
	target := db.open("a")
	must(target.Claim(t.Context()))
	if err := db.load(t, target, apply.Create, rowsThen(nil, 1)); err != nil {
		t.Fatal(err)
	}
	db.inspect(t, target)
	return target
}

// add commits the number n as unit n.
func (db database) add(t *testing.T, target apply.Target, n int) error {
	tx := must(target.Begin(t.Context()))
	defer tx.Rollback()
	if err := tx.Write(t.Context(), []fold.Step{{Table: db.log, Action: fold.Insert, Rows: []schema.Row{number(n)}}}); err != nil {
		return err
	}
	return tx.Commit(t.Context(), apply.State{Mark: schema.Mark{Epoch: "e", Seq: uint64(n), Pos: schema.PositionOf(uint64(n))}})
}

func (db database) wantSum(t *testing.T, want int) {
	t.Helper()
	if got := db.sql("SELECT sum(n) FROM log"); got != strconv.Itoa(want) {
		t.Fatalf("the rows add up to %s, want %d", got, want)
	}
}

func TestBookkeepingOfFormat1Opens(t *testing.T) {
	eachEngine(t, func(t *testing.T, db database) {
		db.sql(string(must(os.ReadFile("testdata/format1." + db.engine + ".sql"))))
		target := db.open("0123456789abcdef")
		state := must(target.Claim(t.Context()))
		record := state.Records[db.log.Name]
		want := apply.CatchUp{Mark: schema.Mark{Epoch: "e", Seq: 9, Pos: schema.PositionOf(9)}, Boundary: schema.Boundary{High: schema.PositionOf(12), Horizon: 700, Open: []uint64{698}}}
		if state.Database != "D" || state.Mark.Seq != 7 || record == nil || !cmp.Equal(*record.CatchUp, want) || !schema.SameShape(record.Source, logTable) {
			t.Fatalf("got %+v with %+v", state, record)
		}
		if stored := db.sql("SELECT record FROM " + db.ledger()); record.Encode() != stored {
			t.Errorf("the record was read in part:\n%s\n%s", stored, record.Encode())
		}
		db.inspect(t, target)
		if err := db.add(t, target, 8); err != nil {
			t.Fatal(err)
		}
	})
}
