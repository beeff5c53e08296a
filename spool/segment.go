package spool

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"
	"time"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

// segment is one file. Spool.mu guards the fields that change.
type segment struct {
	base  uint64 // the unit before its first
	start int64  // where it begins, as a frontier's offset
	size  int64  // up to the end of its last whole unit
	// index is nil for a segment that was not read since Open.
	index *index
}

func (g *segment) name() string { return fmt.Sprintf("%020d.seg", g.base) }

func parseSegmentName(name string) (base uint64, ok bool) {
	base, err := strconv.ParseUint(strings.TrimSuffix(name, ".seg"), 10, 64)
	return base, err == nil && (&segment{base: base}).name() == name
}

// index finds a unit in a segment by reading at most indexBytes.
type index struct {
	basePos schema.Position
	points  []point
}

// point is the beginning of a unit.
type point struct {
	seq         uint64
	offset      int64 // in the file
	pos         schema.Position
	committedAt time.Time
}

// wants reports whether the unit whose first chunk ends at that offset needs a point.
func (x *index) wants(chunkEnd int64) bool {
	return len(x.points) == 0 || chunkEnd-x.points[len(x.points)-1].offset > indexBytes
}

// note indexes the chunk that sc has just read.
func (x *index) note(sc *scanner) {
	if sc.head.Part == 0 && x.wants(sc.offset) {
		x.points = append(x.points, sc.point())
	}
}

// near returns the last point at or before unit seq.
func (x *index) near(seq uint64) (point, bool) {
	if x == nil || len(x.points) == 0 {
		return point{}, false
	}
	i := sort.Search(len(x.points), func(i int) bool { return x.points[i].seq > seq })
	return x.points[max(i-1, 0)], true
}

// segmentAfter returns the place in the list of the segment that has, or will
// have, the unit after seq. It is negative if that was reclaimed. The caller holds mu.
func (s *Spool) segmentAfter(seq uint64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].base > seq }) - 1
}

// readable returns how much of g is synced. The caller holds mu.
func (s *Spool) readable(g *segment) int64 { return min(g.size, s.synced.offset-g.start) }

// indexed returns the segment for the unit after seq, and reads its index if it has none.
func (s *Spool) indexed(seq uint64) (*segment, error) {
	s.mu.Lock()
	i := s.segmentAfter(seq)
	if i < 0 {
		s.mu.Unlock()
		return nil, reclaimed(seq)
	}
	g := s.segments[i]
	if g.index != nil {
		s.mu.Unlock()
		return g, nil
	}
	// Open indexes the newest segment, so this one is complete and has a successor.
	last := s.segments[i+1].base
	s.mu.Unlock()

	sc, err := s.skim(g, g.size)
	if err != nil {
		return nil, err
	}
	defer sc.close()
	base, _, err := sc.start()
	if err != nil {
		return nil, err
	}
	x := &index{basePos: base.Pos}
	// The last unit may be huge, and only its beginning matters. The index ends
	// at any damage, which is reported to those who need what lies behind it.
	for sc.head.Seq < last {
		if err := sc.chunk(nil); errors.Is(err, io.EOF) || errors.Is(err, ErrCorrupt) {
			break
		} else if err != nil {
			return nil, err
		}
		x.note(sc)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g.index = x
	return g, nil
}

// unitAfter describes the unit that follows seq, which must be synced.
func (s *Spool) unitAfter(seq uint64) (point, error) {
	want := place{seq: seq + 1}
	s.mu.Lock()
	if kept := s.tail.from(want); len(kept) > 0 {
		defer s.mu.Unlock()
		return point{seq: want.seq, pos: kept[0].Mark.Pos, committedAt: kept[0].CommittedAt}, nil
	}
	s.mu.Unlock()

	g, err := s.indexed(seq)
	if err != nil {
		return point{}, err
	}
	s.mu.Lock()
	p, found := g.index.near(want.seq)
	limit := s.readable(g)
	s.mu.Unlock()
	if !found {
		return point{}, missing(g, want.seq)
	}
	if p.seq == want.seq {
		return p, nil
	}
	sc, err := s.scan(g, limit)
	if err != nil {
		return point{}, err
	}
	defer sc.close()
	sc.offset, sc.next, sc.blockBytes = p.offset, place{seq: p.seq}, indexBytes+record.HeaderBytes
	for sc.head.Seq < want.seq {
		if err := sc.chunk(nil); errors.Is(err, io.EOF) {
			return point{}, missing(g, want.seq)
		} else if err != nil {
			return point{}, err
		}
	}
	return sc.point(), nil
}

func reclaimed(seq uint64) error {
	return schema.Lost("the changes after unit %d were already reclaimed", seq)
}

func missing(g *segment, seq uint64) error {
	return corrupt("unit %d is missing from segment %s, or the next segment is", seq, g.name())
}
