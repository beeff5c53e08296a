package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sqlflow/schema"
)

// errAgain has a job begin again under a new snapshot, with the stages that it has left.
var errAgain = errors.New("the load needs another snapshot")

// errStalled has it first give up its turn: the stage of a job that waits may be what holds up the feed.
var errStalled = fmt.Errorf("the feed stands still: %w", errAgain)

// job loads one group of tables under one snapshot, beside the stream.
type job struct {
	tables []*subject
	err    error
}

func (r *run) startLoad(ctx context.Context, group []*subject) {
	for _, t := range group {
		if r.loading[t.Dest] = true; t.reason != "" {
			r.spec.Log.Info("loading a table again", "table", t.Dest.String(), "reason", t.reason)
		}
		r.postLoad(t.Dest, func(l *LoadProgress) { l.Reason, l.Waiting = t.reason, "" })
	}
	j := &job{tables: group}
	r.jobs++
	// Loads begin in order as far as there is room.
	var placed bool
	select {
	case r.slots <- struct{}{}:
		placed = true
	default:
	}
	r.workers.Go(func() {
		for j.err = errAgain; errors.Is(j.err, errAgain); {
			if !placed {
				select {
				case r.slots <- struct{}{}:
				case <-ctx.Done():
					return
				}
			}
			j.err = r.load(ctx, j)
			if placed = errors.Is(j.err, errAgain) && !errors.Is(j.err, errStalled); !placed {
				<-r.slots
			}
		}
		r.finished <- j
	})
}

// load runs in a goroutine of its own.
func (r *run) load(ctx context.Context, j *job) error {
	defs := make([]*schema.Table, len(j.tables))
	for i, t := range j.tables {
		defs[i] = t.def
	}
	// The pin comes first, so that every unit is in the snapshot or after the pin.
	pin := r.place.pin(j)
	snapshot, err := r.origin.Snapshot(ctx, defs, func(reason string) {
		r.postLoad(j.tables[0].Dest, func(l *LoadProgress) { l.Waiting = reason })
	})
	if err != nil {
		return fmt.Errorf("load %s: %w", j.tables[0].Source, err)
	}
	defer snapshot.Close()
	p := &pass{run: r, job: j, snapshot: snapshot, at: CatchUp{Mark: pin, Boundary: snapshot.Boundary()}, began: time.Now()}
	for _, t := range j.tables {
		r.postLoad(t.Dest, func(l *LoadProgress) {
			l.Started, l.Waiting, l.Rows, l.Estimate = true, "", 0, snapshot.Estimate(t.def)
		})
	}
	if err = p.gather(ctx); err == nil {
		err = p.finish(ctx)
	}
	switch {
	case schema.RemedyOf(err) != schema.Repair || p.unread.Load():
		return err
	case len(p.staged) > 0:
		return p.giveUp(ctx, err)
	}
	return p.spellOut(err)
}

// pass is the work of a job under one snapshot.
type pass struct {
	*run
	job      *job
	snapshot schema.Snapshot
	// at says which units the snapshot holds.
	at    CatchUp
	began time.Time
	// staged are the tables that go by way of a stage.
	staged []*staged
	// unread: the source or the rules have failed, so the target is not to blame.
	unread atomic.Bool
	// dumped has the names of the tables whose dumps the target has taken.
	dumped sync.Map
}

// finish puts all the job's tables in place, in one transaction.
func (p *pass) finish(ctx context.Context) error {
	var loads []Load
	for _, t := range p.job.tables {
		at := p.at
		t.load.Record.CatchUp, t.load.Rows, t.load.Dump, t.load.Staged, t.load.Step = &at, batchOf(nil), nil, false, 0
		if t.stage != nil {
			if t.load.Staged, t.load.Step = !t.stage.inPlace(), t.stage.Partial.Step; t.stage.inPlace() {
				t.load.Method, t.load.Identity = Extend, t.stage.Identity
			}
		}
		if p.decider.copies(t) {
			if t.stage == nil {
				t.load.Rows, t.load.Dump = p.ruled(t, p.counted(t, p.snapshot.Rows(ctx, t.def))), p.dump(ctx, t, nil, func(bool) {})
			}
			if t.history != nil {
				t.history.load.From = t.load.Table
			}
		}
		for _, part := range t.parts() {
			part.load.At = p.began
			loads = append(loads, *part.load)
		}
	}
	if err := p.target.Load(ctx, loads); err != nil {
		return err
	}
	for _, t := range p.job.tables {
		if p.unstaged.Delete(t.Dest); t.stage != nil {
			p.place.drop(t.Dest)
		}
	}
	return nil
}

func batchOf(rows []schema.Row) schema.Rows {
	return func(yield func([]schema.Row, error) bool) {
		if len(rows) > 0 {
			yield(rows, nil)
		}
	}
}

// ruled turns source rows into stored ones.
func (p *pass) ruled(t *subject, rows schema.Rows) schema.Rows {
	l := newLens(t, t.load.Record)
	return func(yield func([]schema.Row, error) bool) {
		for batch, err := range l.undeleted(l.rows(rows)) {
			if err != nil {
				p.unread.Store(true)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

func (r *run) counted(t *subject, rows schema.Rows) schema.Rows {
	return func(yield func([]schema.Row, error) bool) {
		for batch, err := range rows {
			if err != nil {
				err = fmt.Errorf("read %s: %w", t.Source, err)
			}
			r.postLoad(t.Dest, func(l *LoadProgress) { l.Rows += int64(len(batch)) })
			if !yield(batch, err) {
				return
			}
		}
	}
}

// finishLoads lets the tables of j, and of any other finished job, catch up.
func (r *run) finishLoads(ctx context.Context, j *job) error {
	began := time.Now()
	defer func() { r.restUntil = began.Add(restShare * time.Since(began)) }()
	r.stopStream()
	for {
		if j.err != nil {
			return j.err
		}
		r.jobs--
		r.place.unpin(j)
		for _, t := range j.tables {
			for _, part := range t.parts() {
				r.state.Records[part.Dest] = part.load.Record
			}
			delete(r.loading, t.Dest)
			delete(r.drains, t.Dest)
			if t.load.Method == Merge && t.record != nil {
				notice := fmt.Sprintf("table %s was merged again, so rows that the source deleted meanwhile may remain; existingRows: \"replace\" and a reload would remove them, with any of your own", t.Dest)
				r.spec.Log.Warn(notice)
				r.post(func(p *Progress) { p.Notice = notice })
			}
			var rows int64
			r.post(func(*Progress) {
				rows = r.loads[t.Dest].Rows
				delete(r.loads, t.Dest)
			})
			r.spec.Log.Info("loaded", "table", t.Dest.String(), "rows", rows)
		}
		select {
		case j = <-r.finished:
		default:
			return r.survey(ctx)
		}
	}
}
