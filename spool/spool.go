// Package spool is a durable, ordered log of units with named cursors. It has
// one writer and any number of readers, and lives in a folder of its own:
//
//	cursors                   the epoch, the cursors and how far the log is synced; see state.go
//	00000000000000000000.seg  a stream of records (see package record), named by the Seq that it follows
//
// A segment holds whole units and every table definition that they need.
package spool

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"sqlflow/schema"
	"sqlflow/spool/record"
)

const (
	defaultSegmentBytes = 8 << 20
	defaultMemoryBytes  = 16 << 20

	bufferBytes = 256 << 10 // appended before a write
	groupBytes  = 1 << 20   // read and yielded at a time
	indexBytes  = 64 << 10  // between two points of a segment's index
	// mostUnsynced bounds the open files of a writer that outruns Sync.
	mostUnsynced = 64
	// A tail that no reader is in keeps one part in forsakenShare of its limit, and what is not yet synced.
	forsakenShare = 8
)

// ErrCorrupt is in every error about a damaged spool. Such an error is also schema.Lost.
var ErrCorrupt = record.ErrCorrupt

var errClosed = errors.New("the spool is closed")

// Options size a spool. A zero field takes its default.
type Options struct {
	// SegmentBytes is the size past which a segment takes no new unit: 8 MiB.
	SegmentBytes int64
	// MemoryBytes bounds, by Chunk.Size, the newest chunks that are kept for readers: 16 MiB.
	MemoryBytes int64
}

// Spool is an open log. Append and Abort are for one goroutine at a time; any
// may call the rest.
type Spool struct {
	folder       folder
	epoch        string
	tables       record.Tables
	segmentBytes atomic.Int64
	spent        chan struct{}

	// Locks are taken in the order in which they stand here.

	syncMu sync.Mutex // one Sync at a time

	keepMu sync.Mutex // orders changes to the cursors with reclaiming
	stored []byte     // the state file as last read or written
	owed   bool       // a change that must be durable is not yet
	doomed []*segment // no longer listed, but not yet deleted

	writeMu sync.Mutex
	writer  writer

	mu       sync.Mutex // never held during I/O
	segments []*segment // oldest first, never empty
	appended frontier
	synced   frontier
	tail     tail
	readers  []*reader
	cursors  map[string]*cursor
	floor    int64         // the least offset of any cursor
	moved    chan struct{} // closed when synced or closed changes
	closed   bool
}

// frontier is the end of a whole unit.
type frontier struct {
	mark   schema.Mark
	resume []byte
	// offset counts bytes through all segments, from the oldest that Open found.
	offset int64
}

// Open opens the spool in dir, or creates it with a random epoch. It trims what
// a crash left unfinished. It reads only the newest segments, so damage in an
// older one is found by Read.
func Open(dir string, opts Options) (*Spool, error) {
	return open(osFolder(filepath.Clean(dir)), opts)
}

func open(f folder, opts Options) (*Spool, error) {
	s := &Spool{folder: f, cursors: map[string]*cursor{}, moved: make(chan struct{}), spent: make(chan struct{}, 1)}
	s.writer.encoder = record.NewEncoder(&s.tables)
	s.SetSegmentBytes(opts.SegmentBytes)
	if s.tail.limit = opts.MemoryBytes; s.tail.limit <= 0 {
		s.tail.limit = defaultMemoryBytes
	}
	if err := s.load(); err != nil {
		return nil, s.explain("open", err)
	}
	s.placeCursors()
	return s, nil
}

// SetSegmentBytes changes Options.SegmentBytes, from the next unit on.
func (s *Spool) SetSegmentBytes(n int64) {
	if n <= 0 {
		n = defaultSegmentBytes
	}
	s.segmentBytes.Store(n)
}

// Head returns the last synced unit and its resume, which must not be changed.
// A new spool has Seq 0 and no resume.
func (s *Spool) Head() (schema.Mark, []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.synced.mark, s.synced.resume
}

// Unsynced reports whether there are whole units past the head.
func (s *Spool) Unsynced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.appended.mark.Seq > s.synced.mark.Seq
}

// Close syncs whole units, stores the cursors and ends every Read. It releases
// the files also when it fails, and does nothing the second time.
func (s *Spool) Close() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	if s.isClosed() {
		return nil
	}
	err := s.sync()

	s.keepMu.Lock()
	defer s.keepMu.Unlock()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	err = errors.Join(err, s.closeWriter(), s.store())

	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.tail = true, tail{}
	close(s.moved)
	return s.explain("close", err)
}

func (s *Spool) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// explain names the step and the spool in an error, and gives damage its remedy.
func (s *Spool) explain(step string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrCorrupt):
		return schema.Lost("%s spool %s: %w", step, s.folder, err)
	}
	return fmt.Errorf("%s spool %s: %w", step, s.folder, err)
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}
