package apply

import (
	"context"
	"sync"
	"time"

	"sqlflow/schema"
)

// New rows gain nothing from a large batch, as there is nothing to fold. So a run of them for
// one table goes in small ones, which hold little memory, and which one transaction takes in turn.

// Pourer is a Target that can add rows while they are still coming.
type Pourer interface {
	// BeginPour is Begin and an Insert of all the rows that next gives, until it gives none.
	// It may call next from any goroutine. After an error no transaction is open.
	BeginPour(ctx context.Context, table *schema.Table, next func() []schema.Row) (Tx, error)
}

const (
	// A batch that is poured has one part in pourShare of the budget.
	pourShare = 16
	// longestPour is how long a transaction takes further batches. A refusal has them all repeated row by row.
	longestPour = 500 * time.Millisecond
)

// spout follows a batcher's run of poured batches.
type spout struct {
	// sequel is nil unless the last batch waits for another that adds to table.
	sequel chan *batch
	table  *schema.Table
	// wary: a run was broken off. Short runs would each cost a commit, so the next must first fill an ordinary batch.
	wary bool
}

// admit breaks off the run, unless what comes next only adds to its table.
func (s *spout) admit(table *schema.Table) {
	if s.sequel != nil && table != s.table {
		close(s.sequel)
		s.sequel, s.wary = nil, true
	}
}

// pass takes note of a batch that is about to go, and which may be poured into table unless that is nil.
// It returns where the last batch waits for this one, if the two are poured together.
func (s *spout) pass(x *batch, table *schema.Table, budget int) chan<- *batch {
	if s.admit(table); table != nil && x.size >= budget/2 {
		s.wary = false
	}
	sequel := s.sequel
	s.sequel, s.table = x.sequel, table
	return sequel
}

// pourable returns the table that the open batch adds to, if it does nothing else and may be poured.
func (b *batcher) pourable() *schema.Table {
	if x := b.open; !b.pours || x.err != nil || x.midUnit || x.split || x.single || x.doubled || x.parts != nil {
		return nil
	}
	return b.folder.OnlyAddsTo()
}

// cutForPour reports whether the open batch should go now, with another to follow.
func (b *batcher) cutForPour(budget int) bool {
	open := b.open
	if b.spout.wary || open.size < budget/pourShare || open.size >= budget || b.pourable() == nil || open.mark.Seq >= b.feed.Head().Seq {
		return false
	}
	open.sequel = make(chan *batch)
	return true
}

// pour makes one batch of several, as the target takes their rows.
type pour struct {
	ctx context.Context
	// mu is held through next, which a target may leave running when its connection breaks.
	mu sync.Mutex
	// whole is nil once the target has returned. Its steps are nil once it has been given their rows.
	whole   *batch
	sequels int
}

// pour begins the transaction of b with its rows and those of its sequels. b then ends where the last of them does.
func (r *run) pour(ctx context.Context, b *batch) (err error) {
	taking, cancel := context.WithTimeout(ctx, longestPour)
	p := &pour{ctx: taking, whole: b}
	r.tx, err = r.target.(Pourer).BeginPour(ctx, b.steps[0].Table, p.next)
	cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.whole, b.steps = nil, nil; err == nil && p.sequels > 0 {
		r.spec.Log.Debug("pouring several batches in one transaction", "batches", 1+p.sequels)
	}
	return err
}

func (p *pour) next() []schema.Row {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.whole
	if b == nil || b.steps == nil && !p.extend(b) {
		return nil
	}
	rows := b.steps[0].Rows
	b.steps = nil
	return rows
}

// extend waits for the sequel of b, and reports whether b now has its steps.
func (p *pour) extend(b *batch) bool {
	if b.sequel == nil || p.ctx.Err() != nil {
		return false
	}
	// At the feed's head the batcher waits for this, before it sends what is left.
	close(b.done)
	b.done = make(chan struct{})
	select {
	case next := <-b.sequel:
		if next != nil {
			next.size, next.changes = next.size+b.size, next.changes+b.changes
			*b, p.sequels = *next, p.sequels+1
			return true
		}
	case <-p.ctx.Done():
	}
	b.sequel = nil
	return false
}
