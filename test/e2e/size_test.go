package e2e

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var fullSize = flag.Bool("full-size", false, "run the tests of size at the sizes that the docs promise")

const (
	// An agent stays within mostMiB, and this many copies of its largest row.
	mostMiB, rowCopies = 256, 6
	// sizeLimit only keeps a broken test from hanging.
	sizeLimit = "30m"
)

func sized(scaled, full int) int {
	if *fullSize {
		return full
	}
	return scaled
}

// bulk is a source with much of something.
type bulk struct {
	tables []string
	// create makes the tables. fill adds their rows for a load, and change works on them for the stream.
	create, fill, change []string
	// digest reads the same in every engine.
	digest string
	rowMiB int
}

func bulkyTransaction(mebibytes int) bulk {
	insert := func(first int) string {
		return fmt.Sprintf("INSERT INTO t SELECT %d + g, repeat(md5(g::text), 32) FROM generate_series(1, %d) g", first, mebibytes<<10)
	}
	return bulk{tables: []string{"public.t"}, create: []string{"CREATE TABLE t(id int PRIMARY KEY, body text)"},
		fill: []string{insert(0)}, change: []string{insert(mebibytes << 10)}, digest: "SELECT count(*), sum(id), sum(length(body)) FROM t"}
}

func bulkyValues(mebibytes int) bulk {
	b := bulk{tables: []string{"public.t"}, create: []string{"CREATE TABLE t(id int PRIMARY KEY, n int, body text)"},
		digest: "SELECT count(*), sum(id * n), sum(length(body)), max(substr(body, 1, 9)) FROM t", rowMiB: mebibytes}
	value := fmt.Sprintf("repeat(md5(g::text), %d)", mebibytes<<15)
	b.fill = []string{"INSERT INTO t SELECT g, 1, " + value + " FROM generate_series(1, 6) g"}
	b.change = []string{"INSERT INTO t SELECT g, 2, " + value + " FROM generate_series(7, 10) g", "UPDATE t SET id = id + 20, n = 3 WHERE id < 3"}
	for _, id := range []int{3, 4, 7} {
		b.change = append(b.change, fmt.Sprintf("UPDATE t SET body = %s FROM (SELECT 30 + %d) s(g) WHERE id = %[2]d", value, id))
	}
	return b
}

func bulkyColumns(rows int) bulk {
	var columns, values []string
	for i := 2; i <= 1600; i++ {
		columns, values = append(columns, fmt.Sprintf("c%d int", i)), append(values, fmt.Sprint("g + ", i))
	}
	insert := func(first int) string {
		return fmt.Sprintf("INSERT INTO t SELECT g, %s FROM generate_series(%d, %d) g", strings.Join(values, ", "), first+1, first+rows)
	}
	return bulk{tables: []string{"public.t"}, create: []string{"CREATE TABLE t(id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")"},
		fill: []string{insert(0)}, digest: "SELECT count(*), sum(id), sum(c2), sum(c800), sum(c1600) FROM t",
		change: []string{insert(rows), "UPDATE t SET c1600 = -id, c800 = NULL WHERE id % 2 = 0", "UPDATE t SET id = -id WHERE id % 5 = 0", "DELETE FROM t WHERE id % 7 = 0"}}
}

func bulkyTables(count int) bulk {
	b := bulk{digest: fmt.Sprintf("SELECT count(*), sum(id), sum(n) FROM t%d", count-1)}
	var change strings.Builder
	for i := range count {
		b.tables, b.create = append(b.tables, fmt.Sprint("public.t", i)), append(b.create, fmt.Sprintf("CREATE TABLE t%d(id int PRIMARY KEY, n int)", i))
		b.fill = append(b.fill, fmt.Sprintf("INSERT INTO t%d SELECT g, %[1]d FROM generate_series(1, 10) g", i))
		fmt.Fprintf(&change, "INSERT INTO t%d VALUES (11, 0); UPDATE t%[1]d SET n = n + id; DELETE FROM t%[1]d WHERE id = 1;", i)
	}
	b.change = []string{change.String()}
	return b
}

// bulkyBacklog is many transactions of 256 KiB.
func bulkyBacklog(mebibytes int) bulk {
	b := bulkyTransaction(0)
	b.change = nil
	for i := range 4 * mebibytes {
		b.change = append(b.change, fmt.Sprintf("INSERT INTO t SELECT %d + g, repeat(md5(g::text), 32) FROM generate_series(1, 256) g", 256*i))
	}
	return b
}

// peakMiB returns the most memory that the server has had resident. It is zero where
// that says nothing: only Linux tells, and the race detector takes far more.
func (f *flow) peakMiB() int {
	f.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.running["server"].Process.Pid))
	if err != nil || racing() {
		return 0
	}
	var kibibytes int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		f.t.Fatal(err)
	}
	return kibibytes >> 10
}

// carry loads b, and then, in a new process, streams the changes that were made while there was none.
func (b bulk) carry(t *testing.T, e engine) (streamMiB int) {
	source, target := newPostgres(t), e.create(t)
	session := source.Open(t)
	f := newFlow(t, source, b.tables...)
	f.target("a", target)
	phase := func(name string, script []string) (peak int) {
		for _, statement := range script {
			session.SQL(t, statement)
		}
		seconds := timed(func() { f.up(); f.run("wait", "p", "--timeout", sizeLimit) })
		peak = f.peakMiB()
		t.Logf("%s: %d MiB, %.0f s", name, peak, seconds)
		if most := mostMiB + rowCopies*b.rowMiB; peak > most {
			t.Errorf("the %s took %d MiB, and not at most %d", name, peak, most)
		}
		want(t, target, b.digest, source.sql(t, b.digest))
		return peak
	}
	phase("load", append(b.create, b.fill...))
	f.stop()
	streamMiB = phase("stream", b.change)
	f.run("verify", "p")
	if f.stop(); strings.Count(f.logs(), "msg=loaded ") != len(b.tables) || strings.Contains(f.logs(), "row by row") {
		t.Error("a table was loaded again, or a batch refused")
	}
	return streamMiB
}

// eachTargetEngine keeps full sizes from running side by side.
func eachTargetEngine(t *testing.T, test func(t *testing.T, e engine)) {
	for _, e := range []engine{engines[0], engines[2]} {
		t.Run(e.name, func(t *testing.T) {
			if !*fullSize {
				t.Parallel()
			}
			test(t, e)
		})
	}
}

func TestSizeKeepsMemoryBounded(t *testing.T) {
	for name, b := range map[string]bulk{
		"transaction": bulkyTransaction(sized(8, 1024)),
		"values":      bulkyValues(sized(2, 100)),
		"columns":     bulkyColumns(sized(50, 5000)),
		"tables":      bulkyTables(sized(30, 2000)),
	} {
		t.Run(name, func(t *testing.T) { eachTargetEngine(t, func(t *testing.T, e engine) { b.carry(t, e) }) })
	}
}

func TestSizeOfTheBacklogLeavesMemoryFlat(t *testing.T) {
	eachTargetEngine(t, func(t *testing.T, e engine) {
		mebibytes := sized(2, 200)
		// A backlog of the scaled size does not even fill the buffers, whose sizes are fixed.
		small := sized(160, 0)
		// A peak depends on where the collections fall, and a small backlog sees only a few. Ten have as many chances as the large one.
		for range sized(1, 10) {
			small = max(small, bulkyBacklog(mebibytes).carry(t, e))
		}
		if large := bulkyBacklog(10*mebibytes).carry(t, e); large > small+small/5 {
			t.Errorf("ten times the backlog took %d MiB after %d", large, small)
		}
	})
}
