package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"sqlflow/capture"
)

// A backlog is fetched with pg_logical_slot_peek_binary_changes. The streaming
// protocol flushes its socket after every message, which costs the source several
// times what the decoding does. But the server stores a round's whole result before
// it returns any, and starts each round by reading again from the slot's restart
// point. So rounds are few and large, and bounded in the log that they span.
const (
	// leastBacklogBytes of log are worth leaving the stream for.
	leastBacklogBytes = 16 << 20
	roundBytes        = 512 << 20
	// mostSpanBytes bounds a round with what it reads again, and so the source's temporary file.
	mostSpanBytes = 3 * roundBytes

	// A round is not taken in parts if each would read this many times its log again.
	mostRereadShare = 3

	// A stream that is lateAge behind looks for a backlog, once in lookInterval.
	lateAge      = 3 * time.Second
	lookInterval = 5 * time.Second
)

// errBacklog ends a stream, between transactions, in favour of rounds.
var errBacklog = errors.New("the stream has a backlog")

// safeAdvance gives, by major version, the first release whose
// pg_replication_slot_advance keeps the catalog rows that later decoding needs.
var safeAdvance = map[int]int{14: 140018, 15: 150013, 16: 160009, 17: 170005}

// roundEnd says where a round from state should end, or that none is worth it.
func (s *source) roundEnd(v server, state resume) (lsn, bool) {
	end := min(v.flushed, state.next+roundBytes)
	// A round takes no start, so it cannot pass over what lies before the history.
	safe := !s.streamOnly && v.release >= safeAdvance[v.version] && v.slot.confirmed >= state.since
	return end, safe && end >= state.next+leastBacklogBytes && end-v.slot.restart <= mostSpanBytes && end-v.slot.restart <= 8*(end-state.next)
}

// catchUp runs rounds while they pay. It reports whether the slot was left behind a state that it has proved.
func (s *source) catchUp(ctx context.Context, state *resume, id identity, out capture.Sink) (proved bool, err error) {
	err = s.pool.With(ctx, func(conn *pgx.Conn) error {
		for {
			v, err := s.readServer(ctx, conn)
			if err != nil {
				return err
			}
			if err := s.verify(state, id, v); err != nil {
				return err
			}
			if v.slot.active {
				return nil
			}
			if proved {
				if err := s.advance(ctx, conn, v, *state); err != nil {
					return err
				}
				if v.slot, err = readSlot(ctx, conn, s.slot); err != nil {
					return err
				}
			}
			end, worth := s.roundEnd(v, *state)
			if !worth {
				return nil
			}
			r := round{decoder: newDecoder(s, out, *state, v.slot.confirmed, v.nextXID), restart: v.slot.restart, from: v.slot.confirmed, end: end}
			// Later rounds are decoded while the targets apply the one before. The server's last free slot stays free.
			spareSlots := 0
			if !proved && state.next-min(v.slot.restart, state.next) <= mostRereadShare*(end-state.next) {
				spareSlots = v.maxSlot - v.slots - 1
			}
			if done, err := r.fetch(ctx, conn, spareSlots); err != nil || !done {
				return err
			}
			*state, proved = r.state, true
			if err := awaitSynced(ctx, out, *state); err != nil {
				return err
			}
		}
	})
	return proved, err
}

// lookForBacklog returns errBacklog if a late stream would be better off with rounds.
func (d *decoder) lookForBacklog(ctx context.Context) error {
	if d.tx.open || d.age < lateAge || time.Since(d.lastLook) < lookInterval {
		return nil
	}
	d.lastLook = time.Now()
	return d.source.pool.With(ctx, func(conn *pgx.Conn) error {
		v, err := d.source.readServer(ctx, conn)
		if _, worth := d.source.roundEnd(v, d.state); err != nil || !worth {
			return err
		}
		if err := awaitSynced(ctx, d.out, d.state); err != nil {
			return err
		}
		return errBacklog
	})
}

func awaitSynced(ctx context.Context, out capture.Sink, state resume) error {
	out.Flush()
	return poll(ctx, func() (bool, error) {
		synced, err := decodeResume(out.Synced())
		return synced.next >= state.next, err
	})
}

// awaitFree gives the server a moment to notice that a stream has ended.
func (s *source) awaitFree(ctx context.Context) error {
	deadline := time.Now().Add(writeTimeout)
	return s.pool.With(ctx, func(conn *pgx.Conn) error {
		return poll(ctx, func() (bool, error) {
			slot, err := readSlot(ctx, conn, s.slot)
			return !slot.active || time.Now().After(deadline), err
		})
	})
}
