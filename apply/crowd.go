package apply

import (
	"context"
	"runtime"
	"sync/atomic"
)

// Crowd counts an agent's Overlappers that are applying a large batch, and those that fold one or wait to borrow it. Once either
// has one for each processor, and at least two, working ahead would add to their work and save no time.
type Crowd struct{ busy, folding atomic.Int32 }

func (c *Crowd) roomy() bool {
	return int(max(c.busy.Load(), c.folding.Load())) < max(2, runtime.GOMAXPROCS(0))
}

// countOpen keeps the crowd told whether the open batch is large.
func (b *batcher) countOpen(large bool) {
	if b.crowd == nil || large == b.counted {
		return
	}
	if b.counted = large; large {
		b.crowd.folding.Add(1)
	} else {
		b.crowd.folding.Add(-1)
	}
}

// double gives a full batch the room of two if there is a crowd: nothing is then folded while it is applied. It waits for
// the batch before, which has the other half, or until another target is idle for want of this one, and reports whether ctx still lasts.
func (b *batcher) double(ctx context.Context) bool {
	if open := b.open; open.doubled || open.split || open.single || b.crowd == nil || b.crowd.roomy() || !b.folder.Revisits() {
		return true
	}
	select {
	case <-b.lastDone:
	case <-b.sharer.wanted():
	case <-ctx.Done():
		return false
	}
	b.open.doubled = true
	return true
}
