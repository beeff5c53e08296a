package postgres

import (
	"crypto/tls"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	gulpBytes = 256 << 10
	// gulpPause is how long less than a gulp may lie unread.
	gulpPause = 4 * time.Millisecond
)

// Gulper has the kernel wake a connection's reader only for a gulp of bytes, as long as they flow.
// A server sends 8 KiB at a time, and waking for each costs more than all else that the reader does.
type Gulper struct {
	// socket is nil for a connection that is not TCP.
	socket syscall.RawConn

	mu      sync.Mutex
	pause   *time.Timer
	gulping bool
}

// NewGulper returns one that is stopped.
func NewGulper(conn net.Conn) *Gulper {
	g := &Gulper{}
	if tcp, isTCP := beneathTLS(conn).(*net.TCPConn); isTCP {
		g.socket, _ = tcp.SyscallConn() // without it, reading merely costs more
	}
	return g
}

func beneathTLS(conn net.Conn) net.Conn {
	if secure, isTLS := conn.(*tls.Conn); isTLS {
		return secure.NetConn()
	}
	return conn
}

// Flow says that more is expected at once.
func (g *Gulper) Flow() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.socket == nil {
		return
	}
	if !g.gulping {
		g.gulping = true
		setLowWater(g.socket, gulpBytes)
	}
	if g.pause == nil {
		g.pause = time.AfterFunc(gulpPause, g.Stop)
	}
	g.pause.Reset(gulpPause)
}

// Stop makes any byte wake the reader again.
func (g *Gulper) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gulping {
		g.gulping = false
		g.pause.Stop()
		setLowWater(g.socket, 1)
	}
}
