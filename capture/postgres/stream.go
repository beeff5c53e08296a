package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"sqlflow/capture"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

const confirmInterval = time.Second

func (s *source) Stream(ctx context.Context, stored []byte, out capture.Sink) error {
	for ; ; stored = out.Synced() {
		state, err := decodeResume(stored)
		if err != nil {
			return err
		}
		switch err := s.stream(ctx, state, out); {
		case postgres.Code(err) == codeInvalidText || postgres.Code(err) == codeUntranslatable:
			// It is in the log for good, so no retry can get past it.
			return schema.Lost("the source's log holds text that has no UTF-8 form (%w); correct that value in the source", err)
		case !errors.Is(err, errBacklog):
			return err
		}
		if err := s.awaitFree(ctx); err != nil {
			return err
		}
	}
}

func (s *source) stream(ctx context.Context, state resume, out capture.Sink) error {
	conn, id, err := s.connectReplication(ctx)
	if err != nil {
		return err
	}
	// Starting where the slot stands repeats a few transactions after a crash, which
	// prove that the log is the same. Rounds have done that already.
	from := state.since
	if proved, err := s.catchUp(ctx, &state, id, out); err != nil {
		postgres.Close(conn)
		return err
	} else if proved {
		from = state.next
	}
	l, err := newLink(ctx, conn)
	if err != nil {
		postgres.Close(conn)
		return fmt.Errorf("start the stream: %w", err)
	}
	defer l.conn.Close()
	var v server
	if err := s.pool.With(ctx, func(conn *pgx.Conn) (err error) {
		defer l.closeWith(ctx)()
		v, err = s.start(ctx, l, conn, from, &state, id)
		return err
	}); err != nil {
		return err
	}
	d := newDecoder(s, out, state, max(v.slot.confirmed, from), v.nextXID)
	defer d.generator.close()

	ctx, cancel := context.WithCancel(ctx)
	asked, confirmed := make(chan struct{}, 1), make(chan error)
	go func() {
		err := d.confirm(ctx, l, asked)
		_ = l.conn.Close() // which ends the reading
		confirmed <- err
	}()
	err = d.read(ctx, l, asked)
	stopped := ctx.Err()
	cancel()
	if confirmErr := <-confirmed; stopped == nil && schema.RemedyOf(err) == schema.Retry && postgres.Code(err) == "" {
		err = errors.Join(err, confirmErr)
	}
	if stopped != nil {
		return stopped
	}
	return postgres.Classify(err)
}

// start takes the slot, and only then checks it on conn, when nobody else can move it.
func (s *source) start(ctx context.Context, l *link, conn *pgx.Conn, from lsn, state *resume, id identity) (server, error) {
	startErr := l.start(fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', messages 'true', publication_names '%s')",
		schema.Quote(s.slot), from, s.publication))
	v, err := s.readServer(ctx, conn)
	if err == nil {
		err = s.verify(state, id, v)
	}
	if err == nil && startErr != nil {
		err = fmt.Errorf("start the stream: %w", startErr)
	}
	return v, err
}

func (d *decoder) read(ctx context.Context, l *link, asked chan<- struct{}) error {
	for {
		l.behind = d.age >= backlogAge
		kind, body, err := l.receive()
		if err != nil {
			return fmt.Errorf("read the stream: %w", err)
		}
		if kind == 'c' || kind == 'C' {
			return errors.New("the source ended the stream, as it does when it shuts down")
		}
		if kind != 'd' {
			continue
		}
		m := message{rest: body}
		switch m.byte() {
		case 'w':
			m.take(8 + 8) // the message's place in the log, and the log's end
			sent := int64(m.uint64())
			if err = d.decode(ctx, m.rest, sent); err == nil {
				err = d.lookForBacklog(ctx)
			}
		case 'k':
			err = d.keepalive(ctx, &m, asked)
		}
		if err != nil {
			return err
		}
	}
}

// keepalive comes when the server has sent all it has, or was asked for one.
func (d *decoder) keepalive(ctx context.Context, m *message, asked chan<- struct{}) error {
	at, sent, urgent := lsn(m.uint64()), int64(m.uint64()), m.byte() != 0
	if m.bad {
		return errMalformed
	}
	if err := d.idle(ctx, at, sent, urgent); err != nil {
		return err
	}
	if !d.tx.open && (d.age >= backlogAge || urgent) {
		d.age = 0
		d.out.Flush()
	}
	if urgent {
		select {
		case asked <- struct{}{}:
		default:
		}
	}
	return nil
}

// confirm tells the server what the spool has synced, also while the reading
// is held up, and once more at the end. It confirms nothing during a replay,
// which could not be repeated afterwards.
func (d *decoder) confirm(ctx context.Context, l *link, asked <-chan struct{}) error {
	ticker := time.NewTicker(confirmInterval)
	defer ticker.Stop()
	for ask := true; ; {
		var synced resume
		if !d.replaying.Load() {
			var err error
			if synced, err = decodeResume(d.out.Synced()); err != nil {
				return err
			}
		}
		if err := l.confirm(synced.next, ask); ctx.Err() != nil {
			return nil // the last word is a courtesy
		} else if err != nil {
			return fmt.Errorf("confirm the position: %w", err)
		}
		select {
		case <-ticker.C:
			ask = true
		case <-asked:
			ask = false
		case <-ctx.Done():
			ask = false
		}
	}
}
