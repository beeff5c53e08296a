package apply_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sqlflow/apply"
	"sqlflow/schema"
)

// pouring is a target that overlaps and pours.
type pouring struct {
	*overlapping
	// onNext runs before each batch of a pour is asked for.
	onNext func()
	// long counts the pours of several batches that the target has taken whole.
	long atomic.Int32
}

func (p *pouring) BeginPour(ctx context.Context, table *schema.Table, next func() []schema.Row) (apply.Tx, error) {
	var calls atomic.Int32
	tx, err := p.Target.(apply.Pourer).BeginPour(ctx, table, func() []schema.Row {
		calls.Add(1)
		p.onNext()
		return next()
	})
	if err != nil {
		return nil, err
	}
	if calls.Load() > 2 {
		p.long.Add(1)
	}
	return overlappingTx{tx, p.overlapping, false}, nil
}

func (r *rig) pour() *pouring {
	p := &pouring{overlapping: r.overlap(new(apply.Crowd)), onNext: func() {}}
	r.driver = apply.NewDriver(r.spec, p, rigFeed{r.spool}, r)
	return p
}

// diary has a table item(id, n, body, extra), whose last column is of that type.
func diary(t *testing.T, extra string, keyed bool) *rig {
	from := newDatabase(t, "postgres")
	from.sql("CREATE TABLE item(id serial, n int, body text, extra " + extra + "); ALTER TABLE item REPLICA IDENTITY FULL")
	if keyed {
		from.sql("ALTER TABLE item ADD PRIMARY KEY (id)")
	}
	return newRig(t, from, newDatabase(t, "postgres"))
}

// addRun adds a few rows at a time, in that many transactions. The expression for extra may use their number, i.
func addRun(transactions int, extra string) string {
	return fmt.Sprintf(`FOR i IN 1..%d LOOP
INSERT INTO item(n, body, extra) SELECT i, repeat(E'\t\\', g), %s FROM generate_series(0, i %% 3) g; COMMIT; END LOOP;`, transactions, extra)
}

func (r *rig) script(statements string) {
	r.from.sql("DO $$ BEGIN " + statements + " END $$")
	r.awaitCapture()
}

func (r *rig) wantSameDiary() {
	r.t.Helper()
	const all = "SELECT concat_ws('|', id, n, md5(body), md5(extra::text)) x FROM item ORDER BY 1"
	if diff := cmp.Diff(strings.Fields(r.from.list(all)), strings.Fields(r.to.list(all))); diff != "" {
		r.t.Fatalf("(-source +target):\n%.3000s", diff)
	}
}

func TestPouredRunsEndAsTheSourceDoes(t *testing.T) {
	t.Parallel()
	seed := seedOf(t)
	for n, c := range []struct {
		name, extra, value string
		keyed              bool
	}{
		{"packed", "uuid", "gen_random_uuid()", true},
		{"without a key", "numeric", "i / 7.0", false},
		{"as text", "int[]", "ARRAY[i, g]", true},
		{"packed up to a value", "date", "CASE WHEN i % 23 = 0 THEN date '0044-03-15 BC' ELSE date '2000-01-01' + i END", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dice := rand.New(rand.NewPCG(seed, uint64(n)))
			r := diary(t, c.extra, c.keyed)
			p := r.pour()
			var script strings.Builder
			for range 12 * *loadRounds {
				script.WriteString(addRun(1+dice.IntN(80), c.value))
				recent := fmt.Sprintf(" WHERE id %% 5 = %d AND id > (SELECT max(id) - 40 FROM item); COMMIT;", dice.IntN(5))
				script.WriteString([]string{"UPDATE item SET n = -n" + recent, "DELETE FROM item" + recent,
					"INSERT INTO item(n) SELECT generate_series(1, 100); COMMIT;"}[dice.IntN(3)])
			}
			r.script(script.String())
			p.onCommit = func(commit func() error) error {
				switch dice.IntN(12) {
				case 0:
					return errLink
				case 1:
					return errors.Join(commit(), errLink)
				case 2:
					r.driver.Look()
				}
				return commit()
			}
			for err := r.run(); err != nil; err = r.run() {
				if !errors.Is(err, errLink) {
					t.Fatal(err)
				}
			}
			if r.wantSameDiary(); p.long.Load() == 0 {
				t.Error("no pour took several batches")
			}
		})
	}
}

func TestARefusedPourKeepsTheUnitsBeforeTheRowAtFault(t *testing.T) {
	t.Parallel()
	r := diary(t, "int", true)
	p := r.pour()
	r.to.sql("ALTER TABLE item ADD CONSTRAINT refusal CHECK (id <> 150); INSERT INTO item(id) VALUES (100)")
	r.script(addRun(200, "i"))
	if err := r.run(); err == nil || !strings.Contains(err.Error(), `id="150"`) {
		t.Fatalf("got %v", err)
	}
	if got := r.to.sql("SELECT count(n) || ' ' || (max(id) < 150) FROM item WHERE id <= 100 OR id >= 150"); got != "100 true" {
		t.Errorf("of the first 100 rows, and whether none has passed the refused one: %s", got)
	}
	r.to.sql("ALTER TABLE item DROP CONSTRAINT refusal")
	r.finish()
	if r.wantSameDiary(); p.long.Load() == 0 {
		t.Error("no pour took several batches")
	}
}

func TestAPourWhoseConnectionBreaksIsRepeatedOnce(t *testing.T) {
	t.Parallel()
	r := diary(t, "int", false)
	p := r.pour()
	r.script(addRun(200, "i"))
	var calls atomic.Int32
	// The driver does not wait for that call once its connection has gone.
	struck := make(gate)
	p.onNext = func() {
		if calls.Add(1) == 5 {
			defer close(struck)
			r.to.sql("SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ '^sqlflow target'")
		}
	}
	if err := r.run(); err == nil || schema.RemedyOf(err) != schema.Retry {
		t.Fatalf("got %v", err)
	}
	must(0, struck.wait())
	r.finish()
	r.wantSameDiary()
}
