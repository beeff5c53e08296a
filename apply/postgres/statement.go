package postgres

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// table is a definition bound to the table that takes its rows.
type table struct {
	sqlName
	def *schema.Table
	// columns follows def's.
	columns []attribute
	packers []postgres.Packer
	// written indexes the columns that the target does not compute itself.
	written []int
	// own are the target's other stored columns.
	own         []string
	indexed     bool
	truncatable bool
	// triggered: a trigger may see each write, so none may be done twice. Those of partitions are not inspected.
	triggered bool
	*learnt
}

// learnt is what writing a table has shown. An early transaction shares it with the one before.
type learnt struct {
	// missed is set once a bare update has not found all its rows.
	missed atomic.Bool

	mu sync.Mutex
	// statements holds what each action runs, by the action, the kind of its arrays and the shape of its rows.
	statements map[string][]statement
}

// statement takes an array for each column in fromNew, and then in fromOld.
type statement struct {
	sql              string
	fromNew, fromOld []int
	// bare, if set, is a faster UPDATE that does the same if it finds every row. It must be planned anew each time, under loopSQL.
	bare string
}

func newTable(def *schema.Table, r *relation) *table {
	t := &table{sqlName: nameOf(def.Name, r.Kind == "p"), def: def, truncatable: r.Truncatable, learnt: &learnt{statements: map[string][]statement{}}}
	t.triggered = r.Triggers || r.Kind == "p"
	has := r.attributes()
	for i, column := range def.Columns {
		a := has[column.Name]
		t.packers = append(t.packers, postgres.PackerOf(a.info, a.Modifier))
		if t.columns = append(t.columns, a); !a.Generated {
			t.written = append(t.written, i)
		}
		delete(has, column.Name)
	}
	for _, a := range r.Columns {
		if _, other := has[a.Name]; other && !a.Generated {
			t.own = append(t.own, a.Name)
		}
	}
	key := keyNames(def)
	t.indexed = slices.ContainsFunc(r.Indexes, func(i index) bool { return len(i.Columns) > 0 && slices.Contains(key, i.Columns[0]) })
	return t
}

// statementsFor returns what a step runs, in order. from is the table of the step's From.
func (t *table) statementsFor(step fold.Step, from *table, typed bool) []statement {
	const typedBit = 0x80
	shape := []byte{byte(step.Action)}
	if typed {
		shape[0] |= typedBit
	}
	if step.Action != fold.Insert && step.Action != fold.Delete {
		shape = fold.AppendShape(shape, step.Rows[0])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.statements[string(shape)]; known != nil {
		return known
	}
	b := builder{table: t, whole: true, typed: typed}
	for i := range t.columns {
		switch {
		case len(shape) > 1 && shape[1+i] != 0:
			b.whole = b.whole && t.columns[i].Generated
		case !t.columns[i].Generated || slices.Contains(t.def.Key, i):
			b.given = append(b.given, i)
		}
	}
	if step.Action == fold.Derive {
		t.statements[string(shape)] = b.derive(from)
	} else {
		t.statements[string(shape)] = b.build(step.Action)
	}
	return t.statements[string(shape)]
}

// updatesBare reports whether a Put is worth trying as a bare update.
func (t *table) updatesBare(step fold.Step) bool {
	return !t.missed.Load() && t.statementsFor(step, t, true)[0].bare != ""
}

// builder writes the statements for rows of one shape. In them t is the table,
// s the new rows, and o the old ones; column i of s or o is named ci.
type builder struct {
	*table
	// given indexes the cells that the rows carry and a statement needs. With whole, none is missing.
	given []int
	whole bool
	// typed: the arrays are of the columns' own types, where those can be packed.
	typed bool
}

func (b builder) build(action fold.Action) []statement {
	rows := b.rows(b.given, 1) + " s"
	switch action {
	case fold.Insert:
		return []statement{{sql: b.insertFrom(rows), fromNew: b.given}}
	case fold.Delete:
		with, using, where := b.find(1)
		if with != "" {
			with = "WITH " + with + " "
		}
		return []statement{{sql: with + "DELETE FROM " + b.only + " t" + prefixed(" USING ", using) + " WHERE " + where, fromNew: b.finding()}}
	case fold.Put:
		return b.put(rows)
	case fold.Bury:
		return []statement{{sql: "UPDATE " + b.only + " t SET " + b.assignments(b.def.Key) + " FROM " + rows + " WHERE " + b.keyMatch("s") + " AND " + b.undeleted(), fromNew: b.given}}
	}
	with, using, where := b.find(len(b.given) + 1)
	from := rows + prefixed(", ", using)
	var sqls []string
	if b.numbered(nil) != nil {
		sqls = append(sqls, b.renumber(with, from, where, nil))
	}
	set := b.assignments(nil)
	switch {
	case set == "":
	case b.def.Keyed():
		sqls = append(sqls, "UPDATE "+b.only+" t SET "+set+" FROM "+from+" WHERE "+where)
	default:
		// A foreign key's cascade may have changed the row already.
		sqls = append(sqls, fmt.Sprintf("WITH %s, u AS (UPDATE %s t SET %s FROM %s WHERE %s RETURNING 1) %s WHERE NOT EXISTS (SELECT FROM u) AND NOT EXISTS (SELECT FROM %s t WHERE %s = %s)",
			with, b.only, set, from, where, b.insertFrom(rows), b.only, b.storedImage(), b.image("s")))
	}
	var statements []statement
	for _, sql := range sqls {
		statements = append(statements, statement{sql: sql, fromNew: b.given, fromOld: b.finding()})
	}
	if b.def.Keyed() {
		// The row may have been absent, or have been moved by a cascade.
		statements = append(statements, b.put(rows)...)
	}
	return statements
}

func (b builder) put(rows string) []statement {
	var statements []statement
	key, where := b.def.Key, b.keyMatch("s")
	if b.numbered(key) != nil {
		statements = append(statements, statement{sql: b.renumber("", rows, where, key), fromNew: b.given})
	}
	_, arrayType := b.packer(b.given[0], b.typed)
	count := "cardinality($1::" + arrayType + ")"
	absent := "NOT EXISTS (SELECT FROM " + b.only + " t WHERE " + where + ")"
	updateWhere := "UPDATE " + b.only + " t SET " + b.assignments(key) + " FROM " + rows + " WHERE "
	update := updateWhere + where
	var sql, bare string
	if b.indexed && !b.triggered && statements == nil && b.assignments(key) != "" {
		bare = updateWhere + join(key, " AND ", func(i int) string { return b.equal(i, "s") })
	}
	switch nothing := b.assignments(key) == ""; {
	case nothing && b.whole:
		sql = b.insertFrom(rows) + " WHERE " + absent
	case nothing:
		sql = mustCount("SELECT FROM "+rows+" WHERE NOT "+absent, count)
	case b.whole:
		// The count spares the second look when every row was there.
		sql = "WITH u AS (" + update + " RETURNING 1) " + b.insertFrom(rows) + " WHERE (SELECT count(*) FROM u) < " + count + " AND " + absent
	default:
		sql = mustHit(update, count)
	}
	return append(statements, statement{sql: sql, bare: bare, fromNew: b.given})
}

// mustHit makes an UPDATE fail, with codeMissed, unless it changes that many
// rows. The server itself then skips the rest of the pipeline, and its COMMIT.
func mustHit(update, rows string) string { return mustCount(update+" RETURNING 1", rows) }

func mustCount(query, rows string) string {
	return "WITH u AS (" + query + ") SELECT ntile((count(*) >= " + rows + ")::int) OVER () FROM u"
}

// rows turns array parameters, from the one numbered first, into a relation.
func (b builder) rows(columns []int, first int) string {
	n := first - 1
	return "(SELECT " + join(columns, ", ", func(i int) string {
		n++
		_, arrayType := b.packer(i, b.typed)
		return fmt.Sprintf("unnest($%d::%s)::%s AS c%d", n, arrayType, b.columns[i].info.Bare, i)
	}) + ")"
}

func (t *table) copySQL() string {
	return "COPY " + t.quoted + " (" + join(t.written, ", ", builder{table: t}.name) + ") FROM STDIN"
}

func (b builder) name(i int) string { return schema.Quote(b.columns[i].Name) }

func (b builder) insertFrom(rows string) string {
	return "INSERT INTO " + b.quoted + " (" + join(b.written, ", ", b.name) + ") OVERRIDING SYSTEM VALUE SELECT " +
		join(b.written, ", ", func(i int) string { return fmt.Sprintf("s.c%d", i) }) + " FROM " + rows
}

func (b builder) assignments(except []int) string {
	set := slices.DeleteFunc(slices.Clone(b.given), func(i int) bool {
		return b.columns[i].Generated || b.columns[i].Numbered || slices.Contains(except, i)
	})
	return join(set, ", ", func(i int) string { return fmt.Sprintf("%s = s.c%d", b.name(i), i) })
}

// keyMatch joins t to other by key. Written with ANY, the join can only look
// each row up in the index: no stale statistics can turn it into a scan.
func (b builder) keyMatch(other string) string {
	return join(b.def.Key, " AND ", func(i int) string {
		info := b.columns[i].info
		if !b.indexed || strings.HasSuffix(info.Bare, "]") {
			return b.equal(i, other)
		}
		return fmt.Sprintf("t.%s %s ANY (ARRAY[%s.c%d])", b.name(i), info.Equals, other, i)
	})
}

func (b builder) equal(i int, other string) string {
	return fmt.Sprintf("t.%s %s %s.c%d", b.name(i), b.columns[i].info.Equals, other, i)
}

// finding indexes the cells by which an old row is found.
func (b builder) finding() []int {
	if b.def.Keyed() {
		return b.def.Key
	}
	return b.given
}

// find gives the clauses that pick the old rows, whose parameters begin at first.
// Rows without a key are compared as text, since not every type has an equality.
func (b builder) find(first int) (with, from, where string) {
	old := b.rows(b.finding(), first) + " o"
	if b.def.Keyed() {
		return "", old, b.keyMatch("o")
	}
	keys, on := "", b.storedImage()+" = o.image"
	if b.indexed {
		keys, on = join(b.def.Key, "", func(i int) string { return fmt.Sprintf(", o.c%d", i) }), on+" AND "+b.keyMatch("o")
	}
	with = fmt.Sprintf("picked AS (SELECT rel, tid FROM (SELECT t.tableoid AS rel, t.ctid AS tid, o.copies, row_number() OVER (PARTITION BY o.image) AS n "+
		"FROM %s t JOIN (SELECT %s AS image, count(*) AS copies%s FROM %s GROUP BY 1%s) o ON %s) x WHERE n <= copies)",
		b.only, b.image("o"), keys, old, keys, on)
	return with, "", "t.ctid = ANY (ARRAY(SELECT tid FROM picked)) AND (t.tableoid, t.ctid) IN (SELECT rel, tid FROM picked)"
}

func (b builder) storedImage() string {
	return "ROW(" + join(b.written, ", ", func(i int) string { return "t." + b.name(i) }) + ")::text"
}

func (b builder) image(of string) string {
	return "ROW(" + join(b.written, ", ", func(i int) string { return fmt.Sprintf("%s.c%d::%s", of, i, b.columns[i].Spelled) }) + ")::text"
}

func (b builder) numbered(except []int) (columns []int) {
	for _, i := range b.given {
		if b.columns[i].Numbered && !slices.Contains(except, i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// renumber deletes and inserts the rows whose identity column changes, which no UPDATE may do.
func (b builder) renumber(with, from, where string, except []int) string {
	differs := join(b.numbered(except), " OR ", func(i int) string { return fmt.Sprintf("t.%s <> s.c%d", b.name(i), i) })
	names, values := join(b.written, ", ", b.name), join(b.written, ", ", func(i int) string {
		if slices.Contains(b.given, i) {
			return fmt.Sprintf("s.c%d", i)
		}
		return "t." + b.name(i)
	})
	for _, name := range b.own {
		names, values = names+", "+schema.Quote(name), values+", t."+schema.Quote(name)
	}
	if with != "" {
		with += ", "
	}
	return fmt.Sprintf("WITH %sd AS (DELETE FROM %s t USING %s WHERE %s AND (%s) RETURNING %s) INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM d",
		with, b.only, from, where, differs, values, b.quoted, names)
}

// emptySQL empties tables in one statement, at whose end foreign keys among them are checked.
func emptySQL(tables []sqlName) string {
	parts := make([]string, len(tables))
	for i, t := range tables {
		parts[i] = fmt.Sprintf("d%d AS (DELETE FROM %s)", i, t.only)
	}
	return "WITH " + strings.Join(parts, ", ") + " SELECT"
}

func join(columns []int, separator string, each func(i int) string) string {
	parts := make([]string, len(columns))
	for n, i := range columns {
		parts[n] = each(i)
	}
	return strings.Join(parts, separator)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
