package agentd

import (
	"os"
	"runtime/debug"

	"sqlflow/apply"
)

// The memory of an agent, in bytes. Readers and targets share the totals.
const (
	softLimit = 176 << 20

	allBatches, largestBatch, smallestBatch = 48 << 20, 16 << 20, 512 << 10
	allTails, smallestTail                  = 32 << 20, 256 << 10
)

// gcPercent weighs collecting against the heap's growth: the first touch of a page can cost more than to collect it.
const gcPercent = 150

// Tune sets the garbage collector for a process that runs an agent, unless the
// environment does.
func Tune() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softLimit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

func share(total, among, most, least int) int { return max(least, min(most, total/max(among, 1))) }

// batchBytes returns the budget of a target, which follows how many there are.
func (a *Agent) batchBytes(target apply.Target) func() int {
	most := largestBatch
	if _, overlaps := target.(apply.Overlapper); overlaps {
		most *= 2 // its batches are half the size while they overlap
	}
	return func() int { return share(allBatches, int(a.drivers.Load()), most, smallestBatch) }
}

func tailBytes(readers int) int { return share(allTails, readers, allTails, smallestTail) }
