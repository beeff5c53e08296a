package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sqlflow/test/pgtest"
	"sqlflow/test/proxy"
)

var stormFaults = flag.Int("faults", 0, "the number of faults in TestStorm; at least two of each kind. Also the kills of the flow into MariaDB")

// commitReply is PostgreSQL's CommandComplete message for a COMMIT.
const commitReply = "C\x00\x00\x00\x0bCOMMIT\x00"

// stock and shelf take floods of changes, which make a backlog. A flood changes each row of shelf once, so its batches overlap.
const stock = `CREATE TABLE stock(id int PRIMARY KEY, n numeric, at timestamptz); CREATE TABLE padding(body text);
CREATE TABLE shelf(id int PRIMARY KEY, n int, body text); INSERT INTO shelf SELECT g, 0, repeat('x', 3000) FROM generate_series(1, 6000) g`

// attic has a page for each row, so that it is quick to copy and yet loads in long slices, side by side. A flood moves rows across their cuts.
const attic = `CREATE TABLE attic(id int PRIMARY KEY, body text) WITH (fillfactor = 10);
INSERT INTO attic SELECT g, repeat(md5(g::text), 13) FROM generate_series(1, 22000) g`

// diary takes a run of new rows, which is poured. One row of each transaction stays, so that the loss of any would show.
const diary = "CREATE TABLE diary(id serial PRIMARY KEY, stays bool, body text)"

var stormTables = append([]string{"public.stock", "public.shelf", "public.attic", "public.diary"}, bookTables...)

// branch is one target in a storm.
type branch struct {
	name   string
	db     database
	paused bool
	// loaded ends when `sqlflow wait` has returned after the latest reload, or through forget.
	loaded context.Context
	forget func()
	// transfers is the count at the last look.
	transfers int
}

type storm struct {
	*flow
	t      *testing.T
	r      *rand.Rand
	source pgDatabase
	// server holds the PostgreSQL targets, which sqlflow reaches through link.
	server *pgtest.Server
	link   *proxy.Proxy
	// relay leads from the agent named far to the one named local, which captures and listens at relayAddress.
	relay        *proxy.Proxy
	relayAddress string
	// steady targets load once and are never paused, so no reload can hide a wrong row. The others come and go.
	steady, passing []*branch
	waits           sync.WaitGroup

	added, looks, moved int
}

func newStorm(t *testing.T) *storm {
	// A crash loses the asynchronous commits that are still in memory. That is the target's default, which sqlflow must overrule.
	const lazy = "wal_writer_delay=2s"
	s := &storm{t: t, r: dice(t), source: pgDatabase{pgtest.New(t, lazy, "log_statement=all").Create(t, books, stock, attic, diary)}, server: pgtest.New(t, lazy, "synchronous_commit=off")}
	s.link = proxy.New(t, fmt.Sprint("127.0.0.1:", s.server.Port))
	s.flow = newFlow(t, s.source, stormTables...)
	t.Cleanup(s.waits.Wait)
	s.relayAddress = s.freeAddress()
	s.relay = proxy.New(t, s.relayAddress)
	s.steady = []*branch{s.open("postgres", "local", true), s.open("sqlite", "local", false), s.open("relayed", "far", true)}
	for _, name := range []string{"server", "local", "far"} {
		s.launch(name)
	}
	s.insist("agents", "approve", "local")
	s.insist("agents", "approve", "far")
	s.add()
	for _, b := range s.steady {
		s.follow(b)
	}
	return s
}

func (s *storm) launch(name string) {
	switch name {
	case "server":
		s.flow.server("serve")
	case "local":
		s.start(name, nil, "--log-level", "debug", "--relay-listen", s.relayAddress, "--relay-advertise", s.relay.Addr())
	default:
		s.start(name, nil)
	}
}

// insist repeats a command, since an agent may be on its way back.
func (s *storm) insist(args ...string) {
	s.t.Helper()
	s.until("sqlflow "+strings.Join(args, " "), func() (bool, any) {
		code, said := s.try(args...)
		return code == 0, said
	})
}

func (s *storm) open(name, agent string, onServer bool) *branch {
	b := &branch{name: name, db: newSQLite(s.t), forget: func() {}}
	if onServer {
		b.db = pgDatabase{s.server.Create(s.t)}
	}
	s.target(name, b.db, "agent", agent)
	if db, is := b.db.(pgDatabase); is {
		set(s.config, strings.Replace(db.URL(), fmt.Sprint("127.0.0.1:", s.server.Port), s.link.Addr(), 1), "connections", name, "url")
	}
	return b
}

// follow finds out, as a user would, when the target has loaded.
func (s *storm) follow(b *branch) {
	b.forget()
	loaded, done := context.WithCancel(s.t.Context())
	b.loaded, b.forget = loaded, done
	s.waits.Go(func() {
		for ; loaded.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if code, _ := s.try("wait", "p/"+b.name, "--timeout", "3s"); code == 0 {
				done()
			}
		}
	})
}

// look checks the books of each loaded target that is up. A target never goes back in time.
func (s *storm) look(serverUp bool) {
	s.t.Helper()
	for _, b := range slices.Concat(s.steady, s.passing) {
		if _, onServer := b.db.(pgDatabase); b.loaded.Err() == nil || onServer && !serverUp {
			continue
		}
		transfers := balanced(s.t, b.name, b.db)
		if transfers < b.transfers {
			s.t.Fatalf("%s went back from %d transfers to %d", b.name, b.transfers, transfers)
		}
		if s.looks++; transfers > b.transfers {
			s.moved++
		}
		b.transfers = transfers
	}
}

// linger lets up to that much time pass.
func (s *storm) linger(most time.Duration) { time.Sleep(time.Duration(s.r.Int64N(int64(most)))) }

func (s *storm) kill(name string) {
	s.signal(name, syscall.SIGKILL)
	s.look(true)
	s.linger(200 * time.Millisecond)
	s.launch(name)
}

// flood leaves the agent a backlog of several rounds and packed batches, in which the next faults strike.
// It begins with many short messages, so that its first round has a tail, and a run that no teller interrupts.
func (s *storm) flood() {
	closed := s.source.Open(s.t)
	closed.SQL(s.t, "BEGIN; LOCK account IN EXCLUSIVE MODE")
	s.signal("local", syscall.SIGKILL)
	s.source.sql(s.t, `DO $$ BEGIN
PERFORM pg_logical_emit_message(true, '', '') FROM generate_series(1, 50000); COMMIT;
FOR i IN 1..16 LOOP
INSERT INTO diary(stays, body) SELECT g = 1, repeat('x', CASE g WHEN 1 THEN 1 ELSE 40000 END) FROM generate_series(1, 10) g;
COMMIT; END LOOP; DELETE FROM diary WHERE NOT stays; END $$`)
	closed.Close()
	s.source.sql(s.t, fmt.Sprintf(`DO $$ BEGIN
FOR i IN 1..30 LOOP
INSERT INTO stock SELECT (%d + i * 997 + g) %% 9000, g / 8.0, now() FROM generate_series(1, 3500) g ON CONFLICT (id) DO UPDATE SET n = stock.n + 1;
DELETE FROM stock WHERE id %% 30 = i;
INSERT INTO padding SELECT repeat('x', 1000) FROM generate_series(1, 1000);
COMMIT; END LOOP; TRUNCATE padding;
UPDATE attic SET id = -id WHERE abs(id) %% 100 = %[1]d %% 100; COMMIT;
FOR i IN 0..29 LOOP UPDATE shelf SET n = n + 1 WHERE id %% 30 = i; COMMIT; END LOOP; END $$`, s.r.IntN(9000)))
	s.launch("local")
	s.linger(500 * time.Millisecond)
}

func (s *storm) crashSource() {
	s.source.Server.Stop(s.t, "immediate")
	s.look(true)
	s.source.Server.Start(s.t)
}

// crashTarget looks before sqlflow can repair what the crash took. After a stall it has also seen the very last commit.
func (s *storm) crashTarget() {
	if s.r.IntN(2) == 0 {
		s.link.Stall()
		s.look(true)
	}
	s.server.Stop(s.t, "immediate")
	s.link.Cut()
	s.look(false)
	s.server.Start(s.t)
	s.look(true)
	s.link.Heal()
}

// cutRelay loses what a stall has held back: a batch, a commit or its reply.
func (s *storm) cutRelay() {
	s.relay.Stall()
	s.linger(100 * time.Millisecond)
	s.relay.Cut()
	s.look(true)
	s.relay.Heal()
}

func (s *storm) dropReply() {
	select {
	case <-s.link.DropAt(commitReply):
	case <-time.After(hangLimit):
		s.t.Fatalf("no target commits any more: %+v", s.status())
	}
}

func (s *storm) add() {
	const mostPassing = 3
	if len(s.passing) == mostPassing {
		old := s.passing[0]
		old.forget()
		s.passing = s.passing[1:]
		set(s.config, nil, "pipelines", "p", "targets", old.name)
		set(s.config, nil, "connections", old.name)
	}
	s.added++
	b := s.open(fmt.Sprint("added", s.added), []string{"local", "far"}[s.r.IntN(2)], s.r.IntN(2) == 0)
	s.passing = append(s.passing, b)
	set(s.config, "postgres", "pipelines", "p", "primary")
	s.write()
	s.insist("apply", s.folder(), "--yes", "--prune")
	s.follow(b)
}

func (s *storm) any() *branch { return s.passing[s.r.IntN(len(s.passing))] }

// pause resumes instead if a target is paused.
func (s *storm) pause() {
	b, command := s.any(), "pause"
	if i := slices.IndexFunc(s.passing, func(b *branch) bool { return b.paused }); i >= 0 {
		b, command = s.passing[i], "resume"
	}
	s.insist(command, "p/"+b.name)
	b.paused = !b.paused
}

func (s *storm) reload() {
	b := s.any()
	args := []string{"reload", "p/" + b.name, "--yes"}
	if table := s.r.IntN(len(stormTables) + 1); table < len(stormTables) {
		args = append(args, "--table", stormTables[table])
	}
	s.insist(args...)
	s.follow(b)
}

// recover waits until the steady targets move again, so that most faults meet a flow that is running.
func (s *storm) recover() {
	for _, b := range s.steady {
		before := balanced(s.t, b.name, b.db)
		s.until(b.name+" moves again", func() (bool, any) {
			if balanced(s.t, b.name, b.db) > before {
				return true, nil
			}
			time.Sleep(50 * time.Millisecond)
			return false, before
		})
	}
}

func TestStormLeavesTheBooksBalanced(t *testing.T) {
	t.Parallel()
	s := newStorm(t)
	stop := bank(t, s.r, s.source)
	s.wait("p")
	type fault struct {
		name   string
		strike func()
	}
	kinds := []fault{
		{"agent killed", func() { s.kill("local") }},
		{"agent away for a flood", s.flood},
		{"relayed agent killed", func() { s.kill("far") }},
		{"relay cut", s.cutRelay},
		{"control plane killed", func() { s.kill("server") }},
		{"source crashed", s.crashSource},
		{"target crashed", s.crashTarget},
		{"commit reply dropped", s.dropReply},
		{"target added", s.add},
		{"target paused or resumed", s.pause},
		{"target reloaded", s.reload},
	}
	began, counts, total := time.Now(), map[string]int{}, max(*stormFaults, 2*len(kinds))
	for n := range total {
		// Each round has every kind once, in a new order.
		if n%len(kinds) == 0 {
			s.r.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		kind := kinds[n%len(kinds)]
		kind.strike()
		counts[kind.name]++
		if s.linger(300 * time.Millisecond); s.r.IntN(3) == 0 {
			s.recover()
		}
		if s.look(true); (n+1)%100 == 0 {
			t.Logf("%d faults in %s", n+1, time.Since(began).Round(time.Second))
		}
	}
	stop()
	for _, b := range s.passing {
		s.insist("resume", "p/"+b.name)
	}
	s.wait("p")
	for _, b := range slices.Concat(s.steady, s.passing) {
		wantSame(t, s.source, b.db, stormTables...)
	}
	for _, b := range s.steady {
		s.wantLoads("p/"+b.name, len(stormTables))
	}
	want(t, s.source, madeInSource, "2")
	t.Logf("%d faults in %s: %v", total, time.Since(began).Round(time.Second), counts)
	t.Logf("%d looks, of which %d found the target further on; %d transfers", s.looks, s.moved, balanced(t, "the source", s.source))
	s.wantReached(total)
}

// wantReached demands that a long storm has met each fast path. A short one may miss some by chance.
func (s *storm) wantReached(faults int) {
	const longStorm = 200
	source, err := os.ReadFile(filepath.Join(s.source.Server.Dir, "log"))
	if err != nil {
		s.t.Fatal(err)
	}
	logs := s.logs() + string(source)
	for _, path := range []struct{ name, sign string }{
		{"loads resumed", "resuming a load"},
		{"helpers asked to join a load", "SET TRANSACTION SNAPSHOT"},
		{"decodings of a tail", `_tail"`},
		{"batches folded by another target", "another target has folded"},
		{"pours of several batches", "pouring several batches"},
	} {
		count := strings.Count(logs, path.sign)
		if s.t.Logf("%s: %d", path.name, count); count == 0 && faults >= longStorm {
			s.t.Errorf("the storm had no %s", path.name)
		}
	}
}
