package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sqlflow/schema"
	"sqlflow/test/pgtest"
)

// counting is a sink that syncs at once, and ends the stream at the row 0.
type counting struct {
	mu     sync.Mutex
	synced []byte
	last   schema.Position
	// open has the rows of the unfinished unit, and seen counts those of the others.
	open []int
	seen map[int]int
	// each is told how many different rows have come.
	each func(rows int) error
}

var errLastRow = errors.New("the last row has come")

func (s *counting) Append(_ context.Context, c schema.Chunk, resume []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Mark.Pos < s.last {
		return fmt.Errorf("position %s follows %s", c.Mark.Pos, s.last)
	}
	for _, change := range c.Changes {
		cell, _ := change.New.Next()
		n, _ := strconv.Atoi(string(cell.Text))
		s.open = append(s.open, n)
	}
	if s.last = c.Mark.Pos; !c.Last {
		return nil
	}
	for _, n := range s.open {
		s.seen[n]++
	}
	if s.synced, s.open = resume, nil; s.seen[0] > 0 {
		return errLastRow
	}
	return s.each(len(s.seen))
}

func (*counting) Flush() {}

func (s *counting) Synced() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.synced
}

func TestALongBacklogArrivesOnceWhateverBecomesOfItsTail(t *testing.T) {
	// The short rows make the log seem dense. The long ones are nearly all of it.
	const short, rows, perCommit = 90_000, 150_000, 500
	const before, within = short + perCommit, rows - 10*perCommit
	stop := errors.New("stop")
	server := pgtest.New(t, "max_replication_slots=12", "logical_decoding_work_mem=4MB")
	db := server.Create(t, "CREATE TABLE item(n int, v text); ALTER TABLE item REPLICA IDENTITY FULL")
	tails := func() string {
		return db.SQL(t, `SELECT count(*) FROM pg_replication_slots WHERE slot_name LIKE '%\_tail'`)
	}
	cases := []struct {
		name, before string
		// fetched is how many rows must arrive before the server refuses, at the least.
		fetched int
		// at is the number of rows at which strike is called, once.
		at     int
		strike func() error
		source *source
		resume []byte
	}{
		{name: "whole", at: before, strike: func() error { return nil }},
		{name: "stopped_before", at: before, strike: func() error { return stop }},
		{name: "stopped_within", at: within, strike: func() error { return stop }},
		{name: "killed", at: before, strike: func() error {
			db.SQL(t, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name LIKE '%\_tail'`)
			return nil
		}},
		{name: "refused", before: "SET temp_file_limit = '20MB'", fetched: short, at: before, strike: func() error { return nil }},
		{name: "refused_last", before: "SET temp_file_limit = '40MB'", fetched: (short + rows) / 2, at: before, strike: func() error { return nil }},
	}
	for i := range cases {
		c := &cases[i]
		c.source, c.resume = trackItem(t, db, c.name)
	}
	// One transaction has rows on both sides of the tail's start.
	long, err := cases[0].source.pool.Get(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer cases[0].source.pool.Put(long)
	write := func(sql string) {
		if _, err := long.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	write("BEGIN READ WRITE; INSERT INTO public.item VALUES (-1)")
	db.SQL(t, fmt.Sprintf("DO $$ BEGIN FOR i IN 0..%d LOOP INSERT INTO item SELECT g, repeat('x', (g > %d)::int * 1000) "+
		"FROM generate_series(i * %d + 1, (i + 1) * %[3]d) g; COMMIT; END LOOP; END $$", rows/perCommit-1, short, perCommit))
	// Its last value takes little log, and makes the tail's second part the larger result.
	write("INSERT INTO public.item VALUES (-2, repeat('x', 30000000)); COMMIT")
	db.SQL(t, "INSERT INTO item VALUES (0)")

	for _, c := range cases {
		if c.before != "" {
			db.SQL(t, "DO $$ BEGIN EXECUTE format($f$ALTER DATABASE %I "+c.before+"$f$, current_database()); END $$")
			c.source.pool.Close()
		}
		struck, fetched := false, 0
		sink := &counting{synced: c.resume, seen: map[int]int{}, each: func(n int) error {
			if !c.source.streamOnly {
				fetched = n
			}
			if struck || n < c.at {
				return nil
			}
			if struck = true; c.before == "" && tails() != "1" {
				t.Errorf("%s: the round has no tail", c.name)
			}
			return c.strike()
		}}
		err := c.source.Stream(t.Context(), c.resume, sink)
		if interrupted := !errors.Is(err, errLastRow); interrupted != (strings.HasPrefix(c.name, "stopped") || c.name == "killed") {
			t.Errorf("%s: the stream ended with %v", c.name, err)
		} else if interrupted {
			sink.open = nil
			err = c.source.Stream(t.Context(), sink.Synced(), sink)
		}
		if !errors.Is(err, errLastRow) || len(sink.seen) != rows+3 || c.source.streamOnly != (c.before != "") || fetched < c.fetched {
			t.Errorf("%s: %d rows, and %v; refused: %t, after %d", c.name, len(sink.seen), err, c.source.streamOnly, fetched)
		}
		for n, times := range sink.seen {
			if times != 1 {
				t.Fatalf("%s: row %d came %d times", c.name, n, times)
			}
		}
		if err := poll(t.Context(), func() (bool, error) { return tails() == "0", nil }); err != nil {
			t.Fatal(err)
		}
	}
}
