package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

// place names one chunk of the log.
type place struct{ seq, part uint64 }

// after returns the place that follows p, whose chunk may be the last of its unit.
func (p place) after(last bool) place {
	if last {
		return place{seq: p.seq + 1}
	}
	return place{p.seq, p.part + 1}
}

func (p place) before(q place) bool { return p.seq < q.seq || p.seq == q.seq && p.part < q.part }

// scanner walks the records of one segment, and checks their order.
type scanner struct {
	segment *segment
	epoch   string
	file    file
	limit   int64

	blockBytes int64
	block      []byte // the file from offset on; never overwritten, as rows point into it, unless skimming
	offset     int64
	next       place
	// skimming: nothing that was read is kept past the next record, so room holds each block in turn.
	skimming bool
	room     []byte

	// head is the chunk last read. It began at headOffset, with its table definitions.
	head       record.Head
	headOffset int64
}

// scan opens the first limit bytes of g.
func (s *Spool) scan(g *segment, limit int64) (*scanner, error) {
	f, err := s.folder.Open(g.name(), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.segmentAfter(g.base) < 0 {
			return nil, reclaimed(g.base)
		}
		return nil, corrupt("segment %s is gone", g.name())
	}
	if err != nil {
		return nil, err
	}
	return &scanner{segment: g, epoch: s.epoch, file: f, limit: limit, blockBytes: groupBytes, next: place{seq: g.base + 1}}, nil
}

// skim is scan for a caller that wants no rows.
func (s *Spool) skim(g *segment, limit int64) (*scanner, error) {
	sc, err := s.scan(g, limit)
	if err == nil {
		sc.skimming, sc.blockBytes = true, bufferBytes
	}
	return sc, err
}

func (sc *scanner) close() { _ = sc.file.Close() }

// start reads the segment's first record. resume points into the scanner's block.
func (sc *scanner) start() (base schema.Mark, resume []byte, err error) {
	body, err := sc.record()
	if err == nil {
		base, resume, err = body.Start()
	}
	if err == nil && (base.Epoch != sc.epoch || base.Seq != sc.segment.base) {
		err = corrupt("it follows unit %d of epoch %s, and so belongs elsewhere", base.Seq, base.Epoch)
	}
	return base, resume, sc.locate(err)
}

// chunk reads the next chunk into head, or returns io.EOF at the limit. Table
// definitions on the way go to tables, unless that is nil.
func (sc *scanner) chunk(tables *record.Decoder) error {
	if sc.offset >= sc.limit {
		return io.EOF
	}
	sc.headOffset = sc.offset
	body, err := sc.record()
	for err == nil && body.IsTable() {
		if tables != nil {
			err = tables.Define(body)
		}
		if err == nil {
			body, err = sc.record()
		}
	}
	if err == nil {
		err = body.Head(&sc.head)
	}
	if err == nil && (place{sc.head.Seq, sc.head.Part}) != sc.next {
		err = corrupt("part %d of unit %d stands in the place of part %d of unit %d", sc.head.Part, sc.head.Seq, sc.next.part, sc.next.seq)
	}
	sc.next = sc.next.after(sc.head.Last)
	return sc.locate(err)
}

// point describes the unit whose first chunk is in head.
func (sc *scanner) point() point {
	return point{seq: sc.head.Seq, offset: sc.headOffset, pos: schema.Position(sc.head.Pos), committedAt: sc.head.CommittedAt}
}

func (sc *scanner) record() (record.Body, error) {
	if err := sc.fill(record.HeaderBytes); err != nil {
		return nil, err
	}
	size, err := record.Size(sc.block)
	if err != nil {
		return nil, err
	}
	if err := sc.fill(size); err != nil {
		return nil, err
	}
	body, err := record.Verify(sc.block[:size])
	if err != nil {
		return nil, err
	}
	sc.block, sc.offset = sc.block[size:], sc.offset+size
	return body, nil
}

// fill makes the block at least n bytes long.
func (sc *scanner) fill(n int64) error {
	if n <= int64(len(sc.block)) {
		return nil
	}
	left := sc.limit - sc.offset
	if n > left {
		return corrupt("a record is cut short")
	}
	block := sc.newBlock(min(max(n, sc.blockBytes), left))
	if _, err := sc.file.ReadAt(block, sc.offset); errors.Is(err, io.EOF) {
		return corrupt("the file is shorter than it was")
	} else if err != nil {
		return err
	}
	sc.block = block
	return nil
}

func (sc *scanner) newBlock(size int64) []byte {
	if !sc.skimming {
		return make([]byte, size)
	}
	sc.room = slices.Grow(sc.room[:0], int(size))
	return sc.room[:size]
}

func (sc *scanner) locate(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("segment %s, near byte %d: %w", sc.segment.name(), sc.offset, err)
}
