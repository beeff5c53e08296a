package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

type snapshot struct {
	source   *source
	crew     *crew
	version  int
	boundary schema.Boundary
	tables   map[schema.TableName]*table
}

// Snapshot takes an ordinary snapshot, and works out which streamed transactions it sees.
//
// No position in the log could say that: a commit is streamed before it becomes
// visible, and commits become visible out of order. Hence the transaction ids.
func (s *source) Snapshot(ctx context.Context, defs []*schema.Table, waiting func(reason string)) (schema.Snapshot, error) {
	conn, err := s.pool.Get(ctx)
	if err != nil {
		return nil, err
	}
	snap := &snapshot{source: s, crew: newCrew(&s.pool, conn), version: postgres.Version(conn.PgConn()), tables: map[schema.TableName]*table{}}
	if err := snap.open(ctx, defs, waiting); err != nil {
		snap.Close()
		return nil, postgres.Classify(err)
	}
	return snap, nil
}

func (s *snapshot) open(ctx context.Context, defs []*schema.Table, waiting func(reason string)) error {
	var names []schema.TableName
	for _, def := range defs {
		names = append(names, def.Name)
	}
	before, err := s.source.describe(ctx, s.crew.leader, names, someTables)
	if err != nil {
		return err
	}
	if err := s.check(before, defs); err != nil {
		return err
	}
	var relations []uint32
	for _, t := range before.tables {
		s.crew.tables = append(s.crew.tables, t.only())
		for _, m := range t.members {
			relations = append(relations, m.OID)
		}
	}
	// A writer that is open now may have rows from before the table was published,
	// which are never sent; or it may be streamed already, and not yet visible.
	if err := waitForWriters(ctx, s.crew.leader, relations, waiting); err != nil {
		return err
	}
	if _, err := s.crew.leader.Exec(ctx, s.crew.lockSQL()); err != nil {
		return err
	}
	locked, err := s.source.readCatalog(ctx, s.crew.leader, names, someTables)
	if err != nil {
		return err
	}
	if err := s.check(locked, defs); err != nil {
		return err
	}
	s.boundary.Horizon, s.boundary.Open = locked.horizon, locked.open
	// The marker also flushes the asynchronous commits that the snapshot sees, which a crash could otherwise undo.
	s.boundary.High, err = s.source.secure(ctx, waiting)
	return err
}

// check proves that the tables still are what the caller takes them for.
func (s *snapshot) check(c *catalog, defs []*schema.Table) error {
	for i, t := range c.tables {
		if t.def == nil || schema.Difference(defs[i], t.def) != "" || defs[i].Lineage.Capture != t.def.Lineage.Capture ||
			!slices.Equal(defs[i].Lineage.Parts, t.def.Lineage.Parts) {
			return fmt.Errorf("table %s changed in the source while its load began", t.name)
		}
		s.tables[t.name] = t
	}
	return nil
}

func (s *snapshot) Boundary() schema.Boundary { return s.boundary }

func (s *snapshot) Estimate(def *schema.Table) (rows int64) {
	for _, m := range s.tables[def.Name].members {
		if m.leaf() {
			rows += int64(m.Rows)
		}
	}
	return rows
}

func (s *snapshot) Rows(ctx context.Context, def *schema.Table) schema.Rows {
	return postgres.CopyRows(ctx, s.crew.leader, def.Columns, s.tables[def.Name].only())
}

func (s *snapshot) Close() { s.crew.dismiss() }

// release ends a connection's transaction, and gives it back.
func release(pool *postgres.Pool, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	if !conn.IsClosed() {
		_, _ = conn.Exec(ctx, "ROLLBACK") // the pool closes a connection that this leaves in a transaction
	}
	pool.Put(conn)
}
