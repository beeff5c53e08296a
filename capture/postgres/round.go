package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// partMessages bounds the parts of a round, each at the commit that brings it to so many
// messages. Log would be a poor measure, as much of it holds none. They are few, as each
// reads the log of those before it again, and costs every target another batch. But
// the source idles while the targets apply the last, so that should not be most of the round.
var (
	partMessages = []int{50_000, 140_000, 220_000, 400_000, allMessages}
	// headMessages follow the first part if there is a tail. Small parts would only add to what is read again.
	headMessages = []int{400_000, allMessages}
)

const (
	allMessages = math.MaxInt32
	// A round opens with one transaction, unless that would read one part in openingShare of its log again, or more.
	openingShare = 64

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
	// Each part reads the log from restart, and decodes that between from and end.
	restart, from, end lsn
	// begun: a message has arrived. checked: the slot was where it should be when the round took it.
	begun, checked bool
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
		whole := r.open(ctx, conn)
		whole.ask(peekSQL, s.slot, r.end, allMessages)
		err = whole.take(ctx, func() {})
	}
	switch {
	case errors.Is(err, errRefused):
		s.streamOnly = true
		return r.begun && !r.replaying.Load(), nil
	case err == nil && !r.checked:
		err = r.checkSlot(ctx, conn)
	}
	if err != nil {
		return false, err
	}
	return true, r.idle(ctx, r.end, time.Now().UnixMicro()-epochMicros, true)
}

// fetchParts asks for the rest as soon as the first part has been decoded, so that the server never waits for the question.
// Targets start once a unit has proved the history. Unless it is a repeat, the opening does that, so they connect while the first part is decoded.
func (r *round) fetchParts(ctx context.Context, conn *pgx.Conn, slot string, withTail bool) error {
	var t *tail
	parts, awaited := r.open(ctx, conn), 1
	if openingShare*(r.from-min(r.from, r.restart)) < r.end-r.from {
		parts.ask(partSQL, slot, r.end, 1)
		awaited++
	}
	parts.ask(partSQL, slot, r.end, partMessages[0])
	err := parts.take(ctx, func() {
		if awaited--; awaited != 0 {
			return
		}
		if withTail {
			t = r.startTail(ctx, slot)
		}
		if t == nil {
			parts.ask(partSQL, slot, r.end, partMessages[1:]...)
		} else {
			parts.ask(partSQL, slot, t.start, headMessages...)
		}
	})
	if t == nil {
		return err
	}
	defer t.close(ctx)
	if err != nil {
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

// checkSlot proves that nobody moved the slot before the round copied it or began to read it.
func (r *round) checkSlot(ctx context.Context, conn *pgx.Conn) error {
	slot, err := readSlot(ctx, conn, r.source.slot)
	if err == nil && slot.confirmed > r.state.next {
		return schema.Lost("replication slot %s was advanced by another client", r.source.slot)
	}
	r.checked = err == nil
	return err
}
