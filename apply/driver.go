package apply

import (
	"context"
	"errors"
	"sync"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/schema"
)

const (
	// surveyInterval is how often a quiet target's tables are looked at again, unless it is metered.
	surveyInterval = 10 * time.Second
	// mostLoads bounds the loads of one target that run at once.
	mostLoads = 2
	// Taking in a load looks at every table. With very many, that gets one part in restShare of the time.
	restShare = 8
	restStep  = 20 * time.Millisecond
	// mostSkippedBytes of units that change nothing in the target pass without a
	// commit. Committing each would never end where source and target share a log.
	mostSkippedBytes = 64 << 10
)

// Driver keeps one target in step with a feed.
type Driver struct {
	board
	spec   Spec
	target Target
	feed   Feed
	origin Origin
	// errands are run by the writer, between its transactions.
	errands chan func(ctx context.Context, r *run) error
	look    chan struct{}
	pace    pace
	// stubborn: the last attempt failed at its work, not before it, so starting proves nothing.
	stubborn bool
	// unstaged holds the names of the tables that failed by way of a stage or a dump, until they have loaded without.
	unstaged sync.Map
}

// NewDriver prepares a driver. With no target it makes a dry run, which only counts.
func NewDriver(spec Spec, target Target, feed Feed, origin Origin) *Driver {
	d := &Driver{spec: spec, target: target, feed: feed, origin: origin, look: make(chan struct{}, 1),
		errands: make(chan func(context.Context, *run) error)}
	d.notify, d.pace.every, d.pace.hurried = spec.Notify, spec.FlushEvery, make(chan struct{}, 1)
	d.loads, d.counts = map[schema.TableName]LoadProgress{}, map[schema.TableName]Count{}
	return d
}

// Run works until ctx ends or something fails, and has stopped writing when it
// returns. Calling it again goes on from what the target has committed.
func (d *Driver) Run(ctx context.Context) error {
	work := d.replicate
	if d.target == nil {
		work = d.count
	}
	err := work(ctx)
	d.post(func(p *Progress) {
		d.stubborn = p.Running && schema.RemedyOf(err) != schema.Retry
		p.Running, p.Fault = false, err
		clear(d.loads)
	})
	return err
}

// Look asks the driver to look at the target's tables soon, and does not wait.
func (d *Driver) Look() {
	select {
	case d.look <- struct{}{}:
	default:
	}
}

// run is one attempt, from a Claim on. Its fields belong to the goroutine of Run.
type run struct {
	*Driver
	decider decider
	view    View
	// state runs ahead of the target by the records in dirty, and by units that changed nothing.
	state State
	// stored is the mark in the target.
	stored   schema.Mark
	storedAt time.Time
	dirty    map[schema.TableName]*Record
	skipped  int
	tx       Tx
	// next is the head start of the next batch. With serial, which lasts until a survey, none gets one.
	next   *headStart
	serial bool
	// forced holds the stream's reasons to load tables again, by their names in the target.
	forced map[schema.TableName]string
	drains map[schema.TableName]drain
	// unfit is a table for which the stream has rows of a definition that its record does not know.
	unfit schema.TableName
	// resurvey is set by an errand that has altered the target's tables.
	resurvey bool
	// singleUntil is the unit up to which changes go one by one, after a batch was refused.
	singleUntil uint64
	// refused: the last batch met a Final refusal, and is being sent once more.
	refused bool
	// closeBefore is a unit that a table with a history could not take, or the middle one of an Oversize batch.
	closeBefore uint64

	// streaming holds the mode of each table that takes the stream; catchingUp, those with their own mark.
	streaming  map[schema.TableName]fold.Mode
	catchingUp []schema.TableName
	batcher    *batcher
	// shown holds each of them as the last survey saw it.
	shown map[schema.TableName]*subject

	loading map[schema.TableName]bool
	// stages holds what earlier attempts left, by the name of the table, until a load takes it over.
	stages map[schema.TableName]*Record
	// jobs counts the loads that have not been taken in. Until restUntil, finished ones gather.
	jobs      int
	restUntil time.Time
	// waiting: some table's load is due, and cannot begin yet.
	waiting bool
	// slots has an element for each job that runs, and lanes for each of the spareLanes that is taken.
	slots, lanes chan struct{}
	finished     chan *job
	workers      sync.WaitGroup
	place        place
}

func (d *Driver) replicate(ctx context.Context) error {
	defer d.target.Close()
	d.pace.restart()
	state, err := d.target.Claim(ctx)
	if err != nil {
		return err
	}
	if state.Records == nil {
		state.Records = map[schema.TableName]*Record{}
	}
	r := &run{
		Driver: d, decider: newDecider(&d.spec, state), state: state, stored: state.Mark,
		dirty: map[schema.TableName]*Record{}, forced: map[schema.TableName]string{}, loading: map[schema.TableName]bool{},
		drains: map[schema.TableName]drain{},
		shown:  map[schema.TableName]*subject{},
		slots:  make(chan struct{}, mostLoads), lanes: make(chan struct{}, spareLanes), finished: make(chan *job, len(d.spec.Tables)),
		place: place{feed: d.feed, pins: map[any]schema.Mark{}},
	}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		r.stopStream()
		r.workers.Wait()
	}()
	if err := r.findStages(ctx); err != nil {
		return err
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	return r.loop(ctx)
}

func newDecider(spec *Spec, state State) decider {
	return decider{spec: spec, consent: spec.Foreign != Fill && spec.Consents(state.Database)}
}

func (r *run) loop(ctx context.Context) error {
	ticker := time.NewTicker(r.spec.surveyEvery())
	defer ticker.Stop()
	for {
		var batches <-chan *batch
		if r.batcher != nil {
			batches = r.batcher.out
		}
		finished, changed, tick, errands, look := r.finished, r.view.Changed, ticker.C, r.errands, r.look
		if r.batcher != nil && r.batcher.midUnit {
			finished, changed, tick, errands, look = nil, nil, nil, nil, nil
		}
		var rested <-chan time.Time
		if rest := time.Until(r.restUntil); rest > 0 && len(r.finished) < r.jobs {
			finished, rested = nil, time.After(min(rest, restStep))
		}
		var err error
		select {
		case <-rested:
		case <-ctx.Done():
			return ctx.Err()
		case b := <-batches:
			err = r.take(ctx, b)
		case j := <-finished:
			r.dropNext()
			err = r.finishLoads(ctx, j)
		case errand := <-errands:
			r.dropNext()
			err = errand(ctx, r)
		case <-changed:
			err = r.survey(ctx)
		case <-look:
			err = r.review(ctx)
		case <-tick:
			err = r.review(ctx)
			if err == nil {
				r.post(func(p *Progress) { p.Fault = nil })
			}
		}
		if err != nil {
			return err
		}
	}
}

// review surveys a target that may have been quiet, and so has had no commit to find that it was restored.
func (r *run) review(ctx context.Context) error {
	r.dropNext()
	found, err := r.target.Recall(ctx)
	if err != nil {
		return err
	}
	if found.Mark != r.stored {
		return errors.New("the target's position has changed, as it does in a restore")
	}
	if every := r.spec.CommitEvery; every > 0 && r.skipped > 0 && time.Since(r.storedAt) > every {
		if err := r.commit(ctx, State{Mark: r.state.Mark}); err != nil {
			return err
		}
	}
	return r.survey(ctx)
}

// report posts where the tables stand.
func (r *run) report(more func(p *Progress)) {
	mark, _ := r.floor()
	r.post(func(p *Progress) {
		p.Running, p.Version, p.Mark = true, r.view.Version, mark
		p.Loading = len(r.loading) > 0 || r.waiting || len(r.catchingUp) > 0
		more(p)
	})
}
