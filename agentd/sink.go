package agentd

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"sqlflow/schema"
	"sqlflow/spool"
)

const (
	// syncInterval is the longest that a unit waits for its sync.
	syncInterval = 50 * time.Millisecond
	// syncBytes of units are synced without that wait. Until then they stay in memory, and no target can have them.
	syncBytes = 3 << 20
	// patience is how long capture waits for room before it disconnects, so that the source can shut down.
	patience = 5 * time.Second
)

var errFull = errors.New("the spool is full")

// sink puts a source's units into the spool. It is a capture.Sink.
type sink struct {
	reader *reader
	spool  *spool.Spool
	flush  chan struct{}
	// proven closes, through prove, at the first sign that the stream runs.
	proven chan struct{}
	prove  func()
	// unsynced is the commit time of the newest unit since the last sync, in Unix microseconds.
	unsynced atomic.Int64
	// flushed: the source has asked for a sync since its last unit.
	flushed atomic.Bool
	midUnit bool
	// appended counts the bytes since it last asked for a sync on account of them.
	appended int
}

func newSink(r *reader, sp *spool.Spool) *sink {
	s := &sink{reader: r, spool: sp, flush: make(chan struct{}, 1), proven: make(chan struct{})}
	s.prove = sync.OnceFunc(func() { close(s.proven) })
	return s
}

func (s *sink) Append(ctx context.Context, c schema.Chunk, resume []byte) error {
	s.prove()
	// The limit holds between units. One that only moves the position is too small to count.
	if !s.midUnit && len(c.Changes) > 0 && s.reader.full(s.spool) {
		s.Flush()
		patient, cancel := context.WithTimeoutCause(ctx, patience, errFull)
		err := s.reader.awaitRoom(patient, s.spool)
		if cancel(); err != nil {
			return err
		}
	}
	if err := s.spool.Append(c, resume); err != nil {
		return spoolFault(err)
	}
	s.appended += c.Size()
	if s.midUnit = !c.Last; c.Last {
		s.unsynced.Store(c.CommittedAt.UnixMicro())
		s.reader.unhurried.Store(!s.flushed.Swap(false))
		if s.appended >= syncBytes {
			s.appended = 0
			signal(s.flush)
		}
	}
	return nil
}

func (s *sink) Flush() {
	s.flushed.Store(true)
	signal(s.flush)
}

func (s *sink) Synced() []byte {
	_, resume := s.spool.Head()
	return resume
}

// keepSynced syncs beside the appending, so that each sync takes all that came during the last.
func (s *sink) keepSynced(ctx context.Context) error {
	ticker := time.NewTicker(syncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.flush:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		newest := s.unsynced.Swap(0)
		if newest == 0 {
			continue
		}
		if err := s.spool.Sync(); err != nil {
			return spoolFault(err)
		}
		s.reader.origin.note(func(h *health) { h.syncedAt, h.delay = time.Now(), time.Since(time.UnixMicro(newest)) })
		s.reader.hurry(s.spool)
	}
}

// settle leaves the spool with whole, synced units, where the next stream begins.
func (s *sink) settle() error {
	s.midUnit = false
	return spoolFault(errors.Join(s.spool.Abort(), s.spool.Sync()))
}

type spoolError struct{ error }

func (spoolError) Is(target error) bool { return target == errRestart }

// spoolFault marks an error after which the spool takes nothing until it is opened again.
func spoolFault(err error) error {
	if err == nil {
		return nil
	}
	return schema.Failing("write the spool: %w; capture goes on by itself once the agent's disk takes it", spoolError{err})
}
