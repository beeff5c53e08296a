package proxy

import (
	"bytes"
	"net"
)

type trap struct {
	marker []byte
	sprung chan struct{}
	// strands: the other end is not told.
	strands bool
}

// DropAt drops the next piece that holds marker, in either direction, and closes its
// connection. The channel closes when that has happened. A marker that is split between two reads is missed.
func (p *Proxy) DropAt(marker string) <-chan struct{} { return p.set(marker, false) }

// StrandAt is DropAt, but closes only the end that sent the piece. The other hears nothing until a cut.
func (p *Proxy) StrandAt(marker string) <-chan struct{} { return p.set(marker, true) }

func (p *Proxy) set(marker string, strands bool) <-chan struct{} {
	set := &trap{marker: []byte(marker), sprung: make(chan struct{}), strands: strands}
	p.trap.Store(set)
	return set.sprung
}

// springs closes what a trap has to, and reports whether data has set one off.
func (p *Proxy) springs(data []byte, to, from net.Conn) bool {
	set := p.trap.Load()
	if set == nil || !bytes.Contains(data, set.marker) || !p.trap.CompareAndSwap(set, nil) {
		return false
	}
	if _ = from.Close(); !set.strands {
		_ = to.Close()
	}
	close(set.sprung)
	return true
}
