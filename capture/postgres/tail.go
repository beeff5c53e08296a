package postgres

import (
	"context"

	"sqlflow/schema/postgres"
)

const (
	// leastTailMessages is what must be left after a round's first part for a tail to pay.
	leastTailMessages = 600_000
	// tailPercent of that log is the tail. The rest keeps the targets at work until it is decoded.
	tailPercent = 80
	// lastPercent of the tail is a second part, which is decoded while the targets apply the first.
	lastPercent = 50
	// largestLogPage is the most that a server can be built with.
	largestLogPage = 64 << 10

	// skipSQL gives no row, as every row is taken for a message.
	skipSQL = "SELECT FROM pg_replication_slot_advance($1::name, $2::pg_lsn) WHERE end_lsn IS NULL"
)

// tail is most of a long round, which a second process of the server decodes beside the parts before it. One process
// would leave the targets waiting, and read the log again for each part. It has the commits that begin at start or later.
type tail struct {
	*fetcher
	start lsn
	slot  string
	taken bool
}

// tailStart judges how dense the log is by the first part, which ended there. A huge transaction in it makes the log seem less so.
//
// The parts end with the record that reaches the start. On a page's border that is never one which begins after
// it, as it could be behind a page's header. So no commit is both in a part and in the tail.
func (r *round) tailStart(at lsn) (start lsn, worth bool) {
	if at <= r.from || at >= r.end {
		return 0, false
	}
	start = (r.end - (r.end-at)*tailPercent/100) &^ (largestLogPage - 1)
	return start, start > at+leastBacklogBytes/4 && lsn(partMessages[0])*(r.end-at)/(at-r.from) >= leastTailMessages
}

// startTail returns nil if it cannot, or need not. It copies the slot of the parts, which is known to hold this history.
func (r *round) startTail(ctx context.Context, slot string) *tail {
	conn, err := r.source.pool.Get(ctx)
	if err != nil {
		return nil
	}
	first, err := readSlot(ctx, conn, slot)
	start, worth := r.tailStart(first.confirmed)
	name := r.source.publication + "_tail"
	if err != nil || !worth || !copySlot(ctx, conn, slot, name) {
		r.source.pool.Put(conn)
		return nil
	}
	t := &tail{fetcher: r.open(ctx, conn), start: start, slot: name}
	t.pipeline.SendQueryParams(skipSQL, [][]byte{[]byte(name), []byte(start.String())}, nil, nil, nil)
	t.queue(partSQL, name, r.end-(r.end-start)*lastPercent/100, allMessages)
	t.ask(partSQL, name, r.end, allMessages)
	return t
}

func (t *tail) take(ctx context.Context) error {
	t.taken = true
	return t.fetcher.take(ctx, func() {})
}

func (t *tail) close(ctx context.Context) {
	if !t.taken {
		t.abandon()
		postgres.Close(t.conn)
		return
	}
	tidy(ctx, t.conn, dropCopySQL, t.slot)
	t.round.source.pool.Put(t.conn)
}
