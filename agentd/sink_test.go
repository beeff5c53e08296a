package agentd

import (
	"testing"

	"sqlflow/agentd/wire"
	"sqlflow/schema"
	"sqlflow/spool"
)

func TestAFeedSurgesOnlyWhileABacklogAwaitsItsSync(t *testing.T) {
	sp, err := spool.Open(t.TempDir(), spool.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, at := new(reader), uint64(0)
	out, in := newSink(r, sp), surgingFeed{feed{sp, "t"}, &r.unhurried}
	add := func(last bool) func() error {
		return func() error {
			if !out.midUnit {
				at++
			}
			return out.Append(t.Context(), schema.Chunk{Mark: schema.Mark{Pos: schema.PositionOf(at)}, Last: last}, []byte{1})
		}
	}
	flush := func() error { out.Flush(); return nil }
	for _, step := range []struct {
		name    string
		do      func() error
		surging bool
	}{
		{"a unit", add(true), true},
		{"its sync", sp.Sync, false},
		{"the start of a unit, which no sync will show", add(false), false},
		{"its end", add(true), true},
		{"a call for haste, whose sync is worth the wait", flush, true},
		{"that sync", sp.Sync, false},
		{"a fresh unit", add(true), false},
		{"its call for haste", flush, false},
		{"the first unit of a backlog", add(true), false},
		{"its second", add(true), true},
		{"closing", sp.Close, false},
	} {
		if err := step.do(); err != nil || in.Surging() != step.surging {
			t.Errorf("after %s: surging is %t, and the error %v", step.name, in.Surging(), err)
		}
	}
}

func TestASinkAsksForASyncOnceMuchHasComeInWholeUnits(t *testing.T) {
	sp, err := spool.Open(t.TempDir(), spool.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sp.Close() }()
	out := newSink(new(reader), sp)
	out.reader.spec.Store(&wire.Reader{SpoolBytes: 1 << 30})
	half := []schema.Change{{Table: &schema.Table{Columns: make([]schema.Column, 1)}, Op: schema.Insert, New: schema.Row{}.Append(schema.Value(make([]byte, syncBytes/2)))}}
	for i, step := range []struct{ last, asks bool }{{true, false}, {false, false}, {true, true}, {true, false}, {true, true}} {
		if err := out.Append(t.Context(), schema.Chunk{Changes: half, Last: step.last}, []byte{1}); err != nil {
			t.Fatal(err)
		}
		asks := len(out.flush) > 0
		if asks {
			<-out.flush
		}
		if asks != step.asks {
			t.Errorf("chunk %d asks for a sync: %t", i, asks)
		}
	}
}
