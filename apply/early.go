package apply

import (
	"context"

	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// Overlapper is a Target that can begin the next transaction while one is open.
// Its methods run beside that Tx and each other, and beside no other method but Begin, Load, Draft and Audit.
type Overlapper interface {
	// Overlaps reports whether BeginEarly takes a Delete or a Put.
	Overlaps(step fold.Step) bool

	// BeginEarly writes steps that share no row with the open transaction in another, and returns that
	// once turn has closed. It fails unless it finds every row, and rather than keep anybody waiting
	// before its turn. After any error it has written nothing, and its locks are gone or soon will be.
	BeginEarly(ctx context.Context, steps []fold.Step, turn <-chan struct{}) (Tx, error)
}

// A batch of which less than one part in earlyShare can go early is not worth a connection.
const earlyShare = 4

// headStart is work on the next batch while the target applies one. The fields
// after ended belong to its goroutine until that has closed it.
type headStart struct {
	cancel      context.CancelFunc
	turn, ended chan struct{}

	// tx, unless nil, holds all of the batch but late.
	tx   Tx
	late []fold.Step
	err  error
}

// overlaps reports whether a batch may be applied beside another: it is large, and a whole transaction of folded changes.
func (b *batcher) overlaps(x *batch) bool {
	return b.crowd != nil && !x.midUnit && !x.split && !x.single && x.sequel == nil && x.size >= b.budget()/singleShare && x.size <= outsizeShare*b.budget()
}

// overlapping reports whether the open batch can expect a head start.
func (b *batcher) overlapping() bool { return b.previews != nil && b.crowd.roomy() }

// deliver hands a batch over, to the driver or as a sequel, and meanwhile shows it to the one before, if that asks.
func (b *batcher) deliver(ctx context.Context, full *batch, sequel chan<- *batch) bool {
	var previews chan<- *batch
	if sequel == nil && b.overlaps(full) {
		if full.previews = make(chan *batch); b.overlapping() {
			previews = b.previews
		}
	}
	for b.previews = full.previews; ; previews = nil {
		select {
		case previews <- full:
		case sequel <- full:
			return true
		case b.out <- full:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// overlap gives the next batch its head start, takes over that of b, and returns the steps of b that are left to write.
func (r *run) overlap(ctx context.Context, b *batch) []fold.Step {
	h := r.next
	if r.next = nil; b.previews != nil && !r.serial {
		r.next = r.startAfter(ctx, b)
	}
	if h == nil {
		return b.steps
	}
	defer h.cancel()
	close(h.turn)
	if <-h.ended; h.err != nil {
		r.spec.Log.Debug("applying one transaction at a time for now", "error", h.err)
		r.serial = true
	}
	if h.tx == nil {
		return b.steps
	}
	r.tx = h.tx
	return h.late
}

// startAfter has the batch after b begun, if it is ready before b has been dealt with.
func (r *run) startAfter(ctx context.Context, b *batch) *headStart {
	ctx, cancel := context.WithCancel(ctx)
	h := &headStart{cancel: cancel, turn: make(chan struct{}), ended: make(chan struct{})}
	target, modes := r.target.(Overlapper), r.streaming
	go func() {
		defer close(h.ended)
		select {
		case next := <-b.previews:
			h.begin(ctx, target, modes, b.steps, next.steps)
		case <-b.done:
		case <-ctx.Done():
		}
	}()
	return h
}

func (h *headStart) begin(ctx context.Context, target Overlapper, modes map[schema.TableName]fold.Mode, before, steps []fold.Step) {
	early, late := fold.Apart(before, steps, func(step fold.Step) bool {
		mode, streams := modes[step.Table.Name]
		return streams && mode < fold.Ordered && target.Overlaps(step)
	})
	if len(early) > 0 && earlyShare*fold.RowsIn(early) >= fold.RowsIn(steps) {
		h.late = late
		h.tx, h.err = target.BeginEarly(ctx, early, h.turn)
	}
}

// dropNext undoes the head start. Whatever the writer does but take that batch could wait for its locks.
func (r *run) dropNext() {
	if h := r.next; h != nil {
		h.cancel()
		<-h.ended
		r.next = nil
	}
}
