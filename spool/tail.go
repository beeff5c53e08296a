package spool

import (
	"slices"
	"sort"

	"sqlflow/schema"
)

// tail keeps the newest chunks in memory, without gaps. Spool.mu guards it.
type tail struct {
	limit int64
	bytes int64
	kept  []keptChunk // those before first are cleared
	first int
}

type keptChunk struct {
	schema.Chunk
	part uint64
	size int64
}

func (k *keptChunk) place() place { return place{k.Mark.Seq, k.part} }

func (t *tail) push(c *schema.Chunk, part uint64) {
	switch {
	case len(t.kept) < cap(t.kept):
	case t.first > len(t.kept)/4:
		n := copy(t.kept, t.kept[t.first:])
		clear(t.kept[n:])
		t.kept, t.first = t.kept[:n], 0
	default:
		// Left to append, a long list would grow by quarters, and take five times its size in all.
		t.kept = slices.Grow(t.kept, len(t.kept))
	}
	size := int64(c.Size())
	t.kept, t.bytes = append(t.kept, keptChunk{*c, part, size}), t.bytes+size
	t.shrink(t.limit, c.Mark.Seq)
}

// shrink forgets the oldest chunks until it holds only so many bytes, but none past unit seq.
func (t *tail) shrink(bytes int64, seq uint64) {
	for t.bytes > bytes && t.kept[t.first].Mark.Seq <= seq {
		t.dropOldest()
	}
}

func (t *tail) dropOldest() {
	t.bytes -= t.kept[t.first].size
	t.kept[t.first] = keptChunk{}
	t.first++
}

// dropThrough forgets the units up to seq.
func (t *tail) dropThrough(seq uint64) { t.shrink(0, seq) }

// dropBefore forgets the chunks before p, but for the newest groupBytes: a reader that begins anew is seldom further back.
func (t *tail) dropBefore(p place) {
	for t.bytes > groupBytes && t.kept[t.first].place().before(p) {
		t.dropOldest()
	}
}

// dropUnit forgets unit seq, which is the newest.
func (t *tail) dropUnit(seq uint64) {
	for last := len(t.kept) - 1; last >= t.first && t.kept[last].Mark.Seq == seq; last-- {
		t.bytes -= t.kept[last].size
		t.kept[last] = keptChunk{}
		t.kept = t.kept[:last]
	}
}

// from returns the chunks from p on, or none if p is not among them.
func (t *tail) from(p place) []keptChunk {
	kept := t.kept[t.first:]
	i := sort.Search(len(kept), func(i int) bool { return !kept[i].place().before(p) })
	if i == len(kept) || kept[i].place() != p {
		return nil
	}
	return kept[i:]
}

// group copies about groupBytes of chunks, from p on and up to unit last. It reuses the memory of into.
func (t *tail) group(into []schema.Chunk, p place, last uint64) []schema.Chunk {
	kept, n := t.from(p), 0
	for size := int64(0); n < len(kept) && kept[n].Mark.Seq <= last && size < groupBytes; n++ {
		size += kept[n].size
	}
	group := slices.Grow(into[:0], n)[:n]
	for i := range group {
		group[i] = kept[i].Chunk
	}
	return group
}
