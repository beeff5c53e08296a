package fold

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"

	"sqlflow/schema"
)

// keyedNet is the net effect of changes to a keyed table.
type keyedNet struct {
	// index numbers the entries.
	index   keyIndex
	entries []entry
	// order is room for sorting them.
	order []uint64
	// filled counts the bytes of the rows that were made by filling in unchanged cells.
	filled int
}

// mostFilledBytes bounds what a history copies of large values. Past it, the target does the copying.
const mostFilledBytes = 1 << 20

// entry is the last word on one key.
type entry struct {
	row schema.Row
	// rank puts entries roughly in the order of an index on the key.
	rank uint64
	// fresh: the key's first change was an insert, so the target has no such row.
	fresh   bool
	deleted bool
	// buried: row is a deleted one that the table keeps.
	buried bool
	// partial: row has unchanged cells.
	partial bool
}

// spareNets keeps the room of closed nets for later ones, of any table.
var spareNets = sync.Pool{New: func() any { return new(keyedNet) }}

func (t *Table) dropKeyed() {
	const crampedShare = 16
	n := t.keyed
	// Room that a small batch has no use for would be cleared again after each.
	if t.keyed, t.inserts = nil, nil; n == nil || len(n.index.slots) > crampedShare*max(len(n.entries), crampedShare) {
		return
	}
	n.index.reset()
	clear(n.entries)
	n.entries, n.filled = n.entries[:0], 0
	spareNets.Put(n)
}

func (n *keyedNet) find(key []byte) *entry {
	if n == nil {
		return nil
	}
	if i := n.index.find(key); i >= 0 {
		return &n.entries[i]
	}
	return nil
}

func (t *Table) set(key []byte, next entry) {
	if t.keyed == nil {
		t.keyed = spareNets.Get().(*keyedNet)
	}
	n := t.keyed
	if i := n.index.add(key); i < len(n.entries) {
		e := &n.entries[i]
		next.fresh, next.rank = e.fresh, e.rank
		*e = next
		return
	}
	first, _ := schema.Row(key).Next()
	next.rank = rank(t.def.Columns[t.def.Key[0]].Type.Kind, first.Text)
	n.entries = append(roomFor(n.entries, 1), next)
}

// rank need not be exact: it only brings rows together that lie together in the target.
func rank(kind schema.Kind, text []byte) (n uint64) {
	if kind == schema.Int {
		for _, digit := range text {
			n = 10*n + uint64(digit-'0')
		}
		return n
	}
	var prefix [8]byte
	copy(prefix[:], text)
	return binary.BigEndian.Uint64(prefix[:])
}

func (t *Table) addKeyed(c *schema.Change) {
	f, soft := t.folder, t.keep.SoftDelete
	if c.Op == schema.Insert && t.keyed == nil && t.keep.surelyNew() {
		t.inserts = append(roomFor(t.inserts, 1), c.New)
		t.note(c.Op, c.New, false)
		return
	}
	for _, row := range t.inserts {
		f.key = t.keyOf(f.key, row)
		t.set(f.key, entry{row: row, fresh: true})
	}
	t.inserts = nil
	if t.keep.History != nil && t.keyed != nil && t.keyed.filled > mostFilledBytes {
		t.closeNet()
	}
	next := entry{row: version(c), fresh: t.keep.surelyNew()}
	switch {
	case c.Op == schema.Insert:
		f.key = t.keyOf(f.key, next.row)
	case c.Op == schema.Delete:
		f.key = t.keyOf(f.key, next.row)
		if next.fresh, next.deleted, next.buried = false, !soft, soft; t.keep.versions() {
			next.row, next.partial = t.fill(next.row, f.key)
		}
	case !t.keyChanges(c):
		next.fresh = false
		next.row, next.partial = t.fill(next.row, f.key)
	default:
		if next.row, next.partial = t.fill(next.row, f.oldKey); next.partial || t.mode == InPlace {
			// Only the target's row has the rest, so it must be up to date and then move.
			t.closeNet()
			t.steps = t.appendMove(t.steps, c)
			t.note(c.Op, next.row, next.partial)
			return
		}
		t.set(f.oldKey, entry{row: c.Old, deleted: true})
	}
	t.set(f.key, next)
	t.note(c.Op, next.row, next.partial)
}

// fill takes the unchanged cells of row, which is in the folder's cells, from
// the batch's earlier row with that key. It reports whether some remain.
func (t *Table) fill(row schema.Row, key []byte) (schema.Row, bool) {
	f := t.folder
	if !slices.ContainsFunc(f.cells, isUnchanged) {
		return row, false
	}
	e := t.keyed.find(key)
	if e == nil || e.deleted {
		return row, true
	}
	f.earlier = e.row.Cells(f.earlier)
	filled, partial := make(schema.Row, 0, len(row)+len(e.row)), false
	for i, cell := range f.cells {
		if isUnchanged(cell) {
			cell = f.earlier[i]
		}
		filled, partial = filled.Append(cell), partial || isUnchanged(cell)
	}
	t.keyed.filled += len(filled)
	return filled, partial
}

// sorted lists the entries by rank. The low half of each item is the entry's number.
func (n *keyedNet) sorted() []uint64 {
	least, most := uint64(math.MaxUint64), uint64(0)
	for i := range n.entries {
		least, most = min(least, n.entries[i].rank), max(most, n.entries[i].rank)
	}
	coarser := max(0, bits.Len64(most-least)-32)
	n.order = slices.Grow(n.order[:0], len(n.entries))
	for i := range n.entries {
		n.order = append(n.order, (n.entries[i].rank-least)>>coarser<<32|uint64(i))
	}
	slices.Sort(n.order)
	return n.order
}

// puts counts the whole rows that the target may have already.
func (n *keyedNet) puts() (count int) {
	for i := range n.entries {
		if e := &n.entries[i]; !e.deleted && !e.partial && !e.fresh {
			count++
		}
	}
	return count
}

// closeKeyed emits deletes first: keys that differ as text may be equal to the target.
func (t *Table) closeKeyed() {
	defer t.dropKeyed()
	if t.keyed == nil {
		t.emit(Insert, t.inserts)
		return
	}
	var deletes, inserts []schema.Row
	puts := make([]schema.Row, 0, t.keyed.puts())
	var partials, burials shaped
	fleeting := false
	for _, i := range t.keyed.sorted() {
		e := &t.keyed.entries[uint32(i)]
		switch {
		case e.deleted:
			deletes, fleeting = append(roomFor(deletes, 1), e.row), fleeting || e.fresh
		case e.partial && e.buried:
			burials.add(e.row)
		case e.partial:
			partials.add(e.row)
		case e.fresh:
			inserts = append(roomFor(inserts, 1), e.row)
		default:
			puts = append(puts, e.row)
		}
	}
	if t.emit(Delete, deletes); fleeting {
		t.steps[len(t.steps)-1].fleeting = true
	}
	for _, rows := range burials.groups {
		t.emit(Bury, rows)
	}
	t.emit(Put, puts)
	for _, rows := range partials.groups {
		t.emit(Put, rows)
	}
	t.emit(Insert, inserts)
}
