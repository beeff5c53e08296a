package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sqlflow/schema/postgres"
)

const (
	// leastTailMessages is what must be left after a round's first part for a tail to pay.
	leastTailMessages = 600_000
	// tailPercent of that log is the tail. The rest keeps the targets at work until it is decoded.
	tailPercent = 78
	// lastPercent of the tail is a second part, which is decoded while the targets apply the first.
	lastPercent = 40
	// largestLogPage is the most that a server can be built with.
	largestLogPage = 64 << 10

	// skipSQL gives no row, as every row is taken for a message.
	skipSQL = "SELECT FROM pg_replication_slot_advance($1::name, $2::pg_lsn) WHERE end_lsn IS NULL"
)

// tail is most of a long round, which a second process of the server decodes beside the parts before it. One process
// would leave the targets waiting, and read the log again for each part. It has the commits that begin at start or later.
type tail struct {
	round *round
	start lsn
	conn  *pgx.Conn
	slot  string
	// results is nil once they have been taken.
	results *pgconn.MultiResultReader
}

// tailStart judges by the first part how dense the log is.
//
// The parts end with the record that reaches the start. On a page's border that is never one which begins after
// it, as it could be behind a page's header. So no commit is both in a part and in the tail.
func (r *round) tailStart() (start lsn, worth bool) {
	at := r.tx.at
	if r.messages < partMessages[0] || at <= r.from || at >= r.end {
		return 0, false
	}
	start = (r.end - (r.end-at)*tailPercent/100) &^ (largestLogPage - 1)
	return start, start > at+leastBacklogBytes/4 && lsn(r.messages)*(r.end-at)/(at-r.from) >= leastTailMessages
}

// startTail returns nil if it cannot. It copies the slot of the parts, which is known to hold this history.
func (r *round) startTail(ctx context.Context, slot string, start lsn) *tail {
	conn, err := r.source.pool.Get(ctx)
	if err != nil {
		return nil
	}
	t := &tail{round: r, start: start, conn: conn, slot: r.source.publication + "_tail"}
	if !copySlot(ctx, conn, slot, t.slot) {
		r.source.pool.Put(conn)
		return nil
	}
	var batch pgconn.Batch
	batch.ExecParams(skipSQL, [][]byte{[]byte(t.slot), []byte(start.String())}, nil, nil, nil)
	r.queue(&batch, partSQL, t.slot, r.end-(r.end-start)*lastPercent/100, allMessages)
	r.queue(&batch, partSQL, t.slot, r.end, allMessages)
	t.results = conn.PgConn().ExecBatch(ctx, &batch)
	return t
}

func (t *tail) take(ctx context.Context) error {
	results := t.results
	t.results = nil
	return t.round.take(ctx, t.conn, results)
}

func (t *tail) close(ctx context.Context) {
	if t.results != nil {
		abandon(t.conn, t.results)
		postgres.Close(t.conn)
		return
	}
	tidy(ctx, t.conn, dropCopySQL, t.slot)
	t.round.source.pool.Put(t.conn)
}
