package apply_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sqlflow/apply"
	"sqlflow/schema"
)

// beforeTurn has a slice do work once its rows are written, and before it commits.
func beforeTurn(load *apply.Load, work func() error) {
	turn := load.Turn
	load.Turn = func() error {
		if turn == nil {
			return work()
		}
		return errors.Join(work(), turn())
	}
}

// gate holds some slices back for others.
type gate chan struct{}

func (g gate) open() error {
	close(g)
	return nil
}

func (g gate) wait() error {
	select {
	case <-g:
		return nil
	case <-time.After(hangLimit):
		return errors.New("too few slices were in flight")
	}
}

func TestThreeSlicesAreInFlightAgainAndAgain(t *testing.T) {
	t.Parallel()
	r := items{}.rig(t, "postgres", "postgres")
	// The first slice makes the stage, and goes alone. The fifth and sixth need the lanes that others have given back.
	calls, fourth, sixth := 0, make(gate), make(gate)
	r.onLoad = func(loads []apply.Load, load func() error) error {
		switch calls++; calls {
		case 2:
			beforeTurn(&loads[0], fourth.wait)
		case 4:
			beforeTurn(&loads[0], func() error { return errors.Join(fourth.open(), sixth.wait()) })
		case 6:
			beforeTurn(&loads[0], sixth.open)
		}
		return load()
	}
	if err := r.run(); err != nil || calls <= 6 {
		t.Fatalf("after %d transactions: %v", calls, err)
	}
	items{}.wantSame(r)
}

func TestSliceThatCannotCommitTakesTheLaterOnesWithIt(t *testing.T) {
	for broken := 2; broken <= 4; broken++ {
		t.Run(fmt.Sprint("slice ", broken), func(t *testing.T) {
			t.Parallel()
			r := items{}.rig(t, "postgres", "postgres")
			calls, committed, copied := 0, int64(0), make(gate)
			r.onLoad = func(loads []apply.Load, load func() error) error {
				calls++
				slice := calls
				switch slice {
				case 2:
					beforeTurn(&loads[0], copied.wait)
				case 4:
					beforeTurn(&loads[0], copied.open)
				}
				if slice == broken {
					beforeTurn(&loads[0], func() error { return errLink })
				}
				err := load()
				if (err == nil) != (slice < broken) {
					t.Errorf("slice %d ended with %v", slice, err)
				} else if err == nil {
					committed = max(committed, loads[0].Record.Partial.Rows)
				}
				return err
			}
			if err := r.run(); !errors.Is(err, errLink) {
				t.Fatalf("after %d transactions: %v", calls, err)
			}
			if rows := r.to.sql("SELECT count(*) FROM " + r.stage()); rows != fmt.Sprint(committed) {
				t.Errorf("the stage has %s rows, and its record %d", rows, committed)
			}
			r.wantResumed(items{})
		})
	}
}

func TestSliceWhoseSourceBreaksTakesTheLaterOnesWithIt(t *testing.T) {
	t.Parallel()
	r := items{}.rig(t, "postgres", "postgres")
	calls, first, copied := 0, "", make(gate)
	r.onLoad = func(loads []apply.Load, load func() error) error {
		switch calls++; calls {
		case 2:
			first = r.to.sql("SELECT count(*) FROM " + r.stage())
			breakAtEnd(&loads[0], func() { _ = copied.wait() }) // calls tells whether it opened
		case 4:
			beforeTurn(&loads[0], copied.open)
		}
		return load()
	}
	if err := r.run(); !errors.Is(err, errLink) || calls != 4 {
		t.Fatalf("after %d transactions: %v", calls, err)
	}
	if now := r.to.sql("SELECT count(*) FROM " + r.stage()); now != first {
		t.Errorf("the stage has %s rows, and its first slice %s", now, first)
	}
	r.wantResumed(items{})
}

func TestLoadsOfATargetShareFourConnections(t *testing.T) {
	t.Parallel()
	const allowed = 4
	r := items{}.rig(t, "postgres", "postgres")
	names := []string{"item", "second", "third"}
	for _, name := range names[1:] {
		r.from.sql(fmt.Sprintf("CREATE TABLE %s (LIKE item INCLUDING ALL); INSERT INTO %[1]s TABLE item", name))
		table := schema.TableName{Schema: "public", Name: name}
		r.spec.Tables = append(r.spec.Tables, apply.TableSpec{Source: table, Dest: table})
	}
	// No slice that may overlap commits until the loads have taken all that they may, and have had time to take more.
	open, most, full := 0, 0, make(gate)
	r.onLoad = func(loads []apply.Load, load func() error) error {
		if open++; open > most {
			if most = open; most == allowed {
				time.AfterFunc(300*time.Millisecond, func() { close(full) })
			}
		}
		defer func() { open-- }()
		if loads[0].Aside() && loads[0].Identity != "" {
			beforeTurn(&loads[0], full.wait)
		}
		return load()
	}
	if err := r.run(); err != nil || most != allowed {
		t.Fatalf("with %d transactions at once: %v", most, err)
	}
	for _, table := range names {
		query := "SELECT count(*), md5(string_agg(t::text, ',' ORDER BY id)) FROM " + table + " t"
		if want, got := r.from.sql(query), r.to.sql(query); got != want {
			t.Errorf("table %s is %s, want %s", table, got, want)
		}
	}
}

func TestSlicesOfADumpGrowAndThoseOfRowsDoNot(t *testing.T) {
	t.Parallel()
	// A row fills a block, and a cut follows each.
	const table = "CREATE TABLE item(id int PRIMARY KEY, v text) WITH (fillfactor = 10); INSERT INTO item SELECT g, repeat('x', 900) FROM generate_series(1, %d) g"
	for _, c := range []struct {
		rows         int
		filter, want string
	}{
		{rows: 21, want: "[1 3 6 10 14 18 21]"},
		{rows: 10, want: "[1 3 5 7 9 10]"},
		{rows: 5, want: "[1 2 3 4 5]"},
		{rows: 10, filter: "id > 0", want: "[1 2 3 4 5 6 7 8 9 10]"},
	} {
		r := dumpRig(t, fmt.Sprintf(table, c.rows), "")
		r.spec.SliceBytes, r.spec.Tables[0].Rules.Filter = 1, c.filter
		var counts []int64
		r.onLoad = func(loads []apply.Load, load func() error) error {
			err := load()
			if loads[0].Aside() {
				counts = append(counts, loads[0].Record.Partial.Rows)
			}
			return err
		}
		if err := r.run(); err != nil {
			t.Fatal(err)
		}
		r.wantSameText("v")
		if slices.Sort(counts); fmt.Sprint(counts) != c.want {
			t.Errorf("%d rows with the filter %q were committed at %v, want %s", c.rows, c.filter, counts, c.want)
		}
	}
}

func TestOnlyLongSlicesAreReadSideBySide(t *testing.T) {
	t.Parallel()
	for rows, abreast := range map[int]bool{8_000: false, 12_000: true} {
		r := dumpRig(t, fmt.Sprintf("CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, repeat('x', 900) FROM generate_series(1, %d) g", rows), "")
		r.spec.SliceBytes = 1 << 20
		calls, third, beside := 0, make(gate), false
		r.onLoad = func(loads []apply.Load, load func() error) error {
			// A long slice must get as far as to be read. A short one must not even be asked for.
			if calls++; calls == 3 && abreast {
				blocks, open := loads[0].Dump.Blocks, sync.OnceValue(third.open)
				loads[0].Dump.Blocks = func(yield func(schema.Block, error) bool) {
					blocks(func(block schema.Block, err error) bool { return open() == nil && yield(block, err) })
				}
			} else if calls == 3 {
				_ = third.open()
			}
			if calls != 2 {
				return load()
			}
			blocks, patience := loads[0].Dump.Blocks, map[bool]time.Duration{true: hangLimit, false: 300 * time.Millisecond}[abreast]
			loads[0].Dump.Blocks = func(yield func(schema.Block, error) bool) {
				seen := 0
				blocks(func(block schema.Block, err error) bool {
					if seen++; seen == 2 {
						select {
						case <-third:
							beside = true
						case <-time.After(patience):
						}
					}
					return yield(block, err)
				})
			}
			return load()
		}
		if err := r.run(); err != nil || beside != abreast {
			t.Errorf("of %d rows, a slice began while another was being read: %t, with %v", rows, beside, err)
		}
		r.wantSameText("v")
	}
}

func TestSliceThatIsRefusedMidwayIsNotBlamedOnTheSource(t *testing.T) {
	t.Parallel()
	r := dumpRig(t, "CREATE TABLE item(id int PRIMARY KEY, v text); INSERT INTO item SELECT g, repeat('x', 900) FROM generate_series(1, 12000) g", "")
	r.spec.SliceBytes = 1 << 20
	calls, brokenOff, tried := 0, make(gate), make(gate)
	r.onLoad = func(loads []apply.Load, load func() error) error {
		if calls++; calls != 2 && calls != 3 {
			return load()
		}
		blocks := loads[0].Dump.Blocks
		if calls == 3 {
			// It gets the connection that the slice before has left unusable.
			loads[0].Dump.Blocks = func(yield func(schema.Block, error) bool) {
				_ = brokenOff.wait()
				blocks(yield)
				_ = tried.open()
			}
			return load()
		}
		seen := 0
		for _, err := range blocks {
			if seen++; seen == 2 || err != nil {
				break
			}
		}
		_ = brokenOff.open()
		loads[0].Dump = nil
		loads[0].Rows = func(yield func([]schema.Row, error) bool) {
			_ = tried.wait()
			yield(nil, schema.Failing("no room"))
		}
		return load()
	}
	if err := r.run(); err != nil || !strings.Contains(r.logged(), "no room") {
		t.Fatalf("after %d transactions the load did not start over: %v", calls, err)
	}
	r.wantSameText("v")
}
