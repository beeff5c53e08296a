package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// partMessages bounds the parts of a round, each at the commit that brings it to so many
// messages. Log would be a poor measure, as much of it holds none. They are few, as each
// reads the log of those before it again, and costs every target another batch.
var (
	partMessages = []int{60_000, 260_000, 500_000, allMessages}
	// headMessages follow the first part if there is a tail. Small parts would only add to what is read again.
	headMessages = []int{400_000, allMessages}
)

const (
	allMessages = math.MaxInt32

	changesSQL = "_binary_changes($1::name, $2::pg_lsn, $3, 'proto_version', '1', 'messages', 'true', 'publication_names', $4)"
	peekSQL    = "SELECT data FROM pg_logical_slot_peek" + changesSQL
	// Once the copy has reached the end, a part is not run at all.
	partSQL = "SELECT data FROM pg_logical_slot_get" + changesSQL + " WHERE (SELECT confirmed_flush_lsn < $2 FROM pg_replication_slots WHERE slot_name = $1)"
	// Any error of the server's has dropped the copy already.
	dropCopySQL = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND active_pid = pg_backend_pid()"

	// A result may take as much memory as the source allows its decoding, before it goes to a file.
	// Set in the round's own transaction, it would have the server look through all its settings at each commit that it decodes.
	roundMemorySQL = "SELECT set_config('work_mem', current_setting('logical_decoding_work_mem'), false)"
)

// errRefused ends a round between two transactions. What came before stands.
var errRefused = errors.New("the source refused a part of the round")

// round is the fetching of the log from one place to another.
type round struct {
	*decoder
	from, end lsn
	// messages counts those that have arrived.
	messages int
	// checked: the slot was where it should be when the round took it.
	checked bool
}

// fetch decodes the round. It is not done if the server refused before
// giving anything, as when its temporary file grew too large; the stream then takes over.
//
// In parts, it gives the targets work long before the server has decoded it all. Each part
// must confirm the one before, ahead of the spool, so they come from a temporary copy of the slot.
// spareSlots says how many such copies it may make.
func (r *round) fetch(ctx context.Context, conn *pgx.Conn, spareSlots int) (done bool, err error) {
	defer r.generator.close()
	s := r.source
	if _, err := conn.Exec(ctx, roundMemorySQL); err != nil {
		return false, fmt.Errorf("fetch the backlog: %w", err)
	}
	defer tidy(ctx, conn, "RESET work_mem")
	if spare := s.publication + "_copy"; spareSlots > 0 && s.mayCopy(ctx, conn) && copySlot(ctx, conn, s.slot, spare) {
		if err = r.checkSlot(ctx, conn); err == nil {
			err = r.fetchParts(ctx, conn, spare, spareSlots > 1)
		}
		tidy(ctx, conn, dropCopySQL, spare)
	} else {
		err = r.take(ctx, conn, r.ask(ctx, conn, peekSQL, s.slot, r.end, allMessages))
	}
	switch {
	case errors.Is(err, errRefused):
		s.streamOnly = true
		return r.messages > 0 && !r.replaying.Load(), nil
	case err == nil && !r.checked:
		err = r.checkSlot(ctx, conn)
	}
	if err != nil {
		return false, err
	}
	return true, r.idle(ctx, r.end, time.Now().UnixMicro()-epochMicros, true)
}

func (r *round) fetchParts(ctx context.Context, conn *pgx.Conn, slot string, withTail bool) error {
	parts := func(end lsn, sizes ...int) error {
		return r.take(ctx, conn, r.ask(ctx, conn, partSQL, slot, end, sizes...))
	}
	if err := parts(r.end, partMessages[0]); err != nil {
		return err
	}
	var t *tail
	if at, worth := r.tailStart(); worth && withTail {
		t = r.startTail(ctx, slot, at)
	}
	if t == nil {
		return parts(r.end, partMessages[1:]...)
	}
	defer t.close(ctx)
	if err := parts(t.start, headMessages...); err != nil {
		return err
	}
	return t.take(ctx)
}

// mayCopy is false if the slot must wait for standbys, which a copy would not.
func (s *source) mayCopy(ctx context.Context, conn *pgx.Conn) bool {
	v, err := s.readStandbys(ctx, conn)
	return err == nil && len(v.awaited) == 0
}

// copySlot reports whether it made the copy. A round can do without, whatever the reason.
func copySlot(ctx context.Context, conn *pgx.Conn, slot, name string) bool {
	_, err := conn.Exec(ctx, "SELECT pg_copy_logical_replication_slot($1, $2, true)", slot, name)
	return err == nil
}

// tidy undoes something that would also end with the connection.
func tidy(ctx context.Context, conn *pgx.Conn, sql string, args ...any) {
	if _, err := conn.Exec(ctx, sql, args...); err != nil {
		postgres.Close(conn)
	}
}

// ask sends a query for each size.
func (r *round) ask(ctx context.Context, conn *pgx.Conn, sql, slot string, end lsn, sizes ...int) *pgconn.MultiResultReader {
	batch := new(pgconn.Batch)
	for _, messages := range sizes {
		r.queue(batch, sql, slot, end, messages)
	}
	return conn.PgConn().ExecBatch(ctx, batch)
}

func (r *round) queue(batch *pgconn.Batch, sql, slot string, end lsn, messages int) {
	batch.ExecParams(sql, [][]byte{[]byte(slot), []byte(end.String()), []byte(strconv.Itoa(messages)), []byte(r.source.publication)},
		nil, nil, []int16{pgx.BinaryFormatCode})
}

// take decodes results, and closes them.
func (r *round) take(ctx context.Context, conn *pgx.Conn, results *pgconn.MultiResultReader) error {
	if err := r.decodeResults(ctx, conn.PgConn(), results); err != nil {
		abandon(conn, results)
		return err
	}
	switch err := results.Close(); {
	case postgres.Code(err) != "" && !conn.IsClosed() && !r.tx.open:
		return errRefused
	case err != nil:
		return fmt.Errorf("fetch the backlog: %w", err)
	}
	return nil
}

// abandon ends the connection, or closing the results would read them all.
func abandon(conn *pgx.Conn, results *pgconn.MultiResultReader) {
	_ = conn.PgConn().Conn().Close()
	_ = results.Close()
}

// decodeResults leaves an error of the server's in results.
func (r *round) decodeResults(ctx context.Context, conn *pgconn.PgConn, results *pgconn.MultiResultReader) error {
	// The gulper is told of the flow once in so many messages.
	const flowMessages = 256
	gulper := postgres.NewGulper(conn.Conn())
	defer gulper.Stop()
	for results.NextResult() {
		rows := results.ResultReader()
		for n := 0; rows.NextRow(); n++ {
			if r.messages++; !r.checked {
				if err := r.source.pool.With(ctx, func(other *pgx.Conn) error { return r.checkSlot(ctx, other) }); err != nil {
					return err
				}
			}
			if n%flowMessages == 0 {
				gulper.Flow()
			}
			// It is all a backlog, whenever it was sent.
			if err := r.decode(ctx, rows.Values()[0], math.MaxInt64); err != nil {
				return err
			}
		}
		_, _ = rows.Close()
		// The next part is a while in coming.
		r.out.Flush()
	}
	return nil
}

// checkSlot proves that nobody moved the slot before the round copied it or began to read it.
func (r *round) checkSlot(ctx context.Context, conn *pgx.Conn) error {
	slot, err := readSlot(ctx, conn, r.source.slot)
	if err == nil && slot.confirmed > r.state.next {
		return schema.Lost("replication slot %s was advanced by another client", r.source.slot)
	}
	r.checked = err == nil
	return err
}
