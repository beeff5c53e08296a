package spool

import (
	"errors"
	"testing"
)

func TestCursorsKeepWhatTheyNeed(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	want := func(seq uint64, durable uint64) {
		t.Helper()
		after := mustOpen(t, d.afterPowerLoss(nil), onDisk)
		if now, stored := s.Cursors()["a"].Mark, after.Cursors()["a"].Mark; now != markOf(s, seq) || stored != markOf(s, durable) {
			t.Fatalf("the cursor is at %v and stored at %v, want %d and %d", now, stored, seq, durable)
		}
	}
	fill(t, s, 10)
	must(t, holdHead(s, "a"))
	want(10, 10)
	fill(t, s, 40)
	want(10, 10)
	s.Ack("a", markOf(s, 30))
	s.Ack("a", markOf(s, 20))
	s.Ack("a", markOf(s, 41))
	s.Ack("absent", markOf(s, 20))
	want(30, 10)
	must(t, s.Hold("a", markOf(s, 8)))
	want(8, 8)
	must(t, s.Hold("a", markOf(s, 20)))
	must(t, s.Reclaim())
	want(20, 20)
	must(t, readUnits(t.Context(), s, 20, 40))
	wantLost(t, s.Check(markOf(s, 8)), "reclaimed")

	must(t, s.Drop("a"))
	if cursors := mustOpen(t, d.afterPowerLoss(nil), onDisk).Cursors(); len(cursors) > 0 || s.Backlog() != 0 {
		t.Errorf("left are %v and a backlog of %d", cursors, s.Backlog())
	}
	s.SetSegmentBytes(1)
	fill(t, s, 41)
	must(t, s.Reclaim())
	if names := d.segments(); len(names) != 1 || names[0] != (&segment{base: 41}).name() {
		t.Errorf("left are %v, want only an empty segment", names)
	}
	wantHead(t, mustOpen(t, d.afterPowerLoss(nil), onDisk), 41)
}

func TestSpentTellsOfASegmentThatTheLastCursorHasLeft(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	must(t, errors.Join(holdHead(s, "a"), holdHead(s, "b")))
	fill(t, s, 40)
	s.Ack("a", markOf(s, 40))
	for n := range uint64(41) {
		s.Ack("b", markOf(s, n))
		told, before := len(s.Spent()) > 0, len(d.segments())
		if told {
			<-s.Spent()
		}
		if must(t, s.Reclaim()); told != (len(d.segments()) < before) {
			t.Errorf("at unit %d it told %t, and %d of %d segments are left", n, told, len(d.segments()), before)
		}
	}
	if len(d.segments()) != 1 || s.Check(markOf(s, 0)) == nil {
		t.Errorf("left are %v", d.segments())
	}
}

func holdHead(s *Spool, name string) error {
	head, _ := s.Head()
	return s.Hold(name, head)
}

func TestFailedHoldIsDurableOnceRepeated(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	d.before = func(string) error { return errInjected }
	if holdHead(s, "a") == nil {
		t.Fatal("Hold succeeded without a disk")
	}
	d.before = nil
	must(t, holdHead(s, "a"))
	if cursors := mustOpen(t, d.afterPowerLoss(nil), onDisk).Cursors(); len(cursors) != 1 {
		t.Errorf("stored are %v", cursors)
	}
}

func TestBacklogIsCloseAndExactAtTheHead(t *testing.T) {
	const last = 6000
	d, opts := newDisk(), Options{SegmentBytes: 300 << 10, MemoryBytes: 1}
	s := mustOpen(t, d, opts)
	must(t, holdHead(s, "a"))
	ends := []int64{s.appended.offset}
	for n := uint64(1); n <= last; n++ {
		must(t, appendUnit(s, n))
		ends = append(ends, s.appended.offset)
	}
	if got := s.Backlog(); got != ends[last]-ends[0] {
		t.Fatalf("the backlog is %d before a sync, want %d", got, ends[last]-ends[0])
	}
	must(t, s.Close())
	s = mustOpen(t, d, opts)
	for n := uint64(250); n <= last; n += 250 {
		must(t, readUnits(t.Context(), s, n-1, min(n+1, last)))
		s.Ack("a", markOf(s, n))
		if over := s.Backlog() - (ends[last] - ends[n]); over < 0 || over > indexBytes || s.Cursors()["a"].Backlog != s.Backlog() {
			t.Fatalf("after unit %d the backlog is off by %d", n, over)
		}
	}
	if got := s.Backlog(); got != 0 {
		t.Errorf("the backlog is %d at the head", got)
	}
}
