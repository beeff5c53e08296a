package apply_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"sqlflow/apply"
	"sqlflow/apply/rules"
	"sqlflow/schema"
)

var loadRounds = flag.Int("load-rounds", 2, "random loads for each pair of engines")

const (
	itemRows = 400
	maskKey  = "the key of the mask"
	// untouched is the n of a row that nothing has changed since the table was filled.
	untouched = "-1"
)

// items describes the table item(id, tag, n, body), and what a target is to make of it.
type items struct {
	uuid, composite, partitioned bool
	// sparse: it has blocks enough for long slices.
	sparse                       bool
	filtered, hashed, softDelete bool
}

func (k items) id(i int) string {
	if sum := sha256.Sum256([]byte(strconv.Itoa(i))); k.uuid {
		return fmt.Sprintf("'%x-%x-%x-%x-%x'", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	}
	return strconv.Itoa(i - itemRows/2)
}

func (k items) key() string {
	if k.composite {
		return "id, tag"
	}
	return "id"
}

// values spells a row. Every fourth has a body that PostgreSQL keeps out of line, and leaves out of updates.
func (k items) values(i int, n string) string {
	return fmt.Sprintf(`%s, '{"%d\,''', %s, '%s'`, k.id(i), i%3, n, strings.Repeat(strconv.Itoa(i%10), []int{2500, 100, 1, 100}[i%4]))
}

// createSQL makes the table in a source, or in a target as its user would.
func (k items) createSQL(db database, hashed bool) string {
	id := "integer"
	if k.uuid {
		id = map[string]string{"postgres": "uuid", "sqlite": "text"}[db.engine]
	}
	if hashed {
		id = "text"
	}
	return fmt.Sprintf("CREATE TABLE item(id %s NOT NULL, tag text NOT NULL, n integer, body text, PRIMARY KEY (%s))", id, k.key())
}

func (k items) rig(t *testing.T, from, to string) *rig {
	source := newDatabase(t, from)
	create, leaves := k.createSQL(source, false), []string{"item"}
	if from == "sqlite" {
		create, leaves = "PRAGMA journal_mode = WAL; "+create, nil
	} else if k.partitioned {
		leaves = []string{"even", "odd"}
		create += ` PARTITION BY HASH (id); CREATE TABLE even PARTITION OF item FOR VALUES WITH (modulus 2, remainder 0);
CREATE TABLE odd PARTITION OF item FOR VALUES WITH (modulus 2, remainder 1)`
	}
	for _, leaf := range leaves {
		if create += "; ALTER TABLE " + leaf + " ALTER body SET STORAGE EXTERNAL"; k.filtered {
			create += ", REPLICA IDENTITY FULL"
		}
		if k.sparse {
			create += ", SET (fillfactor = 10)"
		}
	}
	var rows []string
	for i := range itemRows {
		rows = append(rows, k.values(2*i+i/2%2, untouched))
	}
	source.sql(create + "; INSERT INTO item VALUES (" + strings.Join(rows, "), (") + ")")
	r := newRig(t, source, newDatabase(t, to))
	table := &r.spec.Tables[0].Rules
	if table.SoftDelete = k.softDelete; k.filtered {
		table.Filter = "n < 5"
	}
	if k.hashed {
		table.Masks = map[string]rules.Mask{"id": {Kind: rules.Hash, Key: func() (string, error) { return maskKey, nil }}}
	}
	return r
}

// write changes some rows, each in a transaction of its own. Half of the keys are free to move to.
func (k items) write(r *rig, dice *rand.Rand, count int) {
	var script []string
	for range count {
		i, n, free := dice.IntN(2*itemRows), strconv.Itoa(dice.IntN(10)), k.id(dice.IntN(2*itemRows))
		switch dice.IntN(5) {
		case 0:
			script = append(script, fmt.Sprintf("INSERT INTO item SELECT %s WHERE NOT EXISTS (SELECT 1 FROM item WHERE id = %s)", k.values(i, n), k.id(i)))
		case 1:
			script = append(script, "DELETE FROM item WHERE id = "+k.id(i))
		case 2:
			script = append(script, fmt.Sprintf("UPDATE item SET n = %s WHERE id = %s", n, k.id(i)))
		default:
			script = append(script, fmt.Sprintf("UPDATE item SET id = %s, n = %s WHERE id = %s AND NOT EXISTS (SELECT 1 FROM item WHERE id = %[1]s)", free, n, k.id(i)))
		}
	}
	if count > 0 {
		r.from.sql("BEGIN; " + strings.Join(script, "; COMMIT; BEGIN; ") + "; COMMIT")
	}
}

func rowsOf(db database, where string) []string {
	return slices.Sorted(strings.FieldsSeq(db.list("SELECT id || '|' || tag || '|' || n || '|' || body x FROM item WHERE " + where)))
}

func (k items) wantSame(r *rig) {
	r.t.Helper()
	passes, present := "true", "true"
	if k.filtered {
		passes = r.spec.Tables[0].Rules.Filter
	}
	if k.softDelete {
		present = "_sqlflow_deleted_at IS NULL"
	}
	want := rowsOf(r.from, passes)
	for i := 0; i < len(want) && k.hashed; i++ {
		id, rest, _ := strings.Cut(want[i], "|")
		mac := hmac.New(sha256.New, []byte(maskKey))
		mac.Write([]byte(id))
		want[i] = fmt.Sprintf("%x|%s", mac.Sum(nil), rest)
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, rowsOf(r.to, present)); diff != "" {
		r.t.Fatalf("(-source +target):\n%.3000s", diff)
	}
	if left := r.stages(); left != "" {
		r.t.Errorf("the stage %s is left", left)
	}
}

// readAgain counts the untouched rows that loads have committed more than once.
func (r *rig) readAgain() (again int) {
	for row, times := range r.read {
		if times > 1 && string(schema.Row(row).Cells(nil)[2].Text) == untouched {
			again++
		}
	}
	return again
}

func seedOf(t *testing.T) uint64 {
	seed, err := strconv.ParseUint(os.Getenv("SQLFLOW_SEED"), 10, 64)
	if err != nil {
		seed = uint64(time.Now().UnixNano())
	}
	t.Logf("SQLFLOW_SEED=%d", seed)
	return seed
}

func TestRandomlyInterruptedLoadsAreExactAndReadNoUntouchedRowTwice(t *testing.T) {
	t.Parallel()
	seed := seedOf(t)
	for n := range 4 * *loadRounds {
		from, to := engines[n/2%2], engines[n%2]
		t.Run(fmt.Sprintf("%d/%s to %s", n/4, from, to), func(t *testing.T) {
			t.Parallel()
			loadAtRandom(t, rand.New(rand.NewPCG(seed, uint64(n))), from, to, false)
		})
	}
	for n := range *loadRounds {
		t.Run(fmt.Sprintf("%d/dumped", n), func(t *testing.T) {
			t.Parallel()
			loadAtRandom(t, rand.New(rand.NewPCG(seed, ^uint64(n))), "postgres", "postgres", true)
		})
	}
}

func loadAtRandom(t *testing.T, dice *rand.Rand, from, to string, dumped bool) {
	oneIn := func(n int) bool { return dice.IntN(n) == 0 }
	k := items{uuid: oneIn(2), composite: oneIn(3), partitioned: oneIn(4), filtered: oneIn(3), hashed: oneIn(3), softDelete: oneIn(4)}
	if dumped {
		k.filtered, k.hashed, k.softDelete, k.sparse = false, false, false, true
	}
	r, premade, batch := k.rig(t, from, to), oneIn(3) && !k.softDelete, []int{1000, 1 << 20}[dice.IntN(2)]
	if dumped {
		r.lingers = 20 * time.Millisecond
	}
	relayed := oneIn(3) && !dumped
	if t.Logf("%+v, premade: %t, relayed: %t, batches of %d", k, premade, relayed, batch); relayed {
		r.to = r.to.relayed(t)
	}
	r.spec.BatchBytes = func() int { return batch }
	if premade {
		r.to.sql(k.createSQL(r.to, k.hashed))
	}
	for reload := range int64(2) {
		r.spec.Tables[0].Reload, r.read = reload, map[string]int{}
		var shown []string
		if reload > 0 {
			shown = rowsOf(r.to, "true")
		}
		faults, calls := 0, 0
		r.onLoad = func(loads []apply.Load, load func() error) error {
			if k.write(r, dice, dice.IntN(6)); shown != nil && !slices.Equal(shown, rowsOf(r.to, "true")) {
				t.Error("readers saw the table change before its reload was done")
			}
			if calls++; calls != 3 && (faults >= 6 || !oneIn(5)) {
				return load()
			}
			faults++
			switch last := &loads[len(loads)-1]; dice.IntN(3) {
			case 0:
				return errLink
			case 1:
				breakAtEnd(last, func() {})
			}
			if err := load(); err != nil {
				return err
			}
			return errLink
		}
		for err := r.run(); err != nil; err = r.run() {
			if !errors.Is(err, errLink) {
				t.Fatal(err)
			}
			if k.write(r, dice, dice.IntN(40)); from == "postgres" && oneIn(3) {
				r.from.sql("VACUUM item") // so that new rows fill the gaps before the cut
			}
		}
		k.wantSame(r)
		if again := r.readAgain(); again > 0 || faults == 0 || len(r.read) < itemRows/2 {
			t.Fatalf("after %d faults, %d of %d rows were read again", faults, again, len(r.read))
		}
	}
	if log := r.logged(); strings.Contains(log, "discarding") || !strings.Contains(log, "resuming") {
		t.Error("a load started over, or none was resumed")
	}
	if dumped && r.dumped < itemRows {
		t.Errorf("only %d rows went as dumps", r.dumped)
	}
}

// breakAtEnd makes a load's source fail after its last row, and after pause has returned.
func breakAtEnd(load *apply.Load, pause func()) {
	if load.Rows = thenBroken(load.Rows, pause); load.Dump != nil {
		load.Dump = &schema.Dump{Layout: load.Dump.Layout, Blocks: thenBroken(load.Dump.Blocks, pause)}
	}
}

func thenBroken[T any](all iter.Seq2[T, error], pause func()) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for some, err := range all {
			if !yield(some, err) {
				return
			}
		}
		pause()
		yield(*new(T), errLink)
	}
}
