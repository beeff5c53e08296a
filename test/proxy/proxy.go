// Package proxy is a TCP proxy on loopback that a test can cut, stall, heal and slow down.
package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	pieceBytes = 64 << 10
	// delayedPieces may be on their way in each direction under a delay.
	// Without a delay one is, so that back-pressure passes.
	delayedPieces = 16 << 10
)

// Proxy forwards to one address. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	upstream string
	workers  sync.WaitGroup
	delay    atomic.Int64
	bytes    atomic.Int64
	trap     atomic.Pointer[trap]
	stallAt  atomic.Int64

	mu sync.Mutex
	// era ends with a cut, and the connections that were made in it with it.
	era    context.Context
	endEra context.CancelFunc
	// flowing is closed except during a stall.
	flowing chan struct{}
}

// New listens on a free port until the test ends. Nothing need listen at upstream yet.
func New(t testing.TB, upstream string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, upstream: upstream, flowing: make(chan struct{})}
	p.Heal()
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Addr is the HOST:PORT to dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Bytes counts what has been forwarded, in both directions.
func (p *Proxy) Bytes() int64 { return p.bytes.Load() }

// Cut closes every connection, and each new one until Heal. What was on its way is lost.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endEra()
}

// Stall keeps old and new connections open until Heal, and passes nothing on, not even a close.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
		p.flowing = make(chan struct{})
	default:
	}
}

// StallAt stalls once, when Bytes has reached n.
func (p *Proxy) StallAt(n int64) { p.stallAt.Store(n) }

// Heal ends a cut and a stall. What a stall held back is delivered.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.era == nil || p.era.Err() != nil {
		p.era, p.endEra = context.WithCancel(context.Background())
	}
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}

// Delay holds every byte for that long in each direction, so a round trip grows by twice
// as much. It does not limit throughput, and holds for open connections too.
func (p *Proxy) Delay(oneWay time.Duration) { p.delay.Store(int64(oneWay)) }

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	ctx, cancel := context.WithCancel(p.era)
	p.mu.Unlock()
	defer cancel()
	if !p.pass(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.upstream)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
	var directions sync.WaitGroup
	directions.Go(func() { p.forward(ctx, server, client) })
	directions.Go(func() { p.forward(ctx, client, server) })
	directions.Wait()
}

// pass waits out a stall, and reports false after a cut.
func (p *Proxy) pass(ctx context.Context) bool {
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// piece is what one read gave. The last has no data.
type piece struct {
	data []byte
	due  time.Time
	// written is closed once the piece is dealt with, if the reader waits for that.
	written chan struct{}
}

func (p *Proxy) forward(ctx context.Context, to, from net.Conn) {
	pieces := make(chan piece, delayedPieces)
	p.workers.Go(func() { p.read(from, pieces) })
	trapped := false
	for next := range pieces {
		if wait := time.Until(next.due); wait > 0 && ctx.Err() == nil {
			time.Sleep(wait)
		}
		switch {
		case trapped || !p.pass(ctx):
		case p.springs(next.data, to, from):
			trapped = true
		case next.data == nil:
			_ = to.(*net.TCPConn).CloseWrite()
		default:
			n, err := to.Write(next.data)
			if at := p.stallAt.Load(); at > 0 && p.Bytes()+int64(n) >= at && p.stallAt.CompareAndSwap(at, 0) {
				p.Stall()
			}
			if p.bytes.Add(int64(n)); err != nil {
				_ = from.Close()
			}
		}
		if next.written != nil {
			close(next.written)
		}
	}
}

func (p *Proxy) read(from net.Conn, pieces chan<- piece) {
	defer close(pieces)
	buffer := make([]byte, pieceBytes)
	for {
		n, _ := from.Read(buffer) // a TCP read gives data or an error
		delay := time.Duration(p.delay.Load())
		next := piece{due: time.Now().Add(delay)}
		switch {
		case n == 0:
			pieces <- next
			return
		case delay > 0:
			next.data = append(next.data, buffer[:n]...)
			pieces <- next
		default:
			next.data, next.written = buffer[:n], make(chan struct{})
			pieces <- next
			<-next.written
		}
	}
}
