package postgres

import (
	"io"
	"sync"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// aheadBlocks of a dump are read ahead of its COPY, so that neither server waits for each step of the other.
const aheadBlocks = 4

// dumpReader gives the blocks of a dump as one stream.
type dumpReader struct {
	blocks chan schema.Block
	stop   chan struct{}
	// err is the source's. It is set before blocks is closed.
	err error

	// mu is held through a Read, which the driver leaves running when the connection breaks.
	mu      sync.Mutex
	current schema.Block
	unread  []byte
}

func newDumpReader(dump *schema.Dump) *dumpReader {
	r := &dumpReader{blocks: make(chan schema.Block, aheadBlocks), stop: make(chan struct{})}
	go r.fetch(dump)
	return r
}

func (r *dumpReader) fetch(dump *schema.Dump) {
	defer close(r.blocks)
	for block, err := range dump.Blocks {
		if r.err = err; err != nil {
			return
		}
		select {
		case r.blocks <- block:
		case <-r.stop:
			return
		}
	}
}

func (r *dumpReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.unread) == 0 {
		postgres.Recycle(r.current)
		var more bool
		if r.current, more = <-r.blocks; !more && r.err != nil {
			return 0, io.ErrUnexpectedEOF
		} else if !more {
			return 0, io.EOF
		}
		r.unread = r.current.Data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// close waits for a Read that is under way, ends the source, and returns its error.
func (r *dumpReader) close() error {
	close(r.stop)
	r.mu.Lock()
	defer r.mu.Unlock()
	postgres.Recycle(r.current)
	r.current, r.unread = schema.Block{}, nil
	for block := range r.blocks {
		postgres.Recycle(block)
	}
	return r.err
}
