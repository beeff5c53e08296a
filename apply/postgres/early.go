package postgres

import (
	"context"
	"errors"
	"time"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema/postgres"
)

// An early transaction waits for the one before it in the agent, where the server's search for deadlocks cannot see.
// So it gives way: when it has to wait for a lock, before that search picks another victim, and when others wait for it.
const (
	impatientSQL = "SET LOCAL lock_timeout = '500ms'"
	patientSQL   = "SET LOCAL lock_timeout = 0"
	inTheWaySQL  = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))"
	wayInterval  = 250 * time.Millisecond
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
	conn, err := t.pool.Get(ctx)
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
	if err != nil {
		s.discard()
		postgres.Close(conn)
		return nil, err
	}
	return &earlyTx{tx: x}, nil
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
	if err := x.queue(ctx, nil, patientSQL); err != nil {
		return err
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
		x.rollback()
		postgres.Close(x.conn)
	}
}
