package postgres

import (
	"encoding/binary"
	"io"
	"iter"
	"math"
	"slices"

	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// appendField adds column i's cell after its length, as binary arrays and binary COPY both have it.
func (t *table) appendField(out []byte, i int, cell schema.Cell, packer postgres.Packer) (_ []byte, packed bool) {
	const lengthBytes, null = 4, math.MaxUint32
	if out = binary.BigEndian.AppendUint32(out, null); cell.State != schema.Present {
		return out, true
	}
	from := len(out)
	if schema.IsStray(cell.Text) {
		cell = t.plain(i, cell)
	}
	out, packed = packer.Append(out, cell.Text)
	binary.BigEndian.PutUint32(out[from-lengthBytes:], uint32(len(out)-from))
	return out, packed
}

// packer says how an array carries column i: in the column's own type if asked and able, or else as text.
func (t *table) packer(i int, typed bool) (_ postgres.Packer, arrayType string) {
	if own := t.packers[i]; typed && own.Append != nil {
		return own, t.columns[i].info.Bare + "[]"
	}
	return postgres.TextPacker, "text[]"
}

// scratch is the memory in which the parameters of one statement after another are packed.
type scratch []byte

// take returns an empty buffer for n bytes, which lasts until the scratch is emptied.
func (s *scratch) take(n int) []byte {
	const mostBytes = 2 * sendBytes
	if n > mostBytes {
		return make([]byte, 0, n)
	}
	if n > cap(*s)-len(*s) {
		*s = make(scratch, 0, min(mostBytes, 2*max(n, cap(*s))))
	}
	from := len(*s)
	*s = (*s)[:from+n]
	return (*s)[from : from : from+n]
}

// appendArrays adds one parameter for each of the columns: its cells in all the
// rows, as an array in binary form. Only typed ones may turn out not to be packed.
func (t *table) appendArrays(params [][]byte, in *scratch, columns []int, rows []schema.Row, typed bool) (_ [][]byte, packed bool) {
	if len(columns) == 0 {
		return params, true
	}
	// A packed value is seldom longer than its text and slackBytes.
	const headerBytes, lengthBytes, slackBytes = 20, 4, 8
	schema.Warm(rows)
	var cells []schema.Cell
	sizes := make([]int, len(columns))
	for _, row := range rows {
		cells = row.Cells(cells)
		for n, i := range columns {
			sizes[n] += lengthBytes + max(slackBytes, len(cells[i].Text)+1)
		}
	}
	first, packers := len(params), make([]postgres.Packer, len(columns))
	for n, i := range columns {
		packers[n], _ = t.packer(i, typed)
		array := in.take(headerBytes + sizes[n])
		// Dimensions, may hold NULLs, element type, length, lower bound.
		for _, word := range [...]uint32{1, 1, packers[n].OID, uint32(len(rows)), 1} {
			array = binary.BigEndian.AppendUint32(array, word)
		}
		params = append(params, array)
	}
	arrays := params[first:]
	for _, row := range rows {
		cells = row.Cells(cells)
		for n, i := range columns {
			if arrays[n], packed = t.appendField(arrays[n], i, cells[i], packers[n]); !packed {
				return nil, false
			}
		}
	}
	return params, true
}

// bind returns a step's statements with their parameters: typed if asked, unless a value cannot be packed.
// They take the place of those that the scratch held.
func (t *table) bind(in *scratch, step fold.Step, from *table, typed bool) ([]statement, [][][]byte) {
	*in = (*in)[:0]
	statements := t.statementsFor(step, from, typed)
	params := make([][][]byte, len(statements))
	for n, statement := range statements {
		rows, packed := t.appendArrays(nil, in, statement.fromNew, step.Rows, typed)
		if packed {
			params[n], packed = t.appendArrays(rows, in, statement.fromOld, []schema.Row{step.Old}, typed)
		}
		if !packed {
			return t.bind(in, step, from, false)
		}
	}
	return statements, params
}

// pieces divides rows so that the server runs one statement while the next is packed. Without an index each would scan the table.
func pieces(rows []schema.Row, indexed bool) iter.Seq[[]schema.Row] {
	return func(yield func([]schema.Row) bool) {
		for n := 0; len(rows) > 0; rows, n = rows[n:], 0 {
			for size := 0; n < len(rows) && (size < sendBytes || !indexed); n++ {
				size += len(rows[n])
			}
			if !yield(rows[:n]) {
				return
			}
		}
	}
}

// packable reports whether a binary COPY can carry every column.
func (t *table) packable() bool {
	return !slices.ContainsFunc(t.written, func(i int) bool { return t.packers[i].Append == nil })
}

// packedHeader is the signature of a binary COPY, no flags, and no extension.
const packedHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// packedReader gives rows as a binary COPY. It ends before the first that cannot be packed, which stays in rows.
type packedReader struct {
	table *table
	rows  []schema.Row
	// next gives those that follow rows.
	next func() []schema.Row

	cells        []schema.Cell
	data, unread []byte
	ended        bool
}

func newPackedReader(t *table, rows []schema.Row, next func() []schema.Row) *packedReader {
	return &packedReader{table: t, rows: rows, next: next, unread: []byte(packedHeader)}
}

func (r *packedReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		for r.data = r.data[:0]; len(r.data) < len(p) && !r.ended; {
			if len(r.rows) == 0 {
				r.rows = r.next()
			}
			if r.ended = len(r.rows) == 0 || !r.pack(r.rows[0]); r.ended {
				r.data = binary.BigEndian.AppendUint16(r.data, math.MaxUint16)
			} else {
				r.rows = r.rows[1:]
			}
		}
		r.unread = r.data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *packedReader) pack(row schema.Row) (packed bool) {
	const mostGrowthBytes = 16 // of a cell
	t := r.table
	r.cells = row.Cells(r.cells)
	data := binary.BigEndian.AppendUint16(slices.Grow(r.data, len(row)+mostGrowthBytes*len(r.cells)), uint16(len(t.written)))
	for _, i := range t.written {
		if data, packed = t.appendField(data, i, r.cells[i], t.packers[i]); !packed {
			return false
		}
	}
	r.data = data
	return true
}
