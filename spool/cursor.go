package spool

import (
	"errors"
	"math"
	"slices"

	"sqlflow/schema"
)

// Cursor is a named mark. The spool keeps every unit after it.
type Cursor struct {
	Mark schema.Mark
	// Backlog is the size on disk of the whole units after Mark, synced or not.
	// It is exact for a cursor that reached the head, and otherwise up to 64 KiB too large.
	Backlog int64
}

type cursor struct {
	mark   schema.Mark
	offset int64 // at or shortly before the end of mark's unit
}

// Hold checks m, and then creates the cursor there or moves it there, with no
// reclaiming in between. Creating and moving back are durable.
func (s *Spool) Hold(name string, m schema.Mark) error {
	return s.keep("hold a cursor in", func() error {
		if err := s.check(m); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if c := s.cursors[name]; c == nil || m.Seq < c.mark.Seq {
			s.cursors[name], s.owed = &cursor{m, s.offsetAfter(m.Seq)}, true
			s.findFloor()
		} else {
			s.advance(c, m)
		}
		return nil
	})
}

// Drop removes a cursor durably, if it exists.
func (s *Spool) Drop(name string) error {
	return s.keep("drop a cursor from", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.cursors[name] != nil {
			delete(s.cursors, name)
			s.owed = true
			s.findFloor()
		}
		return nil
	})
}

// keep runs a change to the cursors, and stores them if it, or an earlier one that failed, asks for that.
func (s *Spool) keep(step string, change func() error) error {
	s.keepMu.Lock()
	defer s.keepMu.Unlock()
	err := errClosed
	if !s.isClosed() {
		err = change()
	}
	if err == nil && s.owed {
		err = s.store()
	}
	return s.explain(step, err)
}

// Ack moves a cursor forward to m, in memory. It does nothing if there is no
// such cursor, or if m is behind it or is no synced unit of this epoch.
func (s *Spool) Ack(name string, m schema.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.cursors[name]; c != nil && m.Epoch == s.epoch && m.Seq <= s.synced.mark.Seq {
		s.advance(c, m)
	}
}

// Cursors returns every cursor by its name.
func (s *Spool) Cursors() map[string]Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[string]Cursor, len(s.cursors))
	for name, c := range s.cursors {
		all[name] = Cursor{Mark: c.mark, Backlog: s.appended.offset - c.offset}
	}
	return all
}

// Backlog returns the largest Backlog of any cursor, or zero if there is none.
func (s *Spool) Backlog() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.appended.offset-s.floor, 0)
}

// Spent receives when a cursor's move has left Reclaim a segment to delete. It is for one receiver.
func (s *Spool) Spent() <-chan struct{} { return s.spent }

// Reclaim stores the cursors if they moved, and deletes the segments that none
// of them needs. The newest segment always stays.
func (s *Spool) Reclaim() error {
	return s.keep("reclaim", func() error {
		s.unlist()
		// Deleting goes ahead without the cursors file, or a full disk would stay full.
		err := s.store()
		for len(s.doomed) > 0 {
			if failure := removeFile(s.folder, s.doomed[0].name()); failure != nil {
				return errors.Join(err, failure)
			}
			s.doomed = s.doomed[1:]
		}
		s.placeCursors()
		return err
	})
}

// unlist dooms the segments that no cursor needs.
func (s *Spool) unlist() {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := s.synced.mark.Seq
	for _, c := range s.cursors {
		done = min(done, c.mark.Seq)
	}
	if len(s.cursors) > 0 {
		s.tail.dropThrough(done)
	}
	n := max(s.segmentAfter(done), 0)
	s.doomed = append(s.doomed, s.segments[:n]...)
	s.segments = slices.Delete(s.segments, 0, n)
}

// placeCursors finds the offset of each cursor whose segment was not read since
// Open. Where that fails, the backlog counts from the segment's start.
func (s *Spool) placeCursors() {
	for _, c := range s.Cursors() {
		_, _ = s.indexed(c.Mark.Seq)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.cursors {
		c.offset = max(c.offset, s.offsetAfter(c.mark.Seq))
	}
	s.findFloor()
}

// The callers of the following hold mu.

func (s *Spool) advance(c *cursor, m schema.Mark) {
	if m.Seq > c.mark.Seq {
		c.mark, c.offset = m, max(c.offset, s.offsetAfter(m.Seq))
		s.findFloor()
	}
	if len(s.segments) > 1 && s.floor >= s.segments[1].start {
		select {
		case s.spent <- struct{}{}:
		default:
		}
	}
}

func (s *Spool) findFloor() {
	s.floor = math.MaxInt64
	for _, c := range s.cursors {
		s.floor = min(s.floor, c.offset)
	}
}

// offsetAfter estimates where the unit after seq begins, and never too late.
func (s *Spool) offsetAfter(seq uint64) int64 {
	if seq >= s.synced.mark.Seq {
		return s.synced.offset
	}
	g := s.segments[max(s.segmentAfter(seq), 0)]
	p, _ := g.index.near(seq + 1)
	return g.start + p.offset
}
