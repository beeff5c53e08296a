package spool

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

// load finds what the folder holds, and readies the writer at its last whole unit.
func (s *Spool) load() error {
	if err := s.folder.Make(); err != nil {
		return err
	}
	sizes, err := s.folder.List()
	if err != nil {
		return err
	}
	for name, size := range sizes {
		if base, ok := parseSegmentName(name); ok {
			s.segments = append(s.segments, &segment{base: base, size: size})
		}
	}
	slices.SortFunc(s.segments, func(a, b *segment) int { return cmp.Compare(a.base, b.base) })
	var offset int64
	for _, g := range s.segments {
		g.start, offset = offset, offset+g.size
	}

	var st state
	if size, exists := sizes[stateName]; exists {
		st, err = s.readState(size)
	} else {
		st, err = s.create()
	}
	if err != nil {
		return err
	}
	s.epoch = st.Epoch
	if err := s.findEnd(st.Synced); err != nil {
		return err
	}
	for name, m := range st.Cursors {
		s.cursors[name] = &cursor{mark: m}
	}
	return s.resumeWriting()
}

// create writes the first segment and then the cursors file, which completes a spool.
func (s *Spool) create() (state, error) {
	s.epoch = rand.Text()
	start := record.AppendStart(nil, schema.Mark{Epoch: s.epoch}, nil)
	first := &segment{size: int64(len(start))}
	for _, g := range s.segments {
		if g.base > 0 || g.size > first.size {
			return state{}, corrupt("file %s is gone", stateName)
		}
	}
	s.segments = []*segment{first}
	if err := writeFile(s.folder, first.name(), start); err != nil {
		return state{}, err
	}
	if err := s.folder.Sync(); err != nil {
		return state{}, err
	}
	return state{Epoch: s.epoch}, s.store()
}

// findEnd sets appended to the last unit of the unbroken log. Past the unit
// known to be synced, a crash may have torn or lost any part of any segment.
func (s *Spool) findEnd(synced uint64) error {
	if len(s.segments) == 0 {
		return corrupt("its segments are gone")
	}
	var fault error
	first := max(s.segmentAfter(synced), 0)
	for i, g := range s.segments[first:] {
		if i > 0 && g.base != s.appended.mark.Seq {
			break
		}
		if fault = s.replay(g); fault != nil {
			break
		}
	}
	switch {
	case fault != nil && (!errors.Is(fault, ErrCorrupt) || s.segments[first].index == nil):
		return fault
	case s.appended.mark.Seq >= synced:
		return nil
	case fault != nil:
		return fmt.Errorf("units up to %d were synced: %w", synced, fault)
	}
	return corrupt("units up to %d were synced, but it ends at unit %d", synced, s.appended.mark.Seq)
}

// replay indexes g and moves appended through its whole units.
func (s *Spool) replay(g *segment) error {
	sc, err := s.skim(g, g.size)
	if err != nil {
		return err
	}
	defer sc.close()
	base, resume, err := sc.start()
	if err != nil {
		return err
	}
	g.index = &index{basePos: base.Pos}
	seq, pos, resume, end := base.Seq, []byte(base.Pos), bytes.Clone(resume), sc.offset
	for err = sc.chunk(nil); err == nil; err = sc.chunk(nil) {
		g.index.note(sc)
		if sc.head.Last {
			seq, pos, resume, end = sc.head.Seq, copyInto(pos, sc.head.Pos), copyInto(resume, sc.head.Resume), sc.offset
		}
	}
	g.index.points = slices.DeleteFunc(g.index.points, func(p point) bool { return p.seq > seq })
	s.appended = frontier{
		mark:   schema.Mark{Epoch: s.epoch, Seq: seq, Pos: schema.Position(pos)},
		resume: resume,
		offset: g.start + end,
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// copyInto is bytes.Clone that reuses memory.
func copyInto(room, from []byte) []byte {
	if len(from) == 0 {
		return bytes.Clone(from)
	}
	return append(room[:0], from...)
}

// cut removes everything after end, durably. Nothing else may be writing or reclaiming.
func (s *Spool) cut(end frontier) error {
	s.mu.Lock()
	keep := len(s.segments)
	for s.segments[keep-1].start >= end.offset {
		keep--
	}
	newest, dropped := s.segments[keep-1], s.segments[keep:]
	s.segments, s.appended, newest.size = s.segments[:keep], end, end.offset-newest.start
	s.mu.Unlock()

	for _, g := range slices.Backward(dropped) {
		if err := removeFile(s.folder, g.name()); err != nil {
			return err
		}
	}
	return s.settle(newest)
}

// settle makes the file of g durable, at the size of its whole units.
func (s *Spool) settle(g *segment) error {
	f, err := s.folder.Open(g.name(), os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(truncate(f, g.size), f.Close())
}

// truncate syncs as well, so that a crash cannot mix the old bytes with new ones.
func truncate(f file, size int64) error {
	if err := f.Truncate(size); err != nil {
		return err
	}
	return f.Sync()
}

// resumeWriting trims a torn tail. A process that died may have left whole
// units unsynced in the segments just replayed, so it syncs those.
func (s *Spool) resumeWriting() (err error) {
	if err := s.cut(s.appended); err != nil {
		return err
	}
	newest := s.segments[len(s.segments)-1]
	for _, g := range s.segments {
		if g.index != nil && g != newest {
			if err := s.settle(g); err != nil {
				return err
			}
		}
	}
	if err := s.folder.Sync(); err != nil {
		return err
	}
	s.synced, s.writer.segment, s.writer.written = s.appended, newest, newest.size
	s.writer.next = place{seq: s.appended.mark.Seq + 1}
	s.writer.file, err = s.folder.Open(newest.name(), os.O_RDWR)
	return err
}
