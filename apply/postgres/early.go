package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema/postgres"
)

// An early transaction waits for the one before it in the agent, where the server's search for deadlocks cannot see.
// So it gives way: when it has to wait for a lock, and when others wait for it. In a deadlock that the server can see,
// a session that began to wait first may still be the victim.
const (
	impatientSQL = "SELECT set_config('lock_timeout', '500ms', true), set_config('idle_in_transaction_session_timeout', '10s', true)"
	patientSQL   = "SELECT set_config('lock_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)"
	inTheWaySQL  = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))"
	wayInterval  = 250 * time.Millisecond
	// spareTimeout bounds a wait for a connection that the target can do without. A full pooler makes it endless.
	spareTimeout = 2 * time.Second
)

var (
	errMissed   = errors.New("a row to be changed is absent")
	errInTheWay = errors.New("another session waits for one of its locks")
)

// earlyTx is a transaction on a connection from the pool, which gets it back at the end.
type earlyTx struct {
	*tx
	ended bool
}

func (t *target) Overlaps(step fold.Step) bool {
	table := t.main.tables[step.Table.Name]
	return table != nil && table.indexed && !table.triggered && (step.Action == fold.Delete || table.updatesBare(step))
}

func (t *target) BeginEarly(ctx context.Context, steps []fold.Step, turn <-chan struct{}) (apply.Tx, error) {
	conn, err := t.spare(ctx, turn)
	if err != nil {
		return nil, err
	}
	s := newSession(conn)
	s.tables = t.main.tables
	x, err := t.begin(ctx, s)
	if err == nil {
		err = x.writeEarly(ctx, steps)
	}
	if err == nil {
		err = x.await(ctx, turn)
	}
	if err == nil {
		err = x.queue(ctx, nil, patientSQL)
	}
	if err != nil {
		t.abandon(s)
		return nil, err
	}
	return &earlyTx{tx: x}, nil
}

// spare takes a connection from the pool, unless that lasts until well after the turn.
func (t *target) spare(ctx context.Context, turn <-chan struct{}) (*pgx.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-turn:
			time.AfterFunc(spareTimeout, cancel)
		case <-ctx.Done():
		}
	}()
	return t.pool.Get(ctx)
}

// abandon ends an early transaction. If its link is lost, the server's process may not know, and would keep
// the locks that the target needs next. The timeout of impatientSQL is for when that process cannot be ended.
func (t *target) abandon(s *session) {
	s.rollback()
	lost := s.conn.IsClosed()
	if postgres.Close(s.conn); !lost {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), spareTimeout)
	defer cancel()
	_ = t.pool.With(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, evictSQL+" AND pid = $2::bigint", t.dialer.Application, int64(s.conn.PgConn().PID()))
		return err
	})
}

// writeEarly cannot see the rows that the transaction before adds, so it must not take one for absent.
func (x *tx) writeEarly(ctx context.Context, steps []fold.Step) error {
	if err := x.queue(ctx, nil, impatientSQL); err != nil {
		return err
	}
	for _, step := range steps {
		write := x.write
		if step.Action == fold.Put {
			write = x.update
		}
		if err := write(ctx, x.tables[step.Table.Name], step); err != nil {
			return err
		}
	}
	if err := x.flush(ctx); err != nil || x.found == int64(fold.RowsIn(steps)) {
		return err
	}
	return errMissed
}

func (x *tx) await(ctx context.Context, turn <-chan struct{}) error {
	for {
		select {
		case <-turn:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wayInterval):
		}
		var inTheWay bool
		if err := x.conn.QueryRow(ctx, inTheWaySQL).Scan(&inTheWay); err != nil {
			return err
		} else if inTheWay {
			return errInTheWay
		}
	}
}

func (x *earlyTx) Commit(ctx context.Context, next apply.State) error {
	if err := x.tx.Commit(ctx, next); err != nil {
		return err
	}
	x.ended = true
	x.leave(ctx)
	x.target.pool.Put(x.conn)
	return nil
}

func (x *earlyTx) Rollback() {
	if !x.ended {
		x.ended = true
		x.target.abandon(x.session)
	}
}
