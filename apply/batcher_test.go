package apply

import (
	"context"
	"iter"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/apply/rules"
	"sqlflow/schema"
)

// surge is a feed of so many units, one after each step, which all have one change of the same size.
type surge struct {
	Feed
	began time.Time
	step  time.Duration
	units uint64
	op    schema.Op
	// fresh units are no backlog.
	fresh bool
	// pours: it is read for a Pourer. Every unit whose number is a multiple of odd is an update, whatever the others are.
	pours bool
	odd   uint64
	// ready units are there from the start.
	ready int
}

var counters = &schema.Table{Name: schema.TableName{Name: "counters"}, Key: []int{0}, Columns: []schema.Column{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int}}}}

func (f surge) Head() schema.Mark {
	if f.step == 0 {
		return markAt(f.units)
	}
	return markAt(min(f.units, uint64(time.Since(f.began)/f.step)))
}

func (f surge) Surging() bool { return !f.fresh && f.Head().Seq < f.units }

func (f surge) unit(seq uint64) []schema.Chunk {
	row := schema.Row{}.Append(schema.Value([]byte(strconv.FormatUint(1000+seq, 10))))
	if f.odd > 0 && seq%f.odd == 0 {
		f.op = schema.Update
	}
	return []schema.Chunk{{Mark: markAt(seq), Changes: []schema.Change{{Table: counters, Op: f.op, New: row}}, Last: true}}
}

func (f surge) Read(ctx context.Context, after schema.Mark) iter.Seq2[[]schema.Chunk, error] {
	return func(yield func([]schema.Chunk, error) bool) {
		for seq := after.Seq + 1; seq <= f.units; seq++ {
			time.Sleep(time.Until(f.began.Add(time.Duration(seq) * f.step)))
			if !yield(f.unit(seq), nil) {
				return
			}
		}
		<-ctx.Done()
	}
}

// batcher starts one whose budget is that many units.
func (f surge) batcher(t *testing.T, budget int, crowd *Crowd) *batcher {
	f.began = time.Now().Add(-time.Duration(f.ready) * f.step)
	plan, err := rules.Compile(counters, rules.Rules{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	b, record := newBatcher(f, func() int { return budget * f.unit(1)[0].Size() }, new(pace), 0), &Record{Source: counters}
	b.crowd, b.pours = crowd, f.pours
	b.route(&lens{record: record, live: counters, stored: counters, mapper: plan.Mapper()}, record, markAt(0), fold.Net, nil)
	b.start(t.Context(), markAt(0))
	return b
}

// drain returns the number of rows in each batch. applying runs while the batcher waits for the target.
func (f surge) drain(b *batcher, applying func(x *batch)) (sizes []int) {
	defer b.stop()
	for seq := uint64(0); seq < f.units; {
		x := <-b.out
		sizes, seq = append(sizes, fold.RowsIn(x.steps)), x.mark.Seq
		synctest.Wait()
		applying(x)
		close(x.done)
	}
	return sizes
}

func TestUpdatesGatherWhileTheirBacklogArrives(t *testing.T) {
	const step = mostGathering / 10
	for name, c := range map[string]struct {
		feed   surge
		budget int
		want   []int
	}{
		"to its end":        {surge{op: schema.Update, units: 5}, 100, []int{5}},
		"up to the budget":  {surge{op: schema.Update, units: 5}, 3, []int{3, 2}},
		"not for long":      {surge{op: schema.Update, units: 25}, 100, []int{11, 11, 3}},
		"not inserts":       {surge{op: schema.Insert, units: 3}, 100, []int{1, 1, 1}},
		"not fresh changes": {surge{op: schema.Update, units: 3, fresh: true}, 100, []int{1, 1, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.feed.step = step
			if got := c.feed.drain(c.feed.batcher(t, c.budget, nil), func(*batch) {}); !slices.Equal(got, c.want) {
				t.Errorf("%s: batches of %v rows, want %v", name, got, c.want)
			}
		})
	}
}

func TestInACrowdOneBatchOfUpdatesHasTheRoomOfTwo(t *testing.T) {
	const budget = 16
	full := max(2, runtime.GOMAXPROCS(0))
	for name, c := range map[string]struct {
		op            schema.Op
		busy, folding int
		want          []int
	}{
		"others apply": {op: schema.Update, busy: full, want: []int{32, 32, 6}},
		"others fold":  {op: schema.Update, folding: full - 1, want: []int{32, 32, 6}},
		"inserts":      {op: schema.Insert, busy: full, want: []int{16, 16, 16, 16, 6}},
		"no crowd":     {op: schema.Update, folding: full - 2, want: []int{16, 8, 8, 8, 8, 8, 8, 6}},
	} {
		synctest.Test(t, func(t *testing.T) {
			feed, crowd := surge{op: c.op, units: 70}, new(Crowd)
			crowd.busy.Add(int32(c.busy))
			crowd.folding.Add(int32(c.folding))
			b := feed.batcher(t, budget, crowd)
			got := feed.drain(b, func(x *batch) {
				if x.doubled && b.open.size > 0 {
					t.Errorf("%s: %d bytes are folded beside a batch that has all the room", name, b.open.size)
				}
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: batches of %v rows, want %v", name, got, c.want)
			}
		})
	}
}

func TestABatchDoublesOnlyWhenTheOneBeforeHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, crowd := surge{op: schema.Update, units: 100, step: time.Millisecond}, new(Crowd)
		b := feed.batcher(t, 16, crowd)
		first := <-b.out
		Throng(crowd, max(2, runtime.GOMAXPROCS(0)))
		time.Sleep(time.Second)
		if synctest.Wait(); first.mark.Seq != 16 || b.open.mark.Seq != 32 || crowd.folding.Load() != 1 {
			t.Errorf("a batch up to unit %d is applied, and %d are being folded, up to unit %d; want 16, 1 and 32", first.mark.Seq, crowd.folding.Load(), b.open.mark.Seq)
		}
		if b.stop(); crowd.folding.Load() != 0 {
			t.Error("the crowd still counts a batcher that has stopped")
		}
	})
}

// slowPourer takes a while over each batch, and counts their rows.
type slowPourer struct {
	Target
	each time.Duration
	rows int
}

func (p *slowPourer) BeginPour(_ context.Context, _ *schema.Table, next func() []schema.Row) (Tx, error) {
	for rows := next(); rows != nil; rows = next() {
		p.rows += len(rows)
		time.Sleep(p.each)
	}
	return nil, nil
}

func TestARunOfNewRowsIsPouredInFewTransactions(t *testing.T) {
	const piece = 4
	for name, c := range map[string]struct {
		feed surge
		each time.Duration
		want []int
	}{
		"to the feed's head": {feed: surge{units: 202}, want: []int{202}},
		"to a head at a cut": {feed: surge{units: 200}, want: []int{200}},
		"not for long":       {feed: surge{units: 50}, each: longestPour/5 + 1, want: []int{20, 20, 10}},
		"up to an update":    {feed: surge{units: 100, odd: 90}, want: []int{88, 12}},
		"not short runs":     {feed: surge{units: 200, odd: 9}, want: []int{8, 64, 64, 64}},
		"a long one again":   {feed: surge{units: 590, odd: 300}, want: []int{296, 64, 64, 166}},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.feed.op, c.feed.pours = schema.Insert, true
			target := &slowPourer{each: c.each}
			r := &run{Driver: &Driver{target: target, spec: Spec{Log: slog.New(slog.DiscardHandler)}}}
			b := c.feed.batcher(t, piece*pourShare, nil)
			defer b.stop()
			var got []int
			for seq := uint64(0); seq < c.feed.units; {
				x, began := <-b.out, time.Now()
				if target.rows = fold.RowsIn(x.steps); x.sequel != nil {
					target.rows = 0
					if err := r.pour(t.Context(), x); err != nil || c.each == 0 && time.Since(began) > 0 {
						t.Errorf("%s: a pour waited for %s: %v", name, time.Since(began), err)
					}
				}
				if x.mark.Seq != seq+uint64(target.rows) || x.changes != int64(target.rows) {
					t.Errorf("%s: %d rows after unit %d end at unit %d, and count as %d", name, target.rows, seq, x.mark.Seq, x.changes)
				}
				got, seq = append(got, target.rows), x.mark.Seq
				close(x.done)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: transactions of %v rows, want %v", name, got, c.want)
			}
		})
	}
}

func TestAPourEndsAtTheFirstChangeThatCannotJoinIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The update's batch gathers for as long as it may.
		feed := surge{op: schema.Insert, pours: true, units: 100, odd: 5, ready: 5, step: mostGathering / 10}
		b := feed.batcher(t, 4*pourShare, nil)
		defer b.stop()
		x, began := <-b.out, time.Now()
		if x.sequel == nil || <-x.sequel != nil || time.Since(began) > 0 {
			t.Errorf("the batch up to unit %d was not poured, or waited %s for a sequel", x.mark.Seq, time.Since(began))
		}
	})
}
