package apply

import (
	"context"
	"slices"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// singleShare makes batches of single rows this much smaller: each is a statement.
const singleShare = 8

// Only a huge row makes a batch this many times its budget. The next one, which may have another, waits for its end.
const outsizeShare = 2

// mostGathering is how long a batch may wait for more of a backlog that is still arriving.
const mostGathering = 500 * time.Millisecond

// batch is a folded stretch of the feed, or the reason that there is no more.
type batch struct {
	steps []fold.Step
	// mark and committedAt are those of the last unit. With midUnit, it goes on in the next batch.
	mark        schema.Mark
	committedAt time.Time
	midUnit     bool
	// split: its first unit began in an earlier batch, and commits as soon as it ends.
	split  bool
	single bool
	// doubled: it has the room of two.
	doubled bool
	// borrowed: another target has folded it, and has its rows too.
	borrowed bool
	size     int
	// gatheringSince is when it first held changes folded by key while a backlog was arriving.
	gatheringSince time.Time
	// changes counts those since the last batch that ended a unit.
	changes int64
	// parts holds lineage that the stream shows and the records lack, by the table's name in the target.
	parts map[schema.TableName][]string
	// seqs holds the last number given in each history that has grown.
	seqs map[schema.TableName]int64
	// done closes when the batch has been dealt with.
	done chan struct{}
	// previews is nil unless it overlaps others. It may bring the very next batch before its turn.
	previews chan *batch
	// sequel is nil unless it is poured. It brings the next batch, or closes if that cannot be poured with it.
	sequel chan *batch

	// err ends the stream. If it concerns one table, that is culprit.
	err     error
	culprit schema.TableName
}

// route leads one source table's changes to its table in the target.
type route struct {
	*lens
	// The table holds the units up to after, and those in boundary.
	after    uint64
	boundary *schema.Boundary
	// folded takes its changes, and single does while they go one by one.
	folded, single *fold.Table
	mode           fold.Mode
	// parts, sorted, are those of its record's lineage, and those that a batch has reported since.
	parts []string
	// seq is the last number given in its history, and sent the last that a batch has reported.
	seq, sent int64
}

// batcher reads and folds the next batch while the target applies the last.
type batcher struct {
	feed        Feed
	budget      func() int
	singleUntil uint64
	// closeBefore is a unit that begins a batch of its own.
	closeBefore uint64
	routes      map[schema.TableName]*route
	histories   []*route
	folder      fold.Folder
	open        *batch
	lastDone    chan struct{}
	// pace holds back a batch that is not full. sent is where the last one ended.
	pace *pace
	sent schema.Mark

	// crowd is nil unless the target is an Overlapper. previews are those of the last batch.
	crowd    *Crowd
	previews chan *batch
	// counted: the crowd knows of the open batch.
	counted bool

	// pours: the target is a Pourer.
	pours bool
	spout spout

	sharer sharer

	out  chan *batch
	stop func()
	// midUnit belongs to the receiver: its transaction holds part of a unit.
	midUnit bool
}

func newBatcher(feed Feed, budget func() int, pace *pace, singleUntil uint64) *batcher {
	b := &batcher{feed: feed, budget: budget, pace: pace, singleUntil: singleUntil, routes: map[schema.TableName]*route{},
		open: &batch{}, lastDone: make(chan struct{}), out: make(chan *batch)}
	close(b.lastDone)
	return b
}

func (b *batcher) route(l *lens, record *Record, after schema.Mark, mode fold.Mode, history *Record) {
	r, keep := &route{lens: l, after: after.Seq, mode: mode, parts: record.Source.Lineage.Parts}, fold.Keep{SoftDelete: record.Ruling.SoftDelete, Foreign: record.Merged}
	if record.Ruling.History {
		r.seq, r.sent, b.histories = history.Seq, history.Seq, append(b.histories, r)
		keep.History, keep.Seq = fold.HistoryOf(l.live), &r.seq
	}
	r.folded, r.single = b.folder.Table(l.stored, mode, keep), b.folder.Table(l.stored, fold.Single, keep)
	held := &b.sharer.held
	if held.Seq = max(held.Seq, after.Seq); record.CatchUp != nil {
		r.boundary, held.Pos = &record.CatchUp.Boundary, max(held.Pos, record.CatchUp.Boundary.High)
	}
	b.routes[record.Source.Name] = r
}

func (b *batcher) start(ctx context.Context, after schema.Mark) {
	ctx, cancel := context.WithCancel(ctx)
	b.sent = after
	ended := make(chan struct{})
	b.stop = func() {
		cancel()
		<-ended
	}
	go func() {
		defer close(ended)
		defer b.countOpen(false)
		defer b.sharer.withdraw()
		// The feed must vouch for the first mark. To open it again may cost as much as to fold a small batch.
		for borrowed := b.read(ctx); borrowed != nil; {
			if b.open = borrowed; !b.dispatch(ctx, nil) {
				return
			}
			if borrowed = b.borrow(ctx, b.sent.Seq); borrowed == nil {
				borrowed = b.read(ctx)
			}
		}
	}()
}

// read closes a batch when it is full, or when it holds all that the feed had as the target fell idle: one unit
// when the target keeps up, many when not. It ends with the stream, or when it has borrowed the next batch.
func (b *batcher) read(ctx context.Context) (borrowed *batch) {
	var enough uint64
	for group, err := range b.feed.Read(ctx, b.sent) {
		if err != nil {
			b.open = &batch{err: err}
			b.send(ctx)
			return nil
		}
		budget := b.budget()
		for i := range group {
			if borrowed = b.borrow(ctx, group[len(group)-1].Mark.Seq); borrowed != nil || !b.addChunk(ctx, &group[i], budget) {
				return borrowed
			}
		}
		if b.open.size == 0 || b.open.midUnit {
			continue
		}
		if enough == 0 && !b.gathers() && b.open.mark.Seq >= b.feed.Head().Seq {
			select {
			case <-b.lastDone:
			case <-b.sharer.wanted():
			case <-ctx.Done():
				return nil
			}
			if !b.pace.await(ctx, b.sent.Pos) {
				return nil
			}
			// A large batch goes as it is, and the rest is folded while the target applies it, unless commits cost.
			if enough = b.feed.Head().Seq; b.open.size >= b.budget()/singleShare && b.pace.every == 0 {
				enough = b.open.mark.Seq
			}
		}
		if enough != 0 && b.open.mark.Seq >= enough {
			if enough = 0; !b.send(ctx) {
				return nil
			}
		}
	}
	return nil
}

// gathers reports whether the open batch should wait for what is about to come. Scattered changes
// cost a target less in few batches, as each batch visits most of its pages. New rows gain nothing by waiting.
func (b *batcher) gathers() bool {
	if !b.folder.Revisits() || !b.surging() {
		return false
	}
	if b.open.gatheringSince.IsZero() {
		b.open.gatheringSince = time.Now()
	}
	return time.Since(b.open.gatheringSince) < mostGathering
}

func (b *batcher) surging() bool {
	feed, knows := b.feed.(Surger)
	return knows && feed.Surging()
}

// addChunk folds a chunk, sends the batch if that fills it, and reports whether to go on.
func (b *batcher) addChunk(ctx context.Context, c *schema.Chunk, budget int) bool {
	if c.Mark.Seq == b.closeBefore && b.open.size > 0 && !b.open.midUnit && b.open.mark.Seq < c.Mark.Seq && !b.send(ctx) {
		return false
	}
	if culprit, err := b.add(c); err != nil {
		b.open = &batch{err: err, culprit: culprit, mark: c.Mark}
		b.send(ctx)
		return false
	}
	if b.open.changes > 0 {
		// The last batch should not wait for a sequel that cannot come.
		b.spout.admit(b.folder.OnlyAddsTo())
	}
	b.countOpen(b.open.size >= budget/singleShare)
	if c.Last && b.open.size >= budget && !b.double(ctx) {
		return false
	}
	limit, joins := b.limit(budget, c.Last), c.Mark.Seq == b.sharer.joinAt && b.pourable() == nil
	full := c.Last && (b.open.size >= limit || b.open.split || c.Mark.Seq == b.singleUntil || joins) || b.open.size >= limit+limit/4
	return !b.cutForPour(budget) && !full || b.send(ctx)
}

// limit is the size at which the open batch is full.
func (b *batcher) limit(budget int, betweenUnits bool) int {
	switch {
	case b.open.single:
		return budget / singleShare
	case b.open.doubled:
		return 2 * budget
	case betweenUnits && b.overlapping():
		// The room of a replaced row is free only after the commit, so two at once must be no larger than one.
		return budget / 2
	}
	return budget
}

// add folds one chunk, unless a table cannot take it.
func (b *batcher) add(c *schema.Chunk) (culprit schema.TableName, err error) {
	open := b.open
	open.mark, open.committedAt, open.midUnit = c.Mark, c.CommittedAt, !c.Last
	open.single, open.size = c.Mark.Seq <= b.singleUntil, open.size+c.Size()
	var def *schema.Table
	var r *route
	for i := range c.Changes {
		change := &c.Changes[i]
		if change.Table != def {
			def = change.Table
			if r = b.routes[def.Name]; r != nil && (c.Mark.Seq <= r.after || r.boundary != nil && r.boundary.Holds(c)) {
				r = nil
			}
			if r != nil && def != r.seen {
				b.noteParts(r, def)
			}
		}
		if r == nil {
			continue
		}
		live, err := r.change(change)
		if err != nil {
			return r.stored.Name, err
		}
		if live == nil {
			continue
		}
		if open.changes++; open.single {
			r.single.Add(live, c.CommittedAt)
		} else {
			r.folded.Add(live, c.CommittedAt)
		}
		if live != change || r.record.Ruling.History {
			open.size += live.Size()
		}
	}
	return culprit, nil
}

func (b *batcher) noteParts(r *route, def *schema.Table) {
	for _, part := range def.Lineage.Parts {
		at, known := slices.BinarySearch(r.parts, part)
		if known {
			continue
		}
		r.parts, b.sharer.routes = slices.Insert(slices.Clip(r.parts), at, part), digest{}
		if b.open.parts == nil {
			b.open.parts = map[schema.TableName][]string{}
		}
		b.open.parts[r.stored.Name] = append(b.open.parts[r.stored.Name], part)
	}
}

func (b *batcher) send(ctx context.Context) bool {
	sequel := b.spout.pass(b.open, b.pourable(), b.budget())
	b.open.steps = b.folder.Take()
	return b.dispatch(ctx, sequel)
}

// dispatch hands over the open batch, which has its steps, and reports whether ctx still lasts.
func (b *batcher) dispatch(ctx context.Context, sequel chan<- *batch) bool {
	full := b.open
	full.done = make(chan struct{})
	b.open, b.lastDone = &batch{}, full.done
	b.countOpen(false)
	if b.fulfil(ctx, full); !full.midUnit {
		b.sent = full.mark
	}
	if full.midUnit {
		b.open = &batch{split: true, changes: full.changes, parts: full.parts}
	}
	for _, r := range b.histories {
		if r.seq != r.sent && !full.midUnit {
			if full.seqs == nil {
				full.seqs = map[schema.TableName]int64{}
			}
			full.seqs[historyName(r.stored.Name)], r.sent = r.seq, r.seq
		}
	}
	outsized, done := full.doubled || full.size > outsizeShare*b.budget(), full.done
	if !b.deliver(ctx, full, sequel) {
		return false
	}
	if outsized {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
