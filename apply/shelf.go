package apply

import (
	"slices"
	"sync"

	"sqlflow/schema"
)

// Shelf lets the targets of one feed fold a backlog once. The first to begin a batch at some mark folds it, and
// those like it that come to the same mark take a copy. None waits for another's database, and the shelf keeps
// no batch in memory longer than the target that folded it. The zero value is empty.
type Shelf struct {
	mu     sync.Mutex
	offers []*offer
}

// offer is a batch on a shelf, from when it is begun until its own target has dealt with it.
type offer struct {
	likeness likeness
	after    schema.Mark
	// wanted closes, through want, when a target that waits for it has nothing else to do.
	wanted chan struct{}
	want   func()
	// Once ready has closed, batch never changes. It is nil if it turned out to be of no use to others.
	ready chan struct{}
	batch *batch
	// sources names the source table of each of its steps.
	sources []schema.TableName
}

// seek returns the offer for what follows a mark, which is a new one of the caller's own if there was none.
// next is the first unit after which another like it begins, or zero.
func (s *Shelf) seek(l likeness, after schema.Mark) (o *offer, own bool, next uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.offers {
		switch seq := other.after.Seq; {
		case other.likeness != l || other.after.Epoch != after.Epoch:
		case seq == after.Seq:
			o = other
		case seq > after.Seq && (next == 0 || seq < next):
			next = seq
		}
	}
	if o != nil {
		return o, false, next
	}
	o = &offer{likeness: l, after: after, wanted: make(chan struct{}), ready: make(chan struct{})}
	o.want, s.offers = sync.OnceFunc(func() { close(o.wanted) }), append(s.offers, o)
	return o, true, next
}

func (s *Shelf) drop(o *offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offers = slices.DeleteFunc(s.offers, func(other *offer) bool { return other == o })
}
