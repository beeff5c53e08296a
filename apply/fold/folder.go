package fold

import (
	"bytes"
	"slices"
	"time"

	"sqlflow/schema"
)

// Folder gathers changes for one batch after another. It keeps their rows, and never alters them.
type Folder struct {
	touched []*Table
	ordered []Step

	// Scratch space.
	key, oldKey    []byte
	cells, earlier []schema.Cell
}

// Table gathers the changes of one table for its Folder.
type Table struct {
	folder  *Folder
	def     *schema.Table
	mode    Mode
	keep    Keep
	touched bool
	// at is the commit time of the change in hand.
	at time.Time
	// steps were closed by a barrier, and come before what is still open.
	steps []Step
	// inserts stands for keyed while there have been only new rows, which need no folding.
	inserts  []schema.Row
	keyed    *keyedNet
	bag      bagNet
	versions versions
}

// Table starts to take changes that become steps on def.
func (f *Folder) Table(def *schema.Table, mode Mode, keep Keep) *Table {
	return &Table{folder: f, def: def, mode: mode, keep: keep}
}

// Take returns the steps for everything added since the last call.
func (f *Folder) Take() []Step {
	steps := f.ordered
	for _, t := range f.touched {
		t.closeNet()
		steps = append(steps, t.steps...)
		t.steps, t.touched = nil, false
	}
	f.ordered, f.touched = nil, f.touched[:0]
	clear(f.cells[:cap(f.cells)])
	clear(f.earlier[:cap(f.earlier)])
	return steps
}

// Revisits reports whether anything added since Take is folded by its key, as changes to existing rows are.
func (f *Folder) Revisits() bool {
	return slices.ContainsFunc(f.touched, func(t *Table) bool { return t.keyed != nil })
}

// OnlyAddsTo returns the table, if Take would give just one step, of new rows in the order in which they came.
func (f *Folder) OnlyAddsTo() *schema.Table {
	if len(f.touched) != 1 {
		return nil
	}
	t := f.touched[0]
	if t.mode >= Ordered || t.keep.History != nil || t.keyed != nil || len(t.steps)+len(t.bag.deletes) > 0 || len(t.inserts)+len(t.bag.inserts) == 0 {
		return nil
	}
	return t.def
}

// Add takes an insert, an update, a delete or a truncate, which was committed at that time.
func (t *Table) Add(c *schema.Change, at time.Time) {
	if t.at = at; t.keep.SoftDelete {
		c = soften(c, at)
	}
	if !t.touched {
		t.touched = true
		t.folder.touched = append(t.folder.touched, t)
	}
	switch {
	case c.Op == schema.Truncate:
		t.truncate()
	case t.mode >= Ordered:
		t.addOrdered(c)
	case t.def.Keyed():
		t.addKeyed(c)
	default:
		t.bag.add(c)
		t.note(c.Op, version(c), false)
	}
}

// version is the row that a change leaves, or the last that it removes.
func version(c *schema.Change) schema.Row {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

func (t *Table) truncate() {
	step := Step{Table: t.def, Action: Truncate}
	if t.keep.SoftDelete {
		step.Action, step.Rows = BuryAll, []schema.Row{schema.Row{}.Append(TimeCell(t.at))}
	}
	switch t.note(schema.Truncate, nil, false); {
	case t.mode >= Ordered:
		t.folder.ordered = append(t.folder.ordered, step)
	case !t.keep.versions():
		t.dropKeyed()
		t.bag, t.steps = bagNet{}, []Step{step}
	default:
		t.closeNet()
		t.steps = append(t.steps, step)
	}
}

func (t *Table) addOrdered(c *schema.Change) {
	f, row, keyed, soft := t.folder, version(c), t.def.Keyed(), t.keep.SoftDelete
	partial, step := t.keep.versions() && isPartial(row), Step{Table: t.def, Action: Put, Rows: []schema.Row{row}}
	if c.Op == schema.Delete {
		t.note(c.Op, row, partial)
	} else {
		defer t.note(c.Op, row, partial)
	}
	switch {
	case c.Op == schema.Delete && !soft:
		step.Action = Delete
	case c.Op == schema.Delete && keyed && partial:
		step.Action = Bury
	case c.Op != schema.Insert && (!keyed || t.keyChanges(c)):
		f.ordered = t.appendMove(f.ordered, c)
		return
	case c.Op == schema.Insert && (!keyed || t.mode != Single && t.keep.surelyNew()):
		step.Action = Insert
		if n := len(f.ordered); n > 0 && t.mode != Single && f.ordered[n-1].Table == t.def && f.ordered[n-1].Action == Insert {
			f.ordered[n-1].Rows = append(f.ordered[n-1].Rows, row)
			return
		}
	}
	f.ordered = append(f.ordered, step)
}

func (t *Table) appendMove(steps []Step, c *schema.Change) []Step {
	if t.keep.SoftDelete && t.def.Keyed() {
		// A deleted row may still hold the key.
		steps = append(steps, Step{Table: t.def, Action: Delete, Rows: []schema.Row{c.New}})
	}
	return append(steps, Step{Table: t.def, Action: Move, Rows: []schema.Row{c.New}, Old: c.Old})
}

// keyChanges reports whether an update gives its row another key. It leaves
// the new row in the folder's key and cells, and any old key in oldKey.
func (t *Table) keyChanges(c *schema.Change) bool {
	f := t.folder
	if c.Old != nil {
		f.oldKey = t.keyOf(f.oldKey, c.Old)
	}
	f.key = t.keyOf(f.key, c.New)
	return c.Old != nil && !bytes.Equal(f.key, f.oldKey)
}

// keyOf encodes the row's key into buf, and leaves the row in the folder's cells.
func (t *Table) keyOf(buf []byte, row schema.Row) []byte {
	f := t.folder
	f.cells = row.Cells(f.cells)
	return t.def.AppendKey(buf[:0], f.cells)
}

// closeNet turns the open net effect into steps.
func (t *Table) closeNet() {
	t.closeVersions()
	t.closeKeyed()
	deletes, inserts := t.bag.net()
	t.emit(Delete, deletes)
	t.emit(Insert, inserts)
	t.bag = bagNet{}
}

func (t *Table) emit(action Action, rows []schema.Row) {
	if len(rows) > 0 {
		t.steps = append(t.steps, Step{Table: t.def, Action: action, Rows: rows})
	}
}
