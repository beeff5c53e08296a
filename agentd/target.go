package agentd

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"sqlflow/agentd/engines"
	"sqlflow/agentd/relay"
	"sqlflow/agentd/wire"
	"sqlflow/apply"
	"sqlflow/apply/rules"
	"sqlflow/schema"
	"sqlflow/spool"
)

// fenceTimeout bounds the wait for a stopped target's last commit.
const fenceTimeout = 3 * time.Second

var errDetached = schema.Lost("the spool was full, and this target was cut loose so that the others could go on")

// target runs one spec of a target. A changed spec gets a new one.
type target struct {
	spec wire.Target
	// writer is nil in a dry run. driver is nil if the target does not run; idle then says why, unless it is paused.
	writer apply.Target
	driver *apply.Driver
	idle   error
	stop   func()
	// commitEvery and shelf are for apply.Spec.
	commitEvery time.Duration
	shelf       *apply.Shelf
	// reached is how far the target had come when it was paused.
	reached schema.Mark

	mu sync.Mutex
	// since is when the attempts began to fail.
	since time.Time
}

func pathOf(spec wire.Target) string { return spec.Pipeline + "/" + spec.Name }

// methods maps existingRows to a load's method. Anything else refuses.
var methods = map[string]apply.Method{"replace": apply.Replace, "merge": apply.Merge}

func applySpec(spec wire.Target) apply.Spec {
	out := apply.Spec{Path: pathOf(spec), CreateTables: spec.CreateTables, InitialLoad: spec.InitialLoad,
		Follow: spec.OnSchemaChange == "follow", Foreign: apply.Fill, FlushEvery: time.Duration(spec.FlushMillis) * time.Millisecond}
	if method, agreed := methods[spec.ExistingRows]; agreed {
		out.Foreign = method
	}
	for _, t := range spec.Tables {
		out.Tables = append(out.Tables, apply.TableSpec{Source: t.Source, Dest: t.Dest, Reload: t.Reload, Rules: rulesOf(t)})
	}
	return out
}

func rulesOf(t wire.Table) rules.Rules {
	r := t.Rules
	out := rules.Rules{Filter: r.Filter, Include: r.Include, Exclude: r.Exclude, Unfit: r.Unfit, History: r.History, SoftDelete: r.SoftDelete, Masks: map[string]rules.Mask{}}
	for column, m := range r.Masks {
		mask := rules.Mask{Kind: m.Kind, Value: m.Value, KeepLast: m.KeepLast}
		mask.Key = func() (string, error) {
			return engines.Resolve(*cmp.Or(m.Key, &wire.Secret{}), fmt.Sprintf("the key of the mask on column %q", column))
		}
		out.Masks[column] = mask
	}
	return out
}

func labelOf(spec wire.Target, agent string) string {
	return fmt.Sprintf("target %s (id %s, agent %s)", pathOf(spec), spec.ID, agent)
}

func (r *reader) startTarget(s *session, spec wire.Target) *target {
	t := &target{spec: spec, shelf: &r.shelf, stop: func() {}}
	if !spec.DryRun {
		if spec.Guest == nil {
			t.writer, t.idle = engines.Target(spec, labelOf(spec, r.agent.opts.Name))
		} else if door := r.doors.Load().of(spec); door != nil {
			t.writer = door.Target()
		} else {
			t.idle = errNoRelay(r.agent.opts.Name)
		}
		if r.notes.read().detached(spec) {
			t.idle = errDetached
		}
	}
	r.agent.drive(s.ctx, t, surgingFeed{feed{s.spool, spec.ID}, &r.unhurried}, r.sourceOf(spec.ID), func(ctx context.Context) error {
		if err := r.origin.await(ctx); err != nil {
			return err
		}
		return t.driver.Run(ctx)
	})
	return t
}

// drive gives a target its driver, unless it is paused or idle, and repeats attempt until the target is stopped.
func (a *Agent) drive(ctx context.Context, t *target, feed apply.Feed, source relay.Source, attempt func(ctx context.Context) error) {
	if t.spec.Paused || t.idle != nil {
		return
	}
	log, job := a.opts.Log.With("target", pathOf(t.spec)), applySpec(t.spec)
	job.BatchBytes, job.Notify, job.Log, job.CommitEvery = a.batchBytes(t.writer), a.notify, log, t.commitEvery
	job.Crowd, job.Shelf = &a.crowd, t.shelf
	ctx, cancel := context.WithCancel(ctx)
	job.Consents = func(database string) bool {
		agreed, err := source.Consents(ctx, t.spec.Consent, database)
		if err != nil {
			log.Warn("existingRows is not used, as the agreement cannot be looked up", "error", err)
		}
		return agreed && err == nil
	}
	t.driver = apply.NewDriver(job, t.writer, feed, source)
	stop := spawn(ctx, func(ctx context.Context) {
		a.drivers.Add(1)
		defer a.drivers.Add(-1)
		// Each attempt on a metered target costs money, and uses up quotas.
		retryWithin(ctx, log, nil, max(longestPause, min(job.FlushEvery, longestMeteredPause)), func() error {
			began := time.Now()
			err := attempt(ctx)
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.since.IsZero() || time.Since(began) > 2*steadyAfter {
				t.since = time.Now()
			}
			return err
		})
	})
	t.stop = func() {
		cancel()
		stop()
	}
}

// retire stops the target for good. A commit that was on its way may still land
// after the connection has closed; a last claim waits for it, or fences it off.
func (t *target) retire(ctx context.Context) {
	t.stop()
	if t.writer == nil || t.progress().Encryption == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	defer t.writer.Close()
	_, _ = t.writer.Claim(ctx) // a target that cannot be reached is not being written either
}

func (t *target) progress() apply.Progress {
	if t.driver == nil {
		return apply.Progress{Fault: t.idle, Mark: t.reached}
	}
	return t.driver.Progress()
}

// flush keeps a flush interval from holding back the units up to pos.
func (t *target) flush(pos schema.Position) {
	if t.driver != nil {
		t.driver.Flush(pos)
	}
}

func (t *target) failingSince() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.since
}

// surgingFeed is the feed of a target beside its reader. It is an apply.Surger.
type surgingFeed struct {
	feed
	unhurried *atomic.Bool
}

func (f surgingFeed) Surging() bool { return f.unhurried.Load() && f.spool.Unsynced() }

// feed is a spool with one target's cursor. It is an apply.Feed.
type feed struct {
	spool *spool.Spool
	id    string
}

func (f feed) Head() schema.Mark {
	head, _ := f.spool.Head()
	return head
}

func (f feed) Read(ctx context.Context, after schema.Mark) iter.Seq2[[]schema.Chunk, error] {
	return f.spool.Read(ctx, after)
}

func (f feed) Place() (schema.Mark, bool) {
	cursor, held := f.spool.Cursors()[f.id]
	return cursor.Mark, held
}

func (f feed) Check(after schema.Mark) error { return f.spool.Check(after) }
func (f feed) Hold(m schema.Mark) error      { return f.spool.Hold(f.id, m) }
func (f feed) Ack(m schema.Mark)             { f.spool.Ack(f.id, m) }
