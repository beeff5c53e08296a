package spool

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

// Read yields the synced units after a mark, in order, in groups of up to about
// 1 MiB, which may end inside a unit. The caller may keep a copy of a chunk, but
// not the group. At the head it waits for more, so it ends only with an error: that
// of ctx, of Check, of a closed spool, or schema.Lost for what was damaged or reclaimed meanwhile.
func (s *Spool) Read(ctx context.Context, after schema.Mark) iter.Seq2[[]schema.Chunk, error] {
	return func(yield func([]schema.Chunk, error) bool) {
		r := reader{spool: s, next: place{seq: after.Seq + 1}}
		defer r.leaveSegment()
		defer r.enrol()()
		err := s.check(after)
		for err == nil {
			var group []schema.Chunk
			if group, err = r.group(ctx); len(group) > 0 && !yield(group, nil) {
				return
			}
			clear(group) // or a shorter one would keep its rows in memory
			r.spare = group[:0]
		}
		if !errors.Is(err, ctx.Err()) {
			err = s.explain("read", err)
		}
		yield(nil, err)
	}
}

// Check returns nil if Read can begin after the mark. The error is schema.Lost
// if the mark is of another epoch, is past the head, was reclaimed, or has a
// position that its unit has not.
func (s *Spool) Check(after schema.Mark) error { return s.explain("read", s.check(after)) }

func (s *Spool) check(m schema.Mark) error {
	head, _ := s.Head()
	switch {
	case s.isClosed():
		return errClosed
	case m.Epoch != s.epoch:
		return schema.Lost("the position is of another epoch, %q, than the spool's %q: the spool was lost or made anew", m.Epoch, s.epoch)
	case m.Seq > head.Seq:
		return schema.Lost("unit %d is past the head, unit %d: the spool was restored or cut short", m.Seq, head.Seq)
	}
	pos := head.Pos
	if m.Seq < head.Seq {
		var err error
		if pos, err = s.positionOf(m.Seq); err != nil {
			return err
		}
	}
	if pos != m.Pos {
		return schema.Lost("unit %d has position %q, not %q: the spool holds a different history", m.Seq, pos, m.Pos)
	}
	return nil
}

func (s *Spool) positionOf(seq uint64) (schema.Position, error) {
	g, err := s.indexed(seq)
	if err != nil {
		return "", err
	}
	if g.base == seq {
		s.mu.Lock()
		defer s.mu.Unlock()
		return g.index.basePos, nil
	}
	p, err := s.unitAfter(seq - 1)
	return p.pos, err
}

// OldestAfter returns the commit time of the first synced unit after m. It is
// false if there is none, or if that unit cannot be read.
func (s *Spool) OldestAfter(m schema.Mark) (time.Time, bool) {
	if head, _ := s.Head(); m.Epoch != head.Epoch || m.Seq >= head.Seq {
		return time.Time{}, false
	}
	p, err := s.unitAfter(m.Seq)
	return p.committedAt, err == nil
}

// reader takes chunks from memory when they are there, and otherwise from a segment.
type reader struct {
	spool *Spool
	next  place
	// wanted is no later than next. Spool.mu guards it.
	wanted place

	scanner *scanner // nil unless the last group came from disk
	decoder *record.Decoder
	// spare is the memory of the last group, emptied. An idle reader has none.
	spare []schema.Chunk
}

// enrol has the tail keep what the reader has yet to take, until leave is called.
func (r *reader) enrol() (leave func()) {
	s := r.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	r.wanted, s.readers = r.next, append(s.readers, r)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.readers = slices.DeleteFunc(s.readers, func(other *reader) bool { return other == r })
	}
}

// spread returns what the slowest reader and the fastest want, unless there is none, or a cursor's may be yet to come. The caller holds mu.
func (s *Spool) spread() (slowest, fastest place, known bool) {
	if len(s.readers) < max(1, len(s.cursors)) {
		return slowest, fastest, false
	}
	slowest = s.readers[0].wanted
	for _, r := range s.readers {
		if r.wanted.before(slowest) {
			slowest = r.wanted
		}
		if fastest.before(r.wanted) {
			fastest = r.wanted
		}
	}
	return slowest, fastest, true
}

// shed lets the tail forget what every reader has taken. The caller holds mu.
func (s *Spool) shed() {
	if s.tail.bytes <= groupBytes {
		return
	}
	if slowest, _, known := s.spread(); known {
		s.tail.dropBefore(slowest)
	}
}

// forsaken reports whether every reader has fallen behind the tail, which then serves none for a while. The caller holds mu.
func (s *Spool) forsaken() bool {
	_, fastest, known := s.spread()
	return known && fastest.before(s.tail.kept[s.tail.first].place())
}

// group waits for the next chunks. It may return some together with an error.
func (r *reader) group(ctx context.Context) ([]schema.Chunk, error) {
	s := r.spool
	for ctx.Err() == nil {
		s.mu.Lock()
		closed, last, moved := s.closed, s.synced.mark.Seq, s.moved
		r.wanted = r.next
		s.shed()
		group := s.tail.group(r.spare, r.next, last)
		s.mu.Unlock()
		switch {
		case closed:
			return nil, errClosed
		case len(group) > 0:
			r.leaveSegment()
			for i := range group {
				r.next = r.next.after(group[i].Last)
			}
			return group, nil
		case r.next.seq <= last:
			return r.fromDisk()
		}
		r.spare = nil
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// fromDisk reads a group from the segment that has the next chunk, which is synced.
func (r *reader) fromDisk() ([]schema.Chunk, error) {
	if err := r.enterSegment(); err != nil {
		return nil, err
	}
	sc := r.scanner
	defer r.decoder.EndGroup()
	group := r.spare
	for size := 0; size < groupBytes; {
		skip := sc.next.before(r.next)
		err := sc.chunk(r.decoder)
		switch {
		case errors.Is(err, io.EOF) && size == 0:
			return nil, missing(sc.segment, r.next.seq)
		case errors.Is(err, io.EOF):
			sc.block, sc.head = nil, record.Head{} // an idle reader holds no rows
			return group, nil
		case err != nil:
			return group, err
		case skip:
			continue
		}
		c, err := r.decoder.Chunk(&sc.head)
		if err != nil {
			return group, sc.locate(err)
		}
		group, size = append(group, c), size+c.Size()
		r.next = sc.next
	}
	return group, nil
}

// enterSegment points the scanner at the synced part of the segment that has
// the next chunk. A segment is read from its start, for its table definitions.
func (r *reader) enterSegment() error {
	s := r.spool
	g, err := s.indexed(r.next.seq - 1)
	if err != nil {
		return err
	}
	s.mu.Lock()
	limit := s.readable(g)
	s.mu.Unlock()
	if r.scanner != nil && r.scanner.segment == g {
		r.scanner.limit = limit
		return nil
	}
	r.leaveSegment()
	if r.scanner, err = s.scan(g, limit); err != nil {
		return err
	}
	r.decoder = record.NewDecoder(s.epoch, &s.tables)
	_, _, err = r.scanner.start()
	return err
}

func (r *reader) leaveSegment() {
	if r.scanner != nil {
		r.scanner.close()
		r.scanner, r.decoder = nil, nil
	}
}
