package postgres

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A replication stream is written to its socket message by message. Over loopback each write is delivered there
// and then, at the server's cost, unless the receiver has no room: then the writes merge in the sender's buffer.
// So a backlog from the same host is read through a small window, with a nap whenever it has been drained.
// A distant server needs its large window, and its writes merge while they wait for acknowledgements.
const (
	nearWindowBytes = 64 << 10
	// A nap is fitted so that about napBytes gather. Much more would fill the sender's buffer, and stop it.
	napBytes                = 512 << 10
	shortestNap, longestNap = 500 * time.Microsecond, 8 * time.Millisecond
)

// nearConn is a replication connection over loopback, beneath any TLS.
type nearConn struct {
	net.Conn
	// in reads the socket through napper, as TLS asks for little at a time.
	in     *bufio.Reader
	napper napper
}

func (c *nearConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func newNearConn(conn net.Conn) *nearConn {
	c := &nearConn{Conn: conn, napper: napper{conn: conn, nap: longestNap}}
	c.in = bufio.NewReaderSize(&c.napper, nearWindowBytes)
	return c
}

// dialNear makes a nearConn of what dial gives, where that is known to pay.
func dialNear(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if tcp, isTCP := conn.(*net.TCPConn); isTCP && runtime.GOOS == "linux" && isLoopback(tcp.RemoteAddr()) {
			_ = tcp.SetReadBuffer(nearWindowBytes) // without it, the naps merely save less
			return newNearConn(tcp), nil
		}
		return conn, err
	}
}

// Expecter returns what the reader of a replication connection calls before each read of a backlog.
// A near connection then naps, and any other is read in gulps.
func Expecter(conn net.Conn) (expect func()) {
	if near, isNear := beneathTLS(conn).(*nearConn); isNear {
		return func() { near.napper.expected = true }
	}
	return NewGulper(conn).Flow
}

func isLoopback(address net.Addr) bool {
	tcp, isTCP := address.(*net.TCPAddr)
	return isTCP && tcp.IP.IsLoopback()
}

// napper reads a socket, after a nap if the last read drained it and a flow is expected.
type napper struct {
	conn net.Conn
	// expected holds for one read.
	expected, drained bool
	nap               time.Duration
	// gathered counts the bytes since the last nap.
	gathered int
}

func (r *napper) Read(p []byte) (int, error) {
	if r.expected && r.drained {
		if r.gathered > napBytes {
			r.nap = max(shortestNap, r.nap/2)
		} else if r.gathered < napBytes/2 {
			r.nap = min(longestNap, 2*r.nap)
		}
		r.gathered = 0
		time.Sleep(r.nap)
	}
	n, err := r.conn.Read(p)
	if r.drained = n < nearWindowBytes/4; r.expected {
		r.expected, r.gathered = false, r.gathered+n
	}
	return n, err
}
