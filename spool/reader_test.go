package spool

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"sqlflow/schema"
)

func insert(size int, last bool) schema.Chunk {
	return schema.Chunk{Last: last, Changes: []schema.Change{{Table: notes, Op: schema.Insert, New: row(1, strings.Repeat("z", size))}}}
}

func TestReadersSeeOnlyWholeSyncedUnits(t *testing.T) {
	for _, opts := range []Options{{}, onDisk} {
		synctest.Test(t, func(t *testing.T) {
			s := mustOpen(t, newDisk(), opts)
			var seen int
			var end error
			go func() {
				for group, err := range s.Read(t.Context(), markOf(s, 0)) {
					seen, end = seen+len(group), err
				}
			}()
			step := func(err error, want int) {
				t.Helper()
				must(t, err)
				if synctest.Wait(); seen != want {
					t.Fatalf("the reader saw %d chunks, want %d", seen, want)
				}
			}
			step(appendUnit(s, 1), 0)
			step(s.Append(insert(bufferBytes, false), nil), 0)
			step(s.Sync(), 2)
			step(s.Append(insert(1, true), nil), 2)
			step(s.Sync(), 4)
			step(s.Close(), 4)
			if !errors.Is(end, errClosed) || !errors.Is(appendUnit(s, 3), errClosed) || !errors.Is(s.Reclaim(), errClosed) {
				t.Errorf("a closed spool goes on; its reader ended with %v", end)
			}
		})
	}
}

func TestReadEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mustOpen(t, newDisk(), Options{})
		ctx, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		if err := readUnits(ctx, s, 0, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAppendGoesOnDuringAnFsync(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, onDisk)
	must(t, appendUnit(s, 1))
	d.before = func(call string) error {
		if call == "sync" {
			d.before = nil
			for n := uint64(2); n <= 20; n++ {
				must(t, appendUnit(s, n))
			}
		}
		return nil
	}
	must(t, s.Sync())
	wantHead(t, s, 1)
	must(t, s.Sync())
	wantKept(t, d.afterPowerLoss(nil), promise{synced: 20})
}

func TestAbortedAndMalformedChunksLeaveNoTrace(t *testing.T) {
	for _, opts := range []Options{{}, onDisk} {
		d := newDisk()
		s := mustOpen(t, d, opts)
		for n := uint64(1); n <= 12; n++ {
			must(t, s.Append(insert(int(n%2)*bufferBytes, false), nil))
			stray, short := insert(1, true), insert(1, true)
			stray.Mark.Pos, short.Changes[0].New = "elsewhere", schema.Row{0}
			if s.Append(stray, nil) == nil || s.Append(short, nil) == nil {
				t.Fatal("a malformed chunk was taken")
			}
			must(t, errors.Join(s.Abort(), s.Abort(), appendUnit(s, n), s.Abort()))
		}
		must(t, s.Sync())
		must(t, readUnits(t.Context(), s, 0, 12))
		must(t, s.Append(insert(bufferBytes, false), nil))
		must(t, s.Close())
		if head := wantKept(t, d, promise{}); head != 12 {
			t.Errorf("the head is %d", head)
		}
	}
}

func TestReaderThatKeepsUpNeverTouchesTheDisk(t *testing.T) {
	d := newDisk()
	s := mustOpen(t, d, Options{SegmentBytes: 1500, MemoryBytes: 8000})
	d.before = func(call string) error { return map[string]error{"read": errInjected}[call] }
	for n := uint64(3); n < 300; n += 3 {
		fill(t, s, n)
		must(t, readUnits(t.Context(), s, n-3, n))
	}
}

func TestMemoryKeepsOnlyWhatSomeReaderHasYetToTake(t *testing.T) {
	const units, unitBytes = 40, 256 << 10
	d := newDisk()
	s := mustOpen(t, d, Options{})
	start, _ := s.Head()
	must(t, errors.Join(s.Hold("a", start), s.Hold("b", start)))
	for range units {
		must(t, s.Append(insert(unitBytes, true), []byte{1}))
	}
	must(t, s.Sync())
	d.before = func(call string) error { return map[string]error{"read": errInjected}[call] }
	reader := func() (readTo func(seq uint64)) {
		next, stop := iter.Pull2(s.Read(t.Context(), start))
		t.Cleanup(stop)
		return func(seq uint64) {
			for {
				group, err, _ := next()
				if must(t, err); group[len(group)-1].Mark.Seq >= seq {
					return
				}
			}
		}
	}
	want := func(when string, least, most int) {
		if kept := len(s.tail.kept) - s.tail.first; kept < least || kept > most {
			t.Errorf("%s, %d units are in memory, want %d to %d", when, kept, least, most)
		}
	}
	a, b := reader(), reader()
	a(units)
	want("before the second reader begins", units, units)
	b(units / 2)
	want("with that one half way", units/2, units/2+groupBytes/unitBytes)
	b(units)
	want("with both at the head", 1, groupBytes/unitBytes)
}

func TestChunksShareOneTableAcrossSegments(t *testing.T) {
	s := mustOpen(t, closedDisk(t, 30), onDisk)
	tables := map[*schema.Table]bool{}
	for group, err := range s.Read(t.Context(), markOf(s, 0)) {
		must(t, err)
		for _, c := range group {
			for _, change := range c.Changes {
				tables[change.Table] = true
			}
		}
		if group[len(group)-1].Mark.Seq == 30 {
			break
		}
	}
	if len(tables) != 2 {
		t.Errorf("got %d tables for 2 definitions", len(tables))
	}
}

func TestReadersFollowWhileOthersSyncAndReclaim(t *testing.T) {
	const last = 3000
	s := mustOpen(t, newDisk(), Options{SegmentBytes: 4000, MemoryBytes: 6000})
	work, ctx := errgroup.WithContext(t.Context())
	for _, stride := range []uint64{5, 100, last} {
		name := fmt.Sprint(stride)
		err := holdHead(s, name)
		must(t, err)
		work.Go(func() (err error) {
			for n := stride; n <= last && err == nil; n += stride {
				err = readUnits(ctx, s, n-stride, n)
				s.Ack(name, markOf(s, n))
				s.OldestAfter(markOf(s, n))
			}
			return err
		})
	}
	work.Go(func() (err error) {
		for n := uint64(1); n <= last && err == nil; n++ {
			err = errors.Join(s.Append(insert(1, false), nil), s.Abort(), appendUnit(s, n))
			runtime.Gosched()
		}
		return err
	})
	for _, chore := range []func() error{s.Sync, s.Reclaim} {
		work.Go(func() (err error) {
			for head, _ := s.Head(); head.Seq < last && err == nil && ctx.Err() == nil; head, _ = s.Head() {
				err = chore()
				runtime.Gosched()
			}
			return err
		})
	}
	must(t, work.Wait())
	if got := s.Backlog(); got != 0 {
		t.Errorf("the backlog is %d", got)
	}
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHugeUnitTakesBoundedMemory(t *testing.T) {
	const chunks, most = 400, 24 << 20 // the unit is 100 MiB
	s := mustOpen(t, osFolder(t.TempDir()), Options{})
	start := heapBytes()
	check := func(n int) {
		if n%50 == 0 && heapBytes()-start > most {
			t.Fatalf("%d bytes are held at chunk %d", heapBytes()-start, n)
		}
	}
	for n := 1; n <= chunks; n++ {
		must(t, s.Append(insert(schema.ChunkBytes, n == chunks), nil))
		check(n)
	}
	must(t, s.Sync())
	var n int
	for group, err := range s.Read(t.Context(), markOf(s, 0)) {
		must(t, err)
		for range group {
			n++
			check(n)
		}
		if group[len(group)-1].Last {
			break
		}
	}
	if n != chunks || len(s.segments) != 2 {
		t.Errorf("read %d chunks from %d segments", n, len(s.segments))
	}
}

const tinyUnits = 100_000

func appendTiny(t testing.TB, s *Spool) {
	c, resume := unit(3)[0], resumeOf(3)
	for range tinyUnits {
		if err := s.Append(c, resume); err != nil {
			t.Fatal(err)
		}
	}
	must(t, s.Sync())
}

func readTiny(t testing.TB, s *Spool) {
	for group, err := range s.Read(t.Context(), markOf(s, 0)) {
		if must(t, err); group[len(group)-1].Mark.Seq >= tinyUnits {
			return
		}
	}
}

func TestTinyUnitsAllocateAlmostNothing(t *testing.T) {
	s := mustOpen(t, osFolder(t.TempDir()), Options{})
	if got := testing.AllocsPerRun(1, func() { appendTiny(t, s); readTiny(t, s) }); got > tinyUnits/20 {
		t.Errorf("%d units took %.0f allocations", tinyUnits, got)
	}
}

func BenchmarkAppend100000TinyUnits(b *testing.B) {
	s := mustOpen(b, osFolder(b.TempDir()), Options{})
	b.ReportAllocs()
	for b.Loop() {
		appendTiny(b, s)
	}
}

func BenchmarkRead100000TinyUnits(b *testing.B) {
	for name, memory := range map[string]int64{"disk": 1, "memory": 1 << 30} {
		b.Run(name, func(b *testing.B) {
			s := mustOpen(b, osFolder(b.TempDir()), Options{MemoryBytes: memory})
			appendTiny(b, s)
			b.ReportAllocs()
			for b.Loop() {
				readTiny(b, s)
			}
		})
	}
}

func TestMemoryKeepsLittleWhileEveryReaderIsBehindIt(t *testing.T) {
	const room, unitBytes = 32, 256 << 10
	s := mustOpen(t, newDisk(), Options{MemoryBytes: room * unitBytes})
	start, _ := s.Head()
	add := func(units int) (kept int) {
		for range units {
			must(t, s.Append(insert(unitBytes-1000, true), []byte{1}))
		}
		must(t, s.Sync())
		return len(s.tail.kept) - s.tail.first
	}
	next, stop := iter.Pull2(s.Read(t.Context(), start))
	defer stop()
	seq := uint64(0)
	readTo := func(last uint64) {
		for seq < last {
			group, err, _ := next()
			must(t, err)
			for _, c := range group {
				if seq++; c.Mark.Seq != seq {
					t.Fatalf("unit %d came in the place of %d", c.Mark.Seq, seq)
				}
			}
		}
	}
	add(1)
	readTo(1)
	if kept := add(room - 1); kept != room {
		t.Errorf("%d units are kept for a reader that needs all %d", kept, room)
	}
	if kept := add(room - 1); kept != room-1 {
		t.Errorf("%d units are kept ahead of the reader, of %d that it had no chance to take", kept, room-1)
	}
	if kept := add(1); kept != room/forsakenShare {
		t.Errorf("%d units are kept ahead of the reader, want %d", kept, room/forsakenShare)
	}
	readTo(2 * room)
	if kept := add(room / 2); kept < room/2 {
		t.Errorf("%d units are kept for a reader that has caught up, and needs %d", kept, room/2)
	}
	readTo(2*room + room/2)
}
