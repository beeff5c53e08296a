package postgres

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
)

const (
	// blockBytes is the most that a block of a dump holds.
	blockBytes = 256 << 10
	// endlessIntervals is the first version that reads the extremes of an interval as infinity.
	endlessIntervals = 17
)

// binaryForms has the built-in types whose binary form means the same in every database, each
// with the name of that form. Text in them is in the connection's encoding, as it is elsewhere.
var binaryForms = func() map[string]string {
	forms := map[string]string{}
	for _, name := range []string{
		"boolean", "smallint", "integer", "bigint", "numeric", "real", "double precision",
		"text", "character varying", "bpchar", "bytea", "uuid", "json", "jsonb", `"bit"`, "bit varying",
		"date", "time without time zone", "time with time zone", "timestamp without time zone", "timestamp with time zone", "interval",
		"inet", "cidr", "macaddr", "macaddr8", "int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange",
	} {
		// An array names the type of its elements, so there one kind of text is not another.
		forms[name], forms[name+"[]"] = name, name+"[]"
	}
	forms["character varying"], forms["bpchar"] = "text", "text"
	return forms
}()

// Layout is the schema.Dump's layout for a binary COPY of columns of these types, on a
// server of that version. It is empty if one of them has to go as text.
func Layout(version int, types []TypeInfo) string {
	forms := make([]string, len(types))
	for i, info := range types {
		switch form := binaryForms[info.Bare]; {
		case info.Enum != "" && info.Type.Kind == schema.Text:
			forms[i] = "text" // its label
		case form == "" || info.Custom:
			return ""
		case strings.HasPrefix(form, "interval") && version >= endlessIntervals:
			forms[i] = "endless " + form
		default:
			forms[i] = form
		}
	}
	return Engine + " binary: " + strings.Join(forms, ", ")
}

// CopyBlocks is CopyRows in COPY's binary format.
func CopyBlocks(ctx context.Context, conn *pgx.Conn, columns []schema.Column, from string) iter.Seq2[schema.Block, error] {
	return func(yield func(schema.Block, error) bool) {
		w := &blockWriter{yield: yield, gulper: NewGulper(conn.PgConn().Conn()), block: newBlock()}
		defer w.gulper.Stop()
		switch _, err := conn.PgConn().CopyTo(ctx, w, copySQL(columns, from)+" (FORMAT binary)"); {
		case errors.Is(err, errStopped):
		case err != nil:
			yield(schema.Block{}, Classify(err))
		default:
			w.block.Rows-- // the last message is the trailer
			yield(w.block, nil)
		}
	}
}

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

func newBlock() schema.Block { return schema.Block{Data: spareBlocks.Get().(*[blockBytes]byte)[:0]} }

// Recycle takes back a block that is no longer in use.
func Recycle(block schema.Block) {
	if cap(block.Data) == blockBytes {
		spareBlocks.Put((*[blockBytes]byte)(block.Data[:blockBytes]))
	}
}

// blockWriter gathers the messages of a COPY, which hold a row each.
type blockWriter struct {
	yield  func(schema.Block, error) bool
	gulper *Gulper
	block  schema.Block
}

func (w *blockWriter) Write(row []byte) (int, error) {
	for rest := row; len(rest) > 0; {
		if len(w.block.Data) == blockBytes {
			if !w.yield(w.block, nil) {
				return 0, errStopped
			}
			w.block = newBlock()
			w.gulper.Flow()
		}
		n := min(len(rest), blockBytes-len(w.block.Data))
		w.block.Data, rest = append(w.block.Data, rest[:n]...), rest[n:]
	}
	w.block.Rows++
	return len(row), nil
}
