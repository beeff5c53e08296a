package spool

import (
	"errors"
	"fmt"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

// writer is the open end of the log. Spool.writeMu guards it.
type writer struct {
	encoder *record.Encoder
	segment *segment
	file    file
	written int64  // bytes in file
	buffer  []byte // what follows them
	sealed  []file // earlier segments that await a sync

	next    place
	unitPos schema.Position // of the unfinished unit
	// failed refuses all writing, since what the files hold is unknown.
	failed error
}

func (w *writer) size() int64 { return w.written + int64(len(w.buffer)) }

// Append adds c to the unfinished unit, or begins one, and fills in the Epoch
// and Seq of its Mark. It takes over c, and resume, which comes with a unit's
// last chunk. Nothing is durable or readable before Sync. A malformed chunk is
// refused and leaves the spool as it was; after any other error the spool
// serves readers but takes nothing more until it is opened again.
func (s *Spool) Append(c schema.Chunk, resume []byte) error {
	s.writeMu.Lock()
	err := s.append(&c, resume)
	crowded := len(s.writer.sealed) > mostUnsynced
	s.writeMu.Unlock()
	if err == nil && crowded {
		return s.Sync()
	}
	return s.explain("append to", err)
}

func (s *Spool) append(c *schema.Chunk, resume []byte) (err error) {
	w := &s.writer
	if w.failed != nil {
		return w.failed
	}
	at, offset := w.next, w.size()
	if at.part > 0 && c.Mark.Pos != w.unitPos {
		return fmt.Errorf("a chunk at position %s came before the unit at %s ended", c.Mark.Pos, w.unitPos)
	}
	c.Mark.Epoch, c.Mark.Seq, c.CommittedAt = s.epoch, at.seq, c.CommittedAt.UTC()
	if w.buffer, err = w.encoder.Append(w.buffer, c, at.part, resume); err != nil {
		return err
	}
	w.next, w.unitPos = at.after(c.Last), c.Mark.Pos

	g, end := w.segment, w.size()
	if c.Last && end >= s.segmentBytes.Load() {
		err = s.roll(c.Mark, resume)
	} else if len(w.buffer) >= bufferBytes {
		err = w.flush()
	}
	if err != nil {
		return w.fail(err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tail.push(c, at.part); s.tail.bytes > s.tail.limit/forsakenShare && s.forsaken() {
		s.tail.shrink(s.tail.limit/forsakenShare, s.synced.mark.Seq)
	}
	if at.part == 0 && g.index.wants(end) {
		g.index.points = append(g.index.points, point{at.seq, offset, c.Mark.Pos, c.CommittedAt})
	}
	if c.Last {
		if g.size = end; w.segment != g {
			s.segments = append(s.segments, w.segment)
		}
		s.appended = frontier{c.Mark, resume, w.segment.start + w.size()}
	}
	return nil
}

// roll begins a segment after the unit at m. It does so as the unit ends, so the
// Sync that covers the unit covers the new segment's start as well, and the head
// is on disk when the old segment is reclaimed.
func (s *Spool) roll(m schema.Mark, resume []byte) error {
	w := &s.writer
	if err := w.flush(); err != nil {
		return err
	}
	g := &segment{base: m.Seq, start: w.segment.start + w.written, index: &index{basePos: m.Pos}}
	f, err := s.folder.Open(g.name(), createFlag)
	if err != nil {
		return err
	}
	w.sealed = append(w.sealed, w.file)
	w.segment, w.file, w.written = g, f, 0
	w.encoder.Reset()
	w.buffer = record.AppendStart(w.buffer, m, resume)
	g.size = w.size()
	return nil
}

func (w *writer) flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	if _, err := w.file.WriteAt(w.buffer, w.written); err != nil {
		return err
	}
	w.written, w.buffer = w.size(), w.buffer[:0]
	if cap(w.buffer) > 4*bufferBytes {
		w.buffer = nil // it grew for a huge row
	}
	return nil
}

func (w *writer) fail(err error) error {
	if w.failed == nil {
		w.failed, w.buffer = err, nil
	}
	return err
}

// Abort drops the unfinished unit, if there is one.
func (s *Spool) Abort() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.explain("abort a unit in", s.abort())
}

func (s *Spool) abort() error {
	w := &s.writer
	if w.failed != nil || w.next.part == 0 {
		return w.failed
	}
	w.next.part = 0
	w.encoder.Reset()

	s.mu.Lock()
	x, end := w.segment.index, w.segment.size
	if last := len(x.points) - 1; x.points[last].seq == w.next.seq {
		x.points = x.points[:last]
	}
	s.tail.dropUnit(w.next.seq)
	s.mu.Unlock()

	if end >= w.written {
		w.buffer = w.buffer[:end-w.written]
		return nil
	}
	w.written, w.buffer = end, w.buffer[:0]
	if err := truncate(w.file, end); err != nil {
		return w.fail(err)
	}
	return nil
}

// Sync makes every whole unit appended so far durable, and then readable.
// Append goes on meanwhile. After an error the spool takes nothing more.
func (s *Spool) Sync() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	return s.explain("sync", s.sync())
}

func (s *Spool) sync() error {
	w := &s.writer
	s.writeMu.Lock()
	// Only holders of writeMu move appended, and only holders of syncMu move synced.
	goal, err := s.appended, w.failed
	if err != nil || goal.mark.Seq == s.synced.mark.Seq {
		s.writeMu.Unlock()
		return err
	}
	err = w.flush()
	if err != nil {
		defer s.writeMu.Unlock()
		return w.fail(err)
	}
	sealed, newest := w.sealed, w.file
	w.sealed = nil
	s.writeMu.Unlock()

	for _, f := range sealed {
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err == nil {
		err = newest.Sync()
	}
	if err == nil && len(sealed) > 0 {
		err = s.folder.Sync()
	}

	// A file reports a lost write to one fsync only, and that may have been Abort's.
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err != nil || w.failed != nil {
		_ = w.fail(err)
		return w.failed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.synced = goal
	close(s.moved)
	s.moved = make(chan struct{})
	return nil
}

// closeWriter drops whatever is not synced. After a failed fsync such bytes may
// read back well and yet never reach the disk, so Open must not find them.
func (s *Spool) closeWriter() (err error) {
	w := &s.writer
	for _, f := range append(w.sealed, w.file) {
		err = errors.Join(err, f.Close())
	}
	if w.failed != nil || w.segment.start+w.size() > s.synced.offset {
		err = errors.Join(err, s.cut(s.synced))
	}
	*w = writer{failed: errClosed}
	return err
}
