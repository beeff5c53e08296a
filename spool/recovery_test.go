package spool

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"sqlflow/schema"
)

// promise is what a spool has told its user.
type promise struct {
	epoch  string
	synced uint64
	held   bool
	acked  uint64
}

// exercise uses every call that touches the disk, and stops at the first error.
func exercise(ctx context.Context, d *disk, p *promise) (s *Spool, err error) {
	steps := []func() error{
		func() error { err := holdHead(s, "target"); p.held = p.held || err == nil; return err },
		func() error {
			huge := schema.Chunk{Changes: []schema.Change{{Table: notes, Op: schema.Insert, New: row(1, strings.Repeat("y", bufferBytes))}}}
			return errors.Join(s.Append(huge, nil), s.Abort())
		},
	}
	for n := uint64(1); n <= 12; n++ {
		steps = append(steps, func() error { return appendUnit(s, n) })
		if n%4 != 0 {
			continue
		}
		steps = append(steps,
			func() error { return s.Sync() },
			func() error { p.synced = n; return readUnits(ctx, s, p.acked, n) },
			func() error { p.acked = n - 1; s.Ack("target", markOf(s, p.acked)); return s.Reclaim() },
			func() error { return s.Close() },
			func() (err error) { s, err = open(d, onDisk); return err },
		)
	}
	if s, err = open(d, onDisk); err == nil {
		p.epoch = s.epoch
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i]()
	}
	return s, err
}

// wantKept opens d, holds it to p, and returns its head.
func wantKept(t *testing.T, d *disk, p promise) uint64 {
	t.Helper()
	s := mustOpen(t, d, onDisk)
	head, _ := s.Head()
	cursor, held := s.Cursors()["target"]
	if head.Seq < p.synced || p.epoch != "" && head.Epoch != p.epoch || p.held && !held || cursor.Mark.Seq > p.acked {
		t.Fatalf("after %+v the head is %v and the cursors are %v", p, head, s.Cursors())
	}
	wantHead(t, s, head.Seq)
	if again, _ := mustOpen(t, d.afterPowerLoss(nil), onDisk).Head(); again != head {
		t.Fatalf("Open showed head %v, but only %v was durable", head, again)
	}
	fill(t, s, head.Seq+5)
	must(t, readUnits(t.Context(), s, p.acked, head.Seq+5))
	return head.Seq
}

func TestEveryCallMayFail(t *testing.T) {
	for _, mode := range []struct{ lands, lasting bool }{{false, false}, {true, false}, {false, true}} {
		for n, tripped := 1, true; tripped; n++ {
			d, calls := newDisk(), 0
			d.lands = mode.lands
			d.before = func(string) error {
				if calls++; calls == n || mode.lasting && calls > n {
					return errInjected
				}
				return nil
			}
			var p promise
			s, err := exercise(t.Context(), d, &p)
			if tripped = calls >= n; err != nil && (!errors.Is(err, errInjected) || schema.RemedyOf(err) != schema.Retry) {
				t.Fatalf("%+v, call %d: %v is not a passing fault", mode, n, err)
			}
			if !tripped && p.synced != 12 {
				t.Fatalf("without a fault it ended at %+v", p)
			}
			wantKept(t, d.afterPowerLoss(nil), p)
			wantKept(t, d.afterPowerLoss(rand.New(rand.NewPCG(uint64(n), 0))), p)
			if s != nil {
				_ = s.Close()
			}
			if d.open != 0 {
				t.Fatalf("%+v, call %d: %d files stay open", mode, n, d.open)
			}
			wantKept(t, d.afterKill(), p)
		}
	}
}

func TestUnsyncedSegmentsMayTearAnywhere(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	fill(t, s, 5)
	for n := uint64(6); n < 30; n++ {
		must(t, appendUnit(s, n))
	}
	p, heads := promise{epoch: s.epoch, synced: 5}, map[uint64]bool{}
	for seed := range uint64(200) {
		heads[wantKept(t, d.afterPowerLoss(rand.New(rand.NewPCG(seed, 0))), p)] = true
	}
	if head := wantKept(t, d.afterKill(), p); len(heads) < 2 || head < 25 {
		t.Errorf("too little survived to prove anything: %v, and %d after a kill", heads, head)
	}
}

func TestTailMayBeCutAtAnyByte(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, Options{})
	ends := []int64{s.synced.offset}
	for n := range uint64(4) {
		fill(t, s, n+1)
		ends = append(ends, s.synced.offset)
	}
	var whole uint64
	for size := ends[0]; size < ends[4]; size++ {
		if size == ends[whole+1] {
			whole++
		}
		torn := d.afterPowerLoss(nil)
		n := torn.files[torn.segments()[0]]
		n.data = n.data[:size]
		if head := wantKept(t, torn, promise{}); head != whole {
			t.Fatalf("%d bytes gave unit %d, want %d", size, head, whole)
		}
	}
}

func TestReopeningFindsTheHeadBehindManyBlocksOfAnUnfinishedUnit(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, Options{})
	fill(t, s, 10_000)
	for range 8 {
		must(t, s.Append(insert(bufferBytes/2, false), nil))
	}
	wantHead(t, mustOpen(t, d.afterKill(), Options{}), 10_000)
}

// closedDisk holds units 1 to last, closed cleanly.
func closedDisk(t *testing.T, last uint64) *disk {
	t.Helper()
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	fill(t, s, last)
	must(t, s.Close())
	return d
}

// damagedUnits fill three segments, the last of them in part.
const damagedUnits = 18

// wantDamage expects Open or Read to report corruption, and to leave the evidence.
func wantDamage(t *testing.T, d *disk, what string) {
	t.Helper()
	before := map[string][]byte{}
	for name, n := range d.files {
		before[name] = bytes.Clone(n.data)
	}
	s, err := open(d, onDisk)
	if err == nil {
		wantHead(t, s, damagedUnits)
		err = readUnits(t.Context(), s, 0, damagedUnits)
		must(t, s.Close())
	}
	if !errors.Is(err, ErrCorrupt) || schema.RemedyOf(err) != schema.Reload {
		t.Fatalf("%s: got %v, want corruption", what, err)
	}
	for name, n := range d.files {
		if !bytes.Equal(n.data, before[name]) {
			t.Fatalf("%s: %s was changed", what, name)
		}
	}
}

func TestDamageToAnySyncedByteIsReported(t *testing.T) {
	d := closedDisk(t, damagedUnits)
	if len(d.segments()) < 3 {
		t.Fatalf("want a segment in the middle, got %v", d.segments())
	}
	for name, n := range d.files {
		for i := range n.data {
			flipped, cut := d.afterPowerLoss(nil), d.afterPowerLoss(nil)
			flipped.files[name].data[i] ^= 1 << (i % 8)
			wantDamage(t, flipped, name+" flipped")
			cut.files[name].data = cut.files[name].data[:i]
			wantDamage(t, cut, name+" cut")
		}
	}
}

func TestMissingAndForeignFilesAreReported(t *testing.T) {
	d, other := closedDisk(t, damagedUnits), closedDisk(t, damagedUnits)
	for _, name := range append(d.segments()[1:], stateName) {
		damaged := d.afterPowerLoss(nil)
		damaged.files[name] = other.files[name]
		wantDamage(t, damaged, name+" of another spool")
		delete(damaged.files, name)
		wantDamage(t, damaged, name+" deleted")
	}
}

func TestFailedSyncRefusesAppendsAndServesReaders(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	fill(t, s, 10)
	must(t, appendUnit(s, 11))
	d.before = func(call string) error { return map[string]error{"sync": errInjected}[call] }
	failure := s.Sync()
	d.before = nil
	for _, err := range []error{failure, appendUnit(s, 12), s.Sync()} {
		if !errors.Is(err, errInjected) {
			t.Fatalf("got %v, want the first failure", err)
		}
	}
	must(t, readUnits(t.Context(), s, 0, 10))
	_ = s.Close()
	wantHead(t, mustOpen(t, d, onDisk), 10)
}

func TestFullDiskOpensAndReclaims(t *testing.T) {
	d := closedDisk(t, 30)
	s := mustOpen(t, d, onDisk)
	must(t, s.Hold("a", markOf(s, 0)))
	must(t, s.Close())

	d.before = func(call string) error { return map[string]error{"write": syscall.ENOSPC}[call] }
	s = mustOpen(t, d, onDisk)
	s.Ack("a", markOf(s, 30))
	if err := s.Reclaim(); !errors.Is(err, syscall.ENOSPC) || len(d.segments()) != 1 {
		t.Fatalf("got %v and %v, want one segment and the reason", err, d.segments())
	}
	wantKept(t, d.afterPowerLoss(nil), promise{epoch: s.epoch, synced: 30, acked: 30})
}

func TestVersion1SampleOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s := mustOpen(t, osFolder(dir), Options{})
	wantHead(t, s, 14)
	if cursors := s.Cursors(); len(cursors) != 2 || cursors["slow"].Mark != markOf(s, 5) || cursors["fast"].Mark != markOf(s, 14) {
		t.Errorf("the cursors are %v", cursors)
	}
	fill(t, s, 16)
	must(t, readUnits(t.Context(), s, 5, 16))
}

func TestNewerFormatIsRefusedAndIsNoDamage(t *testing.T) {
	d := closedDisk(t, 3)
	d.files[stateName].data = withChecksum([]byte(`{"cursors":[],"version":2}`))
	if _, err := open(d, onDisk); schema.RemedyOf(err) != schema.Act || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}
