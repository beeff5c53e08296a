package apply_test

import (
	"errors"
	"fmt"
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
