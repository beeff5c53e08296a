package schema

import (
	"context"
	"iter"
	"slices"
)

// Boundary says which units a snapshot already holds.
type Boundary struct {
	// High is a position that the stream will reach. No later unit is in the snapshot.
	High Position `json:"high"`
	// Horizon, unless zero, leaves out transactions from this id on, and those in Open.
	Horizon uint64   `json:"horizon,omitempty"`
	Open    []uint64 `json:"open,omitempty"`
}

// Holds reports whether the snapshot holds the unit that c belongs to.
func (b *Boundary) Holds(c *Chunk) bool {
	return c.Mark.Pos <= b.High && (b.Horizon == 0 || c.Tx < b.Horizon && !slices.Contains(b.Open, c.Tx))
}

// Rows yields whole rows in batches of about ChunkBytes, which the receiver
// may keep. An error ends it.
type Rows = iter.Seq2[[]Row, error]

// Snapshot is some tables as they were at one moment. It holds every unit that
// the source had streamed before it was taken. One caller at a time, but see Dumper.
type Snapshot interface {
	Boundary() Boundary
	// Estimate guesses the number of rows in t, or returns zero.
	Estimate(t *Table) int64
	// Rows reads t, anew each time that it is called or ranged over.
	Rows(ctx context.Context, t *Table) Rows
	// Cuts divides what follows a cut of a keyed table into slices of about that many
	// bytes, and returns the end of each. No row lies past the last. It returns none
	// if t cannot be cut, or if after, from an earlier snapshot, holds no more.
	Cuts(ctx context.Context, t *Table, after Cut, bytes int64) ([]Cut, error)
	// Slice reads part of t, between cuts that Cuts has given or taken.
	Slice(ctx context.Context, t *Table, s Slice) Rows
	Close()
}

// Cut is a place among a table's rows, in an order of the source's choosing. A row
// stays on its side of a cut until the stream shows a change to it. The empty
// cut lies before every row. A cut is printable and stored, and may reveal a key.
type Cut string

// Slice is the rows between two cuts.
type Slice struct {
	From Cut `json:"from,omitempty"`
	To   Cut `json:"to"`
	// Keys, if there are any, picks among them. Each holds just the cells of a key, as Table.AppendKey gives them.
	Keys []Row `json:"-"`
	// Abreast tells a Dumper that others will be asked for while this one is read.
	Abreast bool `json:"-"`
}
