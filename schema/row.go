package schema

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Row holds one cell for each column of its table, in order:
//
//	uvarint 0            NULL
//	uvarint 1            unchanged: the target keeps what it has
//	uvarint n+2, n bytes a value, as canonical text (see Kind)
//
// A row never changes once it is shared.
type Row []byte

// CellState tells a value from NULL and from unchanged.
type CellState uint8

// The states of a cell. The first two are also their own encoding.
const (
	Null CellState = iota
	Unchanged
	Present
)

// Cell is one column of a row. Text points into the row.
type Cell struct {
	State CellState
	Text  []byte
}

// Value makes a cell that holds text.
func Value(text []byte) Cell { return Cell{State: Present, Text: text} }

// Append adds a cell to the row.
func (r Row) Append(c Cell) Row {
	if c.State != Present {
		return append(r, byte(c.State))
	}
	return append(binary.AppendUvarint(r, uint64(len(c.Text))+uint64(Present)), c.Text...)
}

// Next splits off the first cell. The row must be valid and not empty.
func (r Row) Next() (Cell, Row) {
	n, width := uint64(r[0]), 1
	if n < uint64(Present) {
		return Cell{State: CellState(n)}, r[1:]
	}
	if n >= 0x80 {
		n, width = binary.Uvarint(r)
	}
	end := width + int(n) - int(Present)
	return Cell{State: Present, Text: r[width:end:end]}, r[end:]
}

// Cells splits the row, reusing the memory of into.
func (r Row) Cells(into []Cell) []Cell {
	return r.FirstCells(into, len(r))
}

// FirstCells is Cells for no more than the first n.
func (r Row) FirstCells(into []Cell, n int) []Cell {
	into = into[:0]
	for at := 0; at < len(r) && len(into) < n; {
		// Most cells are short values, which are worth sparing the call.
		if head := int(r[at]); int(Present) <= head && head < 0x80 {
			end := at + 1 + head - int(Present)
			into, at = append(into, Cell{State: Present, Text: r[at+1 : end : end]}), end
			continue
		}
		c, rest := r[at:].Next()
		into, at = append(into, c), len(r)-len(rest)
	}
	return into
}

// Warm brings rows into the processor's cache. In key order they lie all over the memory,
// and here the misses overlap, which they cannot while each row is being parsed.
//
//go:noinline
func Warm(rows []Row) (sum byte) {
	for _, row := range rows {
		if len(row) > 0 {
			sum += row[0] + row[len(row)/3] + row[2*len(row)/3] + row[len(row)-1]
		}
	}
	return sum
}

// Valid reports whether r is exactly that many well-formed cells.
func (r Row) Valid(columns int) bool {
	for ; columns > 0; columns-- {
		if len(r) == 0 {
			return false
		}
		n, width := uint64(r[0]), 1
		if n >= 0x80 {
			if n, width = binary.Uvarint(r); width <= 0 || n < 0x80 {
				return false
			}
		}
		size := n - min(n, uint64(Present))
		if size > uint64(len(r)-width) {
			return false
		}
		r = r[width+int(size):]
	}
	return len(r) == 0
}

// strayMark opens a stray value. No UTF-8 text holds this byte.
const strayMark = 0xff

// strayKinds are the kinds that a stray value can have, by their stored tag.
var strayKinds = map[byte]Kind{'i': Int, 'f': Float, 't': Text, 'b': Bytes}

// Stray wraps the canonical text of a value that is not of its column's kind,
// as an engine with loose typing can hold. kind is Int, Float, Text or Bytes.
func Stray(kind Kind, text []byte) []byte {
	return append([]byte{strayMark, kind[0]}, text...)
}

// IsStray reports whether Unstray has anything to do.
func IsStray(text []byte) bool { return len(text) >= 2 && text[0] == strayMark }

// Unstray returns the true kind and the canonical text of a value in a column of the given kind.
func Unstray(column Kind, text []byte) (Kind, []byte) {
	if !IsStray(text) {
		return column, text
	}
	if kind, known := strayKinds[text[1]]; known {
		return kind, text[2:]
	}
	return column, text
}

// AppendKey adds the cells of the table's key, out of those of a whole row.
func (t *Table) AppendKey(key Row, cells []Cell) Row {
	for _, i := range t.Key {
		key = key.Append(cells[i])
	}
	return key
}

// DescribeKey names a row for a person: by its key, or by its first columns if it has none.
func (t *Table) DescribeKey(row Row) string {
	const mostColumns, mostRunes = 4, 80
	cells, columns := row.Cells(nil), t.Key
	if len(columns) == 0 {
		for i := range min(len(cells), mostColumns) {
			columns = append(columns, i)
		}
	}
	parts := make([]string, len(columns))
	for n, i := range columns {
		value := "NULL"
		if cells[i].State == Present {
			_, text := Unstray(Text, cells[i].Text)
			value = fmt.Sprintf("%.*q", mostRunes, text)
		}
		parts[n] = t.Columns[i].Name + "=" + value
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
