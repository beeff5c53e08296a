package postgres

import (
	"context"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema/postgres"
)

// A member that queued for a lock behind somebody who waits for another member would wait for good, and the server
// would see no deadlock. So each takes all its locks as it joins, a helper at once or not at all, and none waits long for a later one.
const (
	joinPatienceSQL = "SET LOCAL lock_timeout = '250ms'"
	readPatienceSQL = "SET LOCAL lock_timeout = '30s'"
)

// crew is the connections that read under one snapshot: the leader, which took it, and a
// helper for each slice that is read beside another. A load can do without helpers.
type crew struct {
	pool   *postgres.Pool
	leader *pgx.Conn
	// tables are those of the snapshot, as they follow FROM.
	tables []string

	mu   sync.Mutex
	idle []*pgx.Conn
	// freed closes when idle grows.
	freed chan struct{}
	// export names the snapshot for helpers, while they can be had.
	export  string
	helpers []*pgx.Conn
	offer   sync.Once
}

func newCrew(pool *postgres.Pool, leader *pgx.Conn) *crew {
	return &crew{pool: pool, leader: leader, idle: []*pgx.Conn{leader}, freed: make(chan struct{})}
}

// lockSQL begins a transaction that has no snapshot yet. After one, a TRUNCATE or a rewrite could make a table look empty.
func (c *crew) lockSQL(settings ...string) string {
	return strings.Join(append(append([]string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}, settings...),
		"LOCK TABLE "+strings.Join(c.tables, ", ")+" IN ACCESS SHARE MODE"), "; ")
}

// settleSQL locks the tables' indexes, as planning a query does.
func (c *crew) settleSQL() string {
	return "SELECT FROM " + strings.Join(c.tables, " LIMIT 0; SELECT FROM ") + " LIMIT 0; " + readPatienceSQL
}

// take returns a connection for the caller alone, until giveBack.
func (c *crew) take(ctx context.Context) (*pgx.Conn, error) {
	for {
		var conn *pgx.Conn
		c.mu.Lock()
		export, freed := c.export, c.freed
		if len(c.idle) > 0 {
			conn, c.idle = c.idle[0], c.idle[1:]
		}
		c.mu.Unlock()
		switch {
		case conn != nil:
			return conn, nil
		case export != "":
			if conn = c.hire(ctx, export); conn != nil {
				return conn, nil
			}
			continue
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *crew) giveBack(conn *pgx.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.freed)
	c.idle, c.freed = append(c.idle, conn), make(chan struct{})
}

// invite exports the snapshot, the first time. Until then the crew is its leader, which the caller has taken.
func (c *crew) invite(ctx context.Context) (err error) {
	c.offer.Do(func() {
		// A refusal would end the transaction.
		var allowed bool
		if err = c.leader.QueryRow(ctx, "SELECT has_function_privilege('pg_export_snapshot()', 'EXECUTE')").Scan(&allowed); err != nil || !allowed {
			return
		}
		if _, err = c.leader.Exec(ctx, c.settleSQL()); err != nil {
			return
		}
		var export string
		err = c.leader.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&export)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.export = export
	})
	return postgres.Classify(err)
}

// hire returns a new helper, or nil, after which no other is tried.
//
// It locks the tables first. The import then succeeds only if the leader has held its own locks all the while.
func (c *crew) hire(ctx context.Context, export string) *pgx.Conn {
	conn, err := c.pool.Get(ctx)
	if err == nil {
		if _, err = conn.Exec(ctx, c.lockSQL(joinPatienceSQL)+"; SET TRANSACTION SNAPSHOT "+postgres.Literal(export)+"; "+c.settleSQL()); err != nil {
			release(c.pool, conn)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.export = ""
		return nil
	}
	c.helpers = append(c.helpers, conn)
	return conn
}

// dismiss ends the snapshot. Nobody may be reading.
func (c *crew) dismiss() {
	for _, conn := range append(c.helpers, c.leader) {
		release(c.pool, conn)
	}
}
