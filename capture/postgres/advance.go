package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema/postgres"
)

// advance confirms a synced position, and moves the slot's restart point as near to it as the log allows.
//
// pg_replication_slot_advance reads the log from that point, and moves it by only one step beyond what was confirmed
// before it began. So the position is confirmed first, by a stream if possible, which need not read the log for that.
// The server's last free WAL sender stays free.
func (s *source) advance(ctx context.Context, conn *pgx.Conn, v server, synced resume) (err error) {
	bySQL := func() error {
		_, err := conn.Exec(ctx, "SELECT pg_replication_slot_advance($1, $2::text::pg_lsn)", s.slot, synced.next.String())
		return err
	}
	spare := v.maxSenders-v.senders > 1
	if spare {
		err = s.confirmByStream(ctx, conn, synced)
	}
	if !spare || postgres.Code(err) == codeTooMany {
		err = bySQL()
	}
	if err == nil {
		err = bySQL()
	}
	if err != nil {
		return fmt.Errorf("advance replication slot %s: %w", s.slot, err)
	}
	return nil
}

func (s *source) confirmByStream(ctx context.Context, conn *pgx.Conn, synced resume) error {
	replication, id, err := s.connectReplication(ctx)
	if err != nil {
		return err
	}
	l, err := newLink(ctx, replication)
	if err != nil {
		postgres.Close(replication)
		return err
	}
	defer l.conn.Close()
	defer l.closeWith(ctx)()
	if _, err := s.start(ctx, l, conn, synced.next, &synced, id); err != nil {
		return err
	}
	if err := l.confirm(synced.next, false); err != nil {
		return err
	}
	return l.stop()
}
