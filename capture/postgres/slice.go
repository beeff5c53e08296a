package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// A table is cut where its rows lie, before a block: that reads it in the order of
// the disk, whatever its key. A row moves only by an update, which the stream shows,
// or when the table is written anew, into other files. Partitions are all cut at
// the same block, as they are read through their root.
//
//	1 <digest of the files> <block>
const cutFormat = "1 %s %d"

// leavesSQL gives a table no blocks unless it is a heap: only there does a row keep its place.
const leavesSQL = `
SELECT c.oid, pg_relation_filenode(c.oid), m.amname = 'heap',
  pg_relation_size(c.oid) / current_setting('block_size')::int, pg_table_size(c.oid)
FROM pg_class c LEFT JOIN pg_am m ON m.oid = c.relam WHERE c.oid = ANY ($1) AND c.relkind <> 'p' ORDER BY c.oid`

// leavesPerSlice keeps a table of very many partitions from being read in crumbs.
const leavesPerSlice = 16

type leaf struct {
	OID, File uint32
	Heap      bool
	// Bytes includes the large values that are kept out of line.
	Blocks, Bytes int64
}

func (s *snapshot) Cuts(ctx context.Context, def *schema.Table, after schema.Cut, bytes int64) ([]schema.Cut, error) {
	var oids []uint32
	for _, m := range s.tables[def.Name].members {
		oids = append(oids, m.OID)
	}
	rows, _ := s.crew.leader.Query(ctx, leavesSQL, oids)
	leaves, err := pgx.CollectRows(rows, pgx.RowToStructByPos[leaf])
	if err != nil {
		return nil, postgres.Classify(err)
	}
	digest, end := sha256.New(), int64(0)
	for _, l := range leaves {
		if !l.Heap {
			return nil, nil
		}
		fmt.Fprintln(digest, l.OID, l.File)
		end = max(end, l.Blocks)
	}
	files := fmt.Sprintf("%.12x", digest.Sum(nil))
	was, block := parseCut(after)
	if after != "" && was != files {
		return nil, nil
	}
	var cuts []schema.Cut
	for len(cuts) == 0 || block < end {
		block = max(block, min(end, block+width(leaves, block, bytes)))
		cuts = append(cuts, schema.Cut(fmt.Sprintf(cutFormat, files, block)))
	}
	return cuts, nil
}

// width returns how many blocks, from that one on, hold about that many bytes.
func width(leaves []leaf, block, bytes int64) int64 {
	var perBlock, reached int64
	for _, l := range leaves {
		if l.Blocks > block {
			perBlock, reached = perBlock+l.Bytes/l.Blocks, reached+1
		}
	}
	return max(1, bytes*max(1, reached/leavesPerSlice)/max(1, perBlock))
}

// parseCut gives no files for a cut of another form.
func parseCut(cut schema.Cut) (files string, block int64) {
	if _, err := fmt.Sscanf(string(cut), cutFormat, &files, &block); err != nil {
		return "", 0
	}
	return files, block
}

func (s *snapshot) Slice(ctx context.Context, def *schema.Table, slice schema.Slice) schema.Rows {
	return readSlice(ctx, s, def, slice, postgres.CopyRows)
}

// readSlice runs a COPY of a slice on a connection of the crew.
func readSlice[T any](ctx context.Context, s *snapshot, def *schema.Table, slice schema.Slice,
	copyOut func(context.Context, *pgx.Conn, []schema.Column, string) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var nothing T
		conn, err := s.crew.take(ctx)
		if err != nil {
			yield(nothing, err)
			return
		}
		defer s.crew.giveBack(conn)
		from, err := aim(ctx, conn, s.tables[def.Name], slice)
		if err == nil && slice.Abreast {
			err = s.crew.invite(ctx)
		}
		if err != nil {
			yield(nothing, err)
			return
		}
		copyOut(ctx, conn, def.Columns, from)(yield)
	}
}

// aim readies the planner for a slice, and returns what follows FROM in its query.
func aim(ctx context.Context, conn *pgx.Conn, t *table, slice schema.Slice) (string, error) {
	_, from := parseCut(slice.From)
	_, to := parseCut(slice.To)
	where := fmt.Sprintf(" WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)'", from, to)
	if len(slice.Keys) > 0 {
		where += " AND " + t.hasKey(slice.Keys)
	}
	// Any other way to a slice would scan the whole table.
	_, err := conn.Exec(ctx, fmt.Sprintf("SET LOCAL enable_tidscan = on; SET LOCAL enable_seqscan = %t", len(slice.Keys) > 0))
	return t.only() + " t" + where, postgres.Classify(err)
}

// hasKey is the condition for the rows of t that have one of the keys. COPY takes no parameters.
func (t *table) hasKey(keys []schema.Row) string {
	lists := make([]strings.Builder, len(t.def.Key))
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, key := range keys {
		for n, cell := range key.Cells(nil) {
			lists[n].WriteString(`,"` + escaper.Replace(string(cell.Text)) + `"`)
		}
	}
	var arrays, names, match []string
	for n, i := range t.def.Key {
		c, name := t.columns[i], fmt.Sprint("k", n)
		arrays = append(arrays, postgres.Literal("{"+strings.TrimPrefix(lists[n].String(), ",")+"}")+"::text[]")
		names, match = append(names, name), append(match, fmt.Sprintf("t.%s %s k.%s::%s", schema.Quote(c.Name), c.info.Equals, name, c.info.Bare))
	}
	return fmt.Sprintf("EXISTS (SELECT FROM unnest(%s) k(%s) WHERE %s)", strings.Join(arrays, ", "), strings.Join(names, ", "), strings.Join(match, " AND "))
}
