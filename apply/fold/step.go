// Package fold reduces a run of changes to a few set-based steps with the same effect.
package fold

import "sqlflow/schema"

// Action is what a step does with its rows.
type Action uint8

// The actions. A row of a keyed table is found by its key; in any other table,
// a given row stands for one row that equals it.
const (
	// Truncate empties the table.
	Truncate Action = iota + 1
	// Delete removes the rows. One that is absent is no error.
	Delete
	// Insert adds whole rows, in order, that are believed to be new.
	Insert
	// Put updates rows of a keyed table, and adds those that are absent. All have
	// the same cells unchanged; if any cell is, an absent row is an error.
	Put
	// Move is Put for one row that is found as Old, and changed in place.
	Move
	// Bury is Put for a keyed table of WithDeletedAt, on rows that are not deleted yet. It adds none.
	Bury
	// BuryAll sets the last column, where it is NULL, to the one cell of the one row.
	BuryAll
	// Derive adds rows of one shape to the history of From. They take their unchanged
	// cells from the row of From that has their key, or are NULL there if none has.
	Derive
)

// Step is one action on one table. Steps are applied in order. No two rows of a
// step of a keyed table share a key.
type Step struct {
	Table  *schema.Table
	Action Action
	Rows   []schema.Row
	Old    schema.Row
	From   *schema.Table
	// fleeting: some rows of a Delete came and went within the batch, and so are expected to be absent.
	fleeting bool
}

// RowsIn counts the rows of steps.
func RowsIn(steps []Step) (rows int) {
	for _, step := range steps {
		rows += len(step.Rows)
	}
	return rows
}

// Mode says how freely a table's changes may be rearranged.
type Mode uint8

// The modes.
const (
	// Net keeps only the net effect for each key and column.
	Net Mode = iota
	// InPlace is Net, but a changed key moves its row, which has columns of the target's own.
	InPlace
	// Ordered keeps every change, in order with those of all other ordered tables.
	Ordered
	// Single is Ordered with one row a step and no row believed to be new, so that
	// a failure names its row.
	Single
)
