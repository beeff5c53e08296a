package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"sqlflow/schema/postgres"
)

const (
	readBufferBytes = 256 << 10
	// The server is asked for a sign of life every second, but may be busy with one transaction for long.
	readTimeout  = 2 * time.Minute
	writeTimeout = 5 * time.Second
)

// link is a connection in replication mode. It frames messages itself, so that
// one goroutine can read while another writes, and no message is copied.
type link struct {
	conn net.Conn
	in   *bufio.Reader
	// used is the length of the last message, which is still in the buffer.
	used int
	// behind is set while the stream carries a backlog, and expect is then called before each read.
	behind bool
	expect func()
}

// newLink takes the connection over.
func newLink(ctx context.Context, conn *pgconn.PgConn) (*link, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	l := &link{conn: raw.Conn, expect: postgres.Expecter(raw.Conn)}
	l.in = bufio.NewReaderSize(l, readBufferBytes)
	return l, nil
}

// closeWith has the end of ctx break off whatever the link waits for, until stop is called.
func (l *link) closeWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = l.conn.Close() })
}

func (l *link) Read(p []byte) (int, error) {
	if l.behind {
		l.expect()
	}
	if err := l.conn.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return 0, err
	}
	return l.conn.Read(p)
}

// receive returns the next message, which lasts until the following call. A server's error is returned as such.
func (l *link) receive() (kind byte, body []byte, err error) {
	const headerBytes, lengthBytes = 5, 4
	if _, err := l.in.Discard(l.used); err != nil {
		return 0, nil, err
	}
	header, err := l.in.Peek(headerBytes)
	if err != nil {
		return 0, nil, err
	}
	kind, length := header[0], int(int32(binary.BigEndian.Uint32(header[1:])))
	if length < lengthBytes {
		return 0, nil, errMalformed
	}
	var whole []byte
	if l.used = 1 + length; l.used <= readBufferBytes {
		whole, err = l.in.Peek(l.used)
	} else {
		whole, l.used = make([]byte, l.used), 0
		_, err = io.ReadFull(l.in, whole)
	}
	if err != nil {
		return 0, nil, err
	}
	if body = whole[headerBytes:]; kind != 'E' {
		return kind, body, nil
	}
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return 0, nil, err
	}
	return 0, nil, pgconn.ErrorResponseToPgError(&response)
}

func (l *link) send(message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err != nil {
		return err
	}
	if err := l.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	_, err = l.conn.Write(encoded)
	return err
}

// start runs a START_REPLICATION command.
func (l *link) start(command string) error {
	if err := l.send(&pgproto3.Query{String: command}); err != nil {
		return err
	}
	for {
		switch kind, _, err := l.receive(); {
		case err != nil:
			return err
		case kind == 'W':
			return nil
		case kind == 'Z':
			return errors.New("the source did not start to replicate")
		}
	}
}

// stop ends the stream, and returns once the server has let go of the slot. What it sends until then is dropped.
func (l *link) stop() error {
	if err := l.send(&pgproto3.CopyDone{}); err != nil {
		return err
	}
	for {
		if kind, _, err := l.receive(); err != nil || kind == 'Z' {
			return err
		}
	}
}

// confirm lets the server forget what commits below at; zero confirms nothing. With ask, it answers with a keepalive.
func (l *link) confirm(at lsn, ask bool) error {
	status := []byte{'r'}
	for range 3 { // written, flushed, applied
		status = binary.BigEndian.AppendUint64(status, uint64(at))
	}
	status = append(binary.BigEndian.AppendUint64(status, uint64(time.Now().UnixMicro()-epochMicros)), 0)
	if ask {
		status[len(status)-1] = 1
	}
	return l.send(&pgproto3.CopyData{Data: status})
}
