package apply_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sqlflow/apply"
	"sqlflow/capture"
	capturepostgres "sqlflow/capture/postgres"
	capturesqlite "sqlflow/capture/sqlite"
	"sqlflow/schema"
	"sqlflow/spool"
)

// hangLimit only keeps a broken test from hanging.
const hangLimit = 2 * time.Minute

// rig runs drivers between a real source, with one table named item, and a real target.
// It is their apply.Origin and their apply.Feed, whose spool forgets all that it may at once.
type rig struct {
	t        *testing.T
	from, to database
	spec     apply.Spec
	source   capture.Source
	spool    *spool.Spool
	// driver, if set, makes every run. Otherwise each has a new one, as after a crash.
	driver *apply.Driver
	// roomFor, unless zero, makes capture wait while the spool holds more bytes than that.
	roomFor int64
	// lingers is how long a dump keeps its connection after a block, so that the next slice needs another.
	lingers time.Duration
	// onLoad stands between a driver and each Load of its target. It runs under judging, except within load.
	onLoad  func(loads []apply.Load, load func() error) error
	judging sync.Mutex

	mu   sync.Mutex
	view apply.View
	log  strings.Builder
	// read counts how often each row has been read for a load that committed. fresh awaits that commit.
	read  map[string]int
	fresh []schema.Row
	// dumped counts the rows that were committed as dumps.
	dumped int
}

func newRig(t *testing.T, from, to database) *rig {
	r := &rig{t: t, from: from, to: to, read: map[string]int{}}
	name := schema.TableName{Schema: "public", Name: "item"}
	options := capture.Options{ID: "r" + strings.ToLower(rand.Text()), Locate: from.locate, Scratch: t.TempDir(), Memory: new(memory)}
	if r.source = capturepostgres.New(options); from.engine == "sqlite" {
		r.source, name.Schema = capturesqlite.New(options), "main"
	}
	r.spec = apply.Spec{Path: "p/a", Tables: []apply.TableSpec{{Source: name, Dest: schema.TableName{Schema: to.log.Name.Schema, Name: "item"}}},
		CreateTables: true, InitialLoad: true, Follow: true, Foreign: apply.Fill, Consents: func(string) bool { return true },
		BatchBytes: func() int { return 1 << 20 }, SliceBytes: 16 << 10, Notify: func() {}, Log: slog.New(slog.NewTextHandler(r, nil))}
	r.spool = must(spool.Open(t.TempDir(), spool.Options{SegmentBytes: 1}))
	start := must(r.source.Attach(t.Context(), nil))
	must(0, errors.Join(r.spool.Append(schema.Chunk{Mark: schema.Mark{Pos: start.Pos}, Last: true}, start.Resume), r.spool.Sync()))
	must(r.source.Track(t.Context(), []schema.TableName{name}))
	var stream sync.WaitGroup
	stream.Go(func() {
		if err := r.source.Stream(t.Context(), start.Resume, r); t.Context().Err() == nil {
			t.Errorf("capture ended: %v", err)
		}
	})
	t.Cleanup(func() {
		stream.Wait()
		_ = r.source.Remove(context.WithoutCancel(t.Context())) // a slot that is still in use goes with the server
		if err := r.spool.Close(); err != nil {
			t.Error(err)
		}
		if r.source.Close(); t.Failed() {
			t.Log(r.logged())
		}
	})
	return r
}

type memory string

func (m *memory) Recall() string             { return string(*m) }
func (m *memory) Remember(text string) error { *m = memory(text); return nil }

func (r *rig) locked(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work()
}

func (r *rig) Write(line []byte) (int, error) {
	r.locked(func() { r.log.Write(line) })
	return len(line), nil
}

func (r *rig) logged() (text string) {
	r.locked(func() { text = r.log.String() })
	return text
}

func (r *rig) Append(ctx context.Context, c schema.Chunk, resume []byte) error {
	for full := true; full && ctx.Err() == nil; {
		r.locked(func() { full = r.roomFor > 0 && len(c.Changes) > 0 && r.spool.Backlog() > r.roomFor })
		if full {
			time.Sleep(time.Millisecond)
		}
	}
	return errors.Join(r.spool.Append(c, resume), r.spool.Sync())
}

func (r *rig) Flush() {}

func (r *rig) Synced() []byte {
	_, resume := r.spool.Head()
	return resume
}

func (r *rig) View() (view apply.View) {
	r.locked(func() { view = r.view })
	return view
}

func (r *rig) Refresh(ctx context.Context) error {
	var names []schema.TableName
	for _, table := range r.spec.Tables {
		names = append(names, table.Source)
	}
	catalog, err := r.source.Track(ctx, names)
	r.locked(func() { r.view = apply.View{Catalog: catalog, Version: r.view.Version + 1} })
	return err
}

func (r *rig) Head(ctx context.Context) (schema.Position, error) { return r.source.Head(ctx) }

func (r *rig) Snapshot(ctx context.Context, tables []*schema.Table, waiting func(string)) (schema.Snapshot, error) {
	snapshot, err := r.source.Snapshot(ctx, tables, waiting)
	return watched{snapshot, r}, err
}

type watched struct {
	schema.Snapshot
	rig *rig
}

func (w watched) Rows(ctx context.Context, t *schema.Table) schema.Rows {
	return w.rig.watch(w.Snapshot.Rows(ctx, t))
}

func (w watched) Slice(ctx context.Context, t *schema.Table, s schema.Slice) schema.Rows {
	return w.rig.watch(w.Snapshot.Slice(ctx, t, s))
}

// Dump reads the rows as well, to know which the dump has.
func (w watched) Dump(ctx context.Context, t *schema.Table, s *schema.Slice) *schema.Dump {
	dumper, able := w.Snapshot.(schema.Dumper)
	if !able {
		return nil
	}
	dump, rows := dumper.Dump(ctx, t, s), w.Rows(ctx, t)
	if dump == nil {
		return nil
	}
	if s != nil {
		rows = w.Slice(ctx, t, *s)
	}
	return &schema.Dump{Layout: dump.Layout, Blocks: func(yield func(schema.Block, error) bool) {
		for _, err := range rows {
			if err != nil {
				yield(schema.Block{}, err)
				return
			}
		}
		for block, err := range dump.Blocks {
			if !yield(block, err) {
				return
			}
			time.Sleep(w.rig.lingers)
		}
	}}
}

func (r *rig) watch(rows schema.Rows) schema.Rows {
	return func(yield func([]schema.Row, error) bool) {
		rows(func(batch []schema.Row, err error) bool {
			r.locked(func() { r.fresh = append(r.fresh, batch...) })
			return yield(batch, err)
		})
	}
}

var errLink = errors.New("the link broke")

type rigFeed struct{ *spool.Spool }

func (rigFeed) Place() (schema.Mark, bool) { return schema.Mark{}, false }

func (f rigFeed) Head() schema.Mark {
	head, _ := f.Spool.Head()
	return head
}

func (f rigFeed) Hold(m schema.Mark) error { return errors.Join(f.Spool.Hold("t", m), f.Reclaim()) }

func (f rigFeed) Ack(m schema.Mark) {
	f.Spool.Ack("t", m)
	must(0, f.Reclaim())
}

type rigTarget struct {
	apply.Target
	*rig
}

func (x rigTarget) Load(ctx context.Context, loads []apply.Load) error {
	if x.onLoad == nil {
		return x.load(ctx, loads)
	}
	x.judging.Lock()
	defer x.judging.Unlock()
	return x.onLoad(loads, func() error {
		x.judging.Unlock()
		defer x.judging.Lock()
		return x.load(ctx, loads)
	})
}

func (x rigTarget) load(ctx context.Context, loads []apply.Load) error {
	var rows []schema.Row
	claim := func() { x.locked(func() { rows, x.fresh = append(rows, x.fresh...), nil }) }
	dumped, tookDump := 0, false
	for i, load := range loads {
		if load.Dump == nil {
			continue
		}
		loads[i].Dump = &schema.Dump{Layout: load.Dump.Layout, Blocks: func(yield func(schema.Block, error) bool) {
			// What is fresh after a dump's first block belongs to the next slice.
			claimOnce := sync.OnceFunc(claim)
			for block, err := range load.Dump.Blocks {
				if err == nil {
					claimOnce()
				}
				if dumped, tookDump = dumped+block.Rows, true; !yield(block, err) {
					return
				}
			}
		}}
	}
	err := x.Target.Load(ctx, loads)
	if !tookDump || len(loads) > 1 {
		claim()
	}
	x.locked(func() {
		for i := 0; i < len(rows) && err == nil; i++ {
			x.read[string(rows[i])]++
		}
		if err == nil {
			x.dumped += dumped
		}
	})
	return err
}

func (r *rig) newDriver() *apply.Driver {
	return apply.NewDriver(r.spec, rigTarget{r.to.open("a"), r}, rigFeed{r.spool}, r)
}

// run works until it fails or has caught up.
func (r *rig) run() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), hangLimit)
	defer cancel()
	must(0, r.Refresh(ctx))
	driver := r.driver
	if driver == nil {
		driver = r.newDriver()
	}
	ended := make(chan error, 1)
	go func() { ended <- driver.Run(ctx) }()
	var head schema.Position
	for {
		p := driver.Progress()
		if p.Running && !p.Loading {
			if head == "" {
				head = must(r.Head(ctx))
			}
			if p.Mark.Pos >= head || len(r.spec.Tables) == 0 {
				cancel()
				if err := <-ended; schema.RemedyOf(err) != schema.Retry {
					return err
				}
				return nil
			}
		}
		select {
		case <-p.Changed:
		case err := <-ended:
			return err
		}
	}
}

func (r *rig) finish() {
	r.t.Helper()
	r.onLoad = nil
	if err := r.run(); err != nil {
		r.t.Fatal(err)
	}
}

// interrupt runs a load until it has committed that many times.
func (r *rig) interrupt(commits int) {
	r.t.Helper()
	r.onLoad = func(_ []apply.Load, load func() error) error {
		if commits--; commits < 0 {
			return errLink
		}
		return load()
	}
	if err := r.run(); !errors.Is(err, errLink) {
		r.t.Fatalf("no load was interrupted: %v", err)
	}
}

// list returns the values of a query's column x, with a space between.
func (db database) list(query string) string {
	return db.sql(fmt.Sprintf("SELECT coalesce(string_agg(x, ' '), '') FROM (%s) q", query))
}

func (db database) ledger() string {
	return map[string]string{"postgres": "_sqlflow.", "sqlite": "_sqlflow_"}[db.engine] + "tables"
}

// stages names the stages in the target, and demands that they and their records agree.
func (r *rig) stages() string {
	r.t.Helper()
	tables := r.to.list(map[string]string{
		"postgres": "SELECT relname::text x FROM pg_class WHERE relkind = 'r' AND relname ~ '^_sqlflow_stage'",
		"sqlite":   "SELECT name x FROM sqlite_schema WHERE type = 'table' AND name GLOB '_sqlflow_stage*'"}[r.to.engine])
	if records := r.to.list("SELECT name x FROM " + r.to.ledger() + " WHERE standing = 'staging'"); !slices.Equal(slices.Sorted(strings.FieldsSeq(records)), slices.Sorted(strings.FieldsSeq(tables))) {
		r.t.Fatalf("the stages %q have the records %q", tables, records)
	}
	return tables
}
