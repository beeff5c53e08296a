package agentd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sqlflow/agentd/wire"
	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/durable"
	"sqlflow/spool"
)

const (
	reclaimInterval = time.Second
	// A spool has at least this many segments when it is full, so that its disk follows its backlog.
	fewestSegments  = 8
	largestSegment  = 8 << 20
	spoolSubfolder  = "spool"
	sourceSubfolder = "source"
	discardedSuffix = ".discarded"
)

// errRestart ends the use of a spool, which is then opened again, or made anew.
var errRestart = errors.New("the spool must be opened again")

// reader runs one source, its spool, and the targets that drain it.
type reader struct {
	agent *Agent
	id    string
	dir   string
	log   *slog.Logger
	notes *notebook
	stop  func()
	// wake cuts a pause short, and retrack asks for a look at the catalog: the plan has changed.
	wake, retrack chan struct{}

	spec atomic.Pointer[wire.Reader]
	// origin is the source's side, as targets and reports see it.
	origin origin
	// unhurried: the source did not ask for a sync between its two newest units, so they are part of a backlog.
	unhurried atomic.Bool
	shelf     apply.Shelf

	// control orders the starting and stopping of targets. It is never held while waiting for capture.
	control sync.Mutex
	session atomic.Pointer[session]
	// doors admits the agents that apply its targets. It is replaced under control, and never changed.
	doors atomic.Pointer[doors]
}

// session is an open spool with its targets. It never changes; a new one replaces it.
type session struct {
	ctx     context.Context
	spool   *spool.Spool
	targets map[string]*target
	// publisher runs in their place if the reader has a broker.
	publisher *publisher
}

func (a *Agent) startReader(ctx context.Context, spec wire.Reader, tail int, removals map[string]*removal) *reader {
	dir := readerDir(a.opts.DataDir, spec.ID)
	r := &reader{agent: a, id: spec.ID, dir: dir, log: a.opts.Log.With("reader", spec.Name), notes: newNotebook(dir),
		wake: make(chan struct{}, 1), retrack: make(chan struct{}, 1)}
	r.spec.Store(&spec)
	r.origin.start(r)
	r.openDoors(spec)
	r.stop = spawn(ctx, func(ctx context.Context) {
		for _, other := range removals {
			if spec.Slot != "" && other.slot == spec.Slot {
				r.origin.fail(fmt.Errorf("waiting for a removed reader to give up slot %s", spec.Slot))
				select {
				case <-other.over:
				case <-ctx.Done():
					return
				}
			}
		}
		retry(ctx, r.log, r.wake, func() error { return r.run(ctx, tail) })
	})
	return r
}

// sameSource reports whether spec can be taken on without starting over.
func (r *reader) sameSource(spec wire.Reader) bool {
	now := r.spec.Load()
	return now.Mode == spec.Mode && now.Slot == spec.Slot && now.StreamOnly == spec.StreamOnly &&
		now.IntervalMillis == spec.IntervalMillis && reflect.DeepEqual(now.Connection, spec.Connection)
}

// update takes on a spec with the same source.
func (r *reader) update(ctx context.Context, spec wire.Reader) {
	r.control.Lock()
	defer r.control.Unlock()
	// A target that stops still needs its door, to fence off its last commit.
	defer r.openDoors(spec)()
	was := r.spec.Swap(&spec)
	if !slices.Equal(was.Tables, spec.Tables) || latestReload(spec.Targets...) > latestReload(was.Targets...) {
		r.origin.expect()
		signal(r.retrack)
		signal(r.wake)
	}
	if s := r.session.Load(); s != nil {
		r.convergeTargets(ctx, s, spec)
	}
}

// retire stops the reader, and makes sure that its targets have stopped writing.
func (r *reader) retire(ctx context.Context) {
	s := r.session.Load()
	r.stop()
	for _, t := range s.all() {
		t.retire(ctx)
	}
	r.closeDoors()
}

func (s *session) all() map[string]*target {
	if s == nil {
		return nil
	}
	return s.targets
}

// run opens the spool, and keeps it filled and drained until it cannot be used any longer.
func (r *reader) run(ctx context.Context, tail int) error {
	sp, err := r.openSpool(tail)
	if err != nil {
		if !r.givesUp(err) {
			r.origin.fail(err)
			return err
		}
		return r.discardSpool(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	r.control.Lock()
	r.convergeTargets(ctx, &session{ctx: ctx, spool: sp}, *r.spec.Load())
	r.control.Unlock()
	stopReclaiming := spawn(ctx, func(ctx context.Context) { r.reclaim(ctx, sp) })

	retry(ctx, r.log, r.wake, func() error {
		if err = r.capture(ctx, sp); errors.Is(err, errRestart) || r.givesUp(err) {
			return nil
		}
		r.origin.fail(err)
		return err
	})

	cancel()
	stopReclaiming()
	r.control.Lock()
	last := r.session.Swap(nil)
	for _, t := range last.targets {
		t.stop()
	}
	last.publisher.stop()
	r.control.Unlock()
	closeErr := sp.Close()
	if r.givesUp(err) {
		return r.discardSpool(err)
	}
	if closeErr != nil && !errors.Is(err, errRestart) {
		r.log.Warn("close the spool", "error", closeErr)
	}
	r.origin.fail(err)
	return err
}

func (r *reader) openSpool(tail int) (*spool.Spool, error) {
	if err := errors.Join(durable.MakeDir(r.dir), os.RemoveAll(filepath.Join(r.dir, spoolSubfolder+discardedSuffix)), os.RemoveAll(r.dir+importSuffix)); err != nil {
		return nil, schema.Failing("prepare the reader's folder: %w", err)
	}
	if err := r.notes.open(); err != nil {
		return nil, schema.Blocked("%w", err)
	}
	return spool.Open(filepath.Join(r.dir, spoolSubfolder), spool.Options{MemoryBytes: int64(tail)})
}

// givesUp reports whether err is a lost history that an operator has since answered with a reload.
func (r *reader) givesUp(err error) bool {
	return schema.RemedyOf(err) == schema.Reload && latestReload(r.spec.Load().Targets...) > r.notes.read().ReloadSeen
}

// discardSpool ends a history. The next has another epoch, so every target of the old one must load again.
func (r *reader) discardSpool(cause error) error {
	r.origin.expect()
	path := filepath.Join(r.dir, spoolSubfolder)
	err := os.Rename(path, path+discardedSuffix)
	if err == nil {
		err = r.noteReloads()
	}
	if err != nil {
		r.origin.fail(err)
		return err
	}
	return fmt.Errorf("starting a new history, as asked: %s", cause.Error())
}

func (r *reader) noteReloads() error {
	return r.notes.amend(func(n *notes) { n.ReloadSeen = max(n.ReloadSeen, latestReload(r.spec.Load().Targets...)) })
}

// reclaim deletes a spent segment at once, so that the kernel can give its memory to the next.
func (r *reader) reclaim(ctx context.Context, sp *spool.Spool) {
	retry(ctx, r.log, nil, func() error {
		for {
			select {
			case <-time.After(reclaimInterval):
			case <-sp.Spent():
			case <-ctx.Done():
				return nil
			}
			if err := sp.Reclaim(); err != nil {
				return err
			}
		}
	})
}

// convergeTargets replaces the session by one that runs the spec's targets. The caller holds control.
func (r *reader) convergeTargets(ctx context.Context, s *session, spec wire.Reader) {
	next := &session{ctx: s.ctx, spool: s.spool, targets: map[string]*target{}}
	wanted := map[string]wire.Target{}
	for _, t := range spec.Targets {
		wanted[t.ID] = t
	}
	for id, t := range s.targets {
		switch now, kept := wanted[id]; {
		case kept && reflect.DeepEqual(now, t.spec) && spec.Broker == nil:
			next.targets[id] = t
		case kept && !now.Paused && !now.DryRun:
			t.stop()
		default:
			t.retire(ctx)
		}
	}
	next.publisher = r.convergePublisher(s, spec)
	for id := range s.spool.Cursors() {
		if _, kept := wanted[id]; !kept && (spec.Broker == nil || id != publishedCursor && id != recentCursor) {
			if err := s.spool.Drop(id); err != nil {
				r.log.Warn("release a target's place in the spool", "error", err)
			}
		}
	}
	for id, t := range wanted {
		if next.targets[id] == nil && spec.Broker == nil {
			next.targets[id] = r.startTarget(next, t)
			if before := s.targets[id]; before != nil {
				next.targets[id].reached = before.progress().Mark
			}
		}
	}
	s.spool.SetSegmentBytes(min(largestSegment, spec.SpoolBytes/fewestSegments))
	r.session.Store(next)
}
