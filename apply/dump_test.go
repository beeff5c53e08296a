package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"sqlflow/apply"
	"sqlflow/apply/rules"
	"sqlflow/schema"
)

// dumpRig has two PostgreSQL databases, after a script in each.
func dumpRig(t *testing.T, inSource, inTarget string) *rig {
	from, to := newDatabase(t, "postgres"), newDatabase(t, "postgres")
	from.sql(inSource)
	to.sql(inTarget + "; SELECT 1")
	return newRig(t, from, to)
}

// wantSameText compares what a column of the two tables prints as.
func (r *rig) wantSameText(column string) {
	r.t.Helper()
	query := "SELECT count(*), md5(string_agg(quote_nullable(concat(" + column + ")) || (" + column + " IS NULL), ',' ORDER BY id)) FROM item"
	if want, got := r.from.sql(query), r.to.sql(query); got != want {
		r.t.Errorf("column %s arrives as %s, want %s", column, got, want)
	}
}

// dumpable has a few values of each type that goes as a dump.
var dumpable = map[string][]string{
	"boolean":          {"t", "f"},
	"smallint":         {"-32768", "32767"},
	"integer":          {"-2147483648", "0"},
	"bigint":           {"-9223372036854775808", "9223372036854775807"},
	"numeric":          {"NaN", "-Infinity", "0.000", "-123456789012345678901234567890.0000000000000000000010"},
	"numeric(12,2)":    {"9999999999.99", "0"},
	"real":             {"NaN", "-0", "1e-45", "3.4028235e38"},
	"double precision": {"Infinity", "-0", "5e-324", "0.30000000000000004"},
	"text":             {"", `\N`, "a\tb\r\n\\.\n", "žluť 🐘", strings.Repeat("long ", 60_000)},
	"varchar(3)":       {"", "äöü", "a "},
	"char(3)":          {"", "a"},
	"bytea":            {`\x`, `\x00ff0a`},
	"uuid":             {"ffffffff-0000-4000-8000-000000000001"},
	"json":             {`{"a": 1,  "a": 1.50}`, "null"},
	"jsonb":            {`{"n": 1e400, "é": [1.50, "\u0001"]}`, "null"},
	"bit(3)":           {"101"},
	"varbit":           {"", "000000001"},
	"date":             {"-infinity", "4713-01-01 BC", "5874897-12-31"},
	"time":             {"24:00", "00:00:00.000001"},
	"timetz":           {"23:59:59.999999-15:59"},
	"timestamp":        {"infinity", "294276-12-31 23:59:59.999999"},
	"timestamptz(3)":   {"-infinity", "1900-01-01 00:00:00.001+05:45"},
	"interval":         {"-178000000 years", "1 mon -1 day 25:00:00.000001"},
	"inet":             {"::ffff:192.0.2.1/100", "192.0.2.1"},
	"cidr":             {"192.0.2.0/24"},
	"macaddr":          {"08:00:2b:01:02:03"},
	"macaddr8":         {"08:00:2b:01:02:03:04:05"},
	"int4range":        {"empty", "(,5]"},
	"int8range":        {"[1,)"},
	"numrange":         {"(1.50,2.0]"},
	"daterange":        {"[2024-02-29,infinity)"},
	"tsrange":          {"(,)"},
	"tstzrange":        {"[2024-01-01 00:00+03,2025-01-01 00:00+00)"},
	"integer[]":        {"{}", "[-1:0][3:4]={{1,NULL},{3,4}}"},
	"varchar(9)[]":     {`{"NULL",NULL,"a,\"b"}`},
	"jsonb[]":          {`{"{\"a\": 1.0}"}`},
	"mood":             {"so so"},
	"positive":         {"7"},
}

func TestDumpCarriesEveryValueExactly(t *testing.T) {
	t.Parallel()
	const rows = 300
	create, values := "CREATE TABLE item(id int PRIMARY KEY", "g"
	for typ, samples := range dumpable {
		// The last of each round is NULL.
		create += fmt.Sprintf(", %s %s", schema.Quote(typ), typ)
		values += fmt.Sprintf(", (ARRAY['%s'])[1 + g %% %d]::%s", strings.Join(samples, "', '"), len(samples)+1, typ)
	}
	const types = "CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);"
	for name, c := range map[string]struct {
		inTarget   string
		sliceBytes int64
	}{
		"whole":                 {},
		"in slices":             {sliceBytes: 64 << 10},
		"into the user's table": {inTarget: types + create + ", mine int DEFAULT 7)", sliceBytes: 64 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := dumpRig(t, fmt.Sprintf("%s %s); INSERT INTO item SELECT %s FROM generate_series(1, %d) g", types, create, values, rows), c.inTarget)
			r.spec.SliceBytes = c.sliceBytes
			if r.finish(); r.dumped != rows || !strings.Contains(r.logged(), fmt.Sprint("rows=", rows)) {
				t.Errorf("%d of %d rows went as dumps, or the log counts them wrong", r.dumped, rows)
			}
			for typ := range dumpable {
				r.wantSameText(schema.Quote(typ))
			}
			if left := r.to.list("SELECT conname::text x FROM pg_constraint WHERE conrelid = 'item'::regclass AND conname ~ 'sqlflow'"); left != "" {
				t.Errorf("the table has the constraints %s", left)
			}
		})
	}
}

func TestWhatADumpCannotCarryGoesAsRows(t *testing.T) {
	t.Parallel()
	const types = "CREATE TYPE mood AS ENUM ('fine'); CREATE TYPE pair AS (m mood, n int); CREATE DOMAIN positive AS int;"
	const generated = "int GENERATED ALWAYS AS (id + 6) STORED"
	ruled := func(with rules.Rules) func(r *rig) { return func(r *rig) { r.spec.Tables[0].Rules = with } }
	for name, c := range map[string]struct {
		from, to, value string
		setUp           func(r *rig)
	}{
		"array of an enum":  {from: "mood[]", to: "mood[]", value: "'{fine}'"},
		"array of a domain": {from: "positive[]", to: "positive[]", value: "'{1}'"},
		"composite":         {from: "pair", to: "pair", value: "'(fine,1)'"},
		"name of an object": {from: "regclass", to: "text", value: "'pg_class'"},
		"money":             {from: "money", to: "money", value: "'1.5'"},
		"wider integer":     {from: "int", to: "bigint", value: "'7'"},
		"as many bytes":     {from: "int", to: "text", value: "'1094861636'"},
		"other text array":  {from: "varchar[]", to: "text[]", value: "'{a}'"},
		"generated":         {from: generated, to: generated, value: "DEFAULT"},
		"filter":            {from: "int", to: "int", value: "'7'", setUp: ruled(rules.Rules{Filter: "id > 0"})},
		"excluded column":   {from: "int", to: "int", value: "'7'", setUp: ruled(rules.Rules{Exclude: []string{"secret"}})},
		"relay":             {from: "int", to: "int", value: "'7'", setUp: func(r *rig) { r.to = r.to.relayed(r.t) }},
	} {
		t.Run(name, func(t *testing.T) {
			create := types + "CREATE TABLE item(id int PRIMARY KEY, secret text, v %s);"
			r := dumpRig(t, fmt.Sprintf(create+"INSERT INTO item VALUES (1, 's', %s)", c.from, c.value), fmt.Sprintf(create, c.to))
			if c.setUp != nil {
				c.setUp(r)
			}
			calls := 0
			r.onLoad = func(_ []apply.Load, load func() error) error { calls++; return load() }
			if err := r.run(); err != nil || r.dumped > 0 || calls != 1 {
				t.Fatalf("%d transactions, and %d rows as dumps: %v", calls, r.dumped, err)
			}
			r.wantSameText("v")
		})
	}
}

func TestRefusedRowOfADumpIsNamed(t *testing.T) {
	t.Parallel()
	for _, sliceBytes := range []int64{0, 16 << 10} {
		r := dumpRig(t, "CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, repeat('x', 100 + g / 2000) FROM generate_series(1, 2000) g",
			"CREATE TABLE item(id int PRIMARY KEY, v varchar(100))")
		r.spec.SliceBytes = sliceBytes
		var offered []bool
		r.onLoad = func(loads []apply.Load, load func() error) error {
			offered = append(offered, loads[0].Dump != nil)
			return load()
		}
		err := r.run()
		if schema.RemedyOf(err) != schema.Repair || !strings.Contains(err.Error(), `table public.item, row (id="2000"), column "v"`) || !offered[0] {
			t.Errorf("got %v, with dumps in the transactions %v", err, offered)
		}
	}
}

func TestMergeOfManyRowsFiresATriggerOnceForEach(t *testing.T) {
	t.Parallel()
	const fill = "CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, '%s' FROM generate_series(1, 1000, %d) g;"
	r := dumpRig(t, fmt.Sprintf(fill, "new", 1), fmt.Sprintf(fill, "old", 2)+`CREATE TABLE fired(id int);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.fired VALUES (NEW.id); RETURN NEW; END';
CREATE TRIGGER mine AFTER INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE item ENABLE ALWAYS TRIGGER mine`)
	r.spec.Foreign, r.spec.SliceBytes = apply.Merge, 0
	r.finish()
	r.wantSameText("v")
	if fired := r.to.sql("SELECT count(*) FROM fired"); fired != "1000" {
		t.Errorf("the trigger fired %s times for 1000 rows", fired)
	}
}
