package schema

import (
	"context"
	"iter"
)

// Dump is rows in an engine's own bulk format, which a target that knows the format can store unread.
type Dump struct {
	// Layout names the format, and the form of each column in it. It is only compared.
	Layout string
	// Blocks yields the bytes in order, and is ranged over once. An error ends it.
	Blocks iter.Seq2[Block, error]
}

// Block is a piece of a Dump. The receiver may keep it.
type Block struct {
	Data []byte
	// Rows adds up, over all blocks, to the rows of the dump.
	Rows int
}

// Dumper is a Snapshot that has a bulk format. Its slices, as rows or as dumps, may be read beside each other.
type Dumper interface {
	// Dump gives what Slice would, or without a slice what Rows would. It reads nothing
	// yet, and returns nil if the format cannot carry t exactly to another database.
	Dump(ctx context.Context, t *Table, s *Slice) *Dump
}
