package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"sqlflow/schema"
)

type digest [sha256.Size]byte

// likeness is equal for batchers that would make the same batch of the same units.
type likeness struct {
	routes digest
	budget int
}

// sharer is a batcher's part in a Shelf.
type sharer struct {
	// shelf is nil if the batcher folds alone.
	shelf *Shelf
	// routes is their digest, or zero until it is needed.
	routes digest
	// Up to this Seq and this Pos, a route passes over units that its table holds already.
	held schema.Mark
	// own is the offer of the open batch, if it has one.
	own *offer
	// joinAt is a unit after which the open batch ends, as another's begins there.
	joinAt uint64
}

// wanted closes when another target needs the open batch, which then must not wait for this one.
func (s *sharer) wanted() <-chan struct{} {
	if s.own == nil {
		return nil
	}
	return s.own.wanted
}

// fulfil gives an offer its batch, which is about to go, if that holds whole units and nothing but their steps.
func (b *batcher) fulfil(ctx context.Context, x *batch) {
	s := &b.sharer
	o, done := s.own, x.done
	if o == nil || x.err != nil || x.midUnit || x.parts != nil || x.sequel != nil {
		s.withdraw()
		return
	}
	sources := make(map[*schema.Table]schema.TableName, len(b.routes))
	for name, r := range b.routes {
		sources[r.stored] = name
	}
	for _, step := range x.steps {
		o.sources = append(o.sources, sources[step.Table])
	}
	o.batch = &batch{steps: x.steps, mark: x.mark, committedAt: x.committedAt, doubled: x.doubled, borrowed: true, size: x.size, changes: x.changes}
	close(o.ready)
	s.own, s.joinAt = nil, 0
	go func() {
		select {
		case <-done:
		case <-ctx.Done():
		}
		s.shelf.drop(o)
	}()
}

// withdraw leaves those who wait for the open batch to fold their own.
func (s *sharer) withdraw() {
	if s.own != nil {
		s.shelf.drop(s.own)
		close(s.own.ready)
	}
	s.own, s.joinAt = nil, 0
}

// mayShare reports whether a batch is about to begin that any like batcher would fold in the same way.
// A history numbers its own versions, and a run that is poured has nothing to fold.
func (b *batcher) mayShare() bool {
	s, after := &b.sharer, b.sent
	return s.shelf != nil && s.own == nil && b.open.size == 0 && !b.open.split && b.histories == nil && b.spout.sequel == nil &&
		after.Seq >= max(s.held.Seq, b.singleUntil, b.closeBefore) && after.Pos >= s.held.Pos
}

// borrow returns the batch that is about to begin, if another folds it. Otherwise it may promise it to the others.
// Only a backlog is worth that: the feed must have more than the units up to inHand, or be about to.
func (b *batcher) borrow(ctx context.Context, inHand uint64) *batch {
	s := &b.sharer
	if !b.mayShare() || !b.surging() && b.feed.Head().Seq <= inHand {
		return nil
	}
	o, own, next := s.shelf.seek(b.likeness(), b.sent)
	if own {
		s.own, s.joinAt = o, next
		return nil
	}
	b.countOpen(true)
	for idle := b.lastDone; ; idle = nil {
		select {
		case <-idle:
			o.want()
		case <-o.ready:
			return b.copyOf(o)
		case <-ctx.Done():
			return nil
		}
	}
}

// copyOf returns the batch of an offer, if it has one, for this target's tables. The two share their rows.
func (b *batcher) copyOf(o *offer) *batch {
	if o.batch == nil {
		return nil
	}
	x := *o.batch
	x.steps = slices.Clone(x.steps)
	for i, source := range o.sources {
		x.steps[i].Table = b.routes[source].stored
	}
	return &x
}

func (b *batcher) likeness() likeness {
	s := &b.sharer
	if s.routes == (digest{}) {
		hash := sha256.New()
		for _, name := range slices.SortedFunc(maps.Keys(b.routes), schema.TableName.Compare) {
			_ = json.NewEncoder(hash).Encode(b.routes[name].making()) // plain data cannot fail
		}
		hash.Sum(s.routes[:0])
	}
	return likeness{s.routes, b.budget()}
}

// making lists all that decides which steps a route makes of a change. The table's name in the target does not.
// Lists and maps are copied, as a stored record has nil for an empty one.
func (r *route) making() []any {
	record := r.record
	return []any{withoutValues(record.Source).Essence(), append([]string{}, r.parts...), maps.Collect(maps.All(record.Former)), maps.Collect(maps.All(record.Added)),
		r.mapper.Making(), renamed(r.stored, record.Source.Name).Essence(), r.mode, record.Ruling.SoftDelete, record.Merged}
}
