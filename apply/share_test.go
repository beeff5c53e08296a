package apply

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/apply/rules"
	"sqlflow/schema"
)

var scores = &schema.Table{Name: schema.TableName{Name: "scores"}, Key: []int{0}, Columns: []schema.Column{
	{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int}}, {ID: 2, Name: "score", Type: schema.Type{Kind: schema.Text}}}}

func score(id, value int) schema.Row {
	return schema.Row{}.Append(schema.Value([]byte(strconv.Itoa(id)))).Append(schema.Value(fmt.Appendf(nil, "%06d", value)))
}

// tape is a feed whose units are all there from the start, in groups of two chunks. Each takes a millisecond to read.
type tape struct {
	Feed
	chunks []schema.Chunk
	opened atomic.Int32
}

func (f *tape) add(last bool, changes ...schema.Change) {
	seq := f.Head().Seq
	if n := len(f.chunks); n == 0 || f.chunks[n-1].Last {
		seq++
	}
	f.chunks = append(f.chunks, schema.Chunk{Mark: markAt(seq), Changes: changes, Last: last})
}

func (f *tape) Head() schema.Mark {
	if len(f.chunks) == 0 {
		return markAt(0)
	}
	return f.chunks[len(f.chunks)-1].Mark
}

func (f *tape) Read(ctx context.Context, after schema.Mark) iter.Seq2[[]schema.Chunk, error] {
	return func(yield func([]schema.Chunk, error) bool) {
		f.opened.Add(1)
		rest := slices.DeleteFunc(slices.Clone(f.chunks), func(c schema.Chunk) bool { return c.Mark.Seq <= after.Seq })
		for group := range slices.Chunk(rest, 2) {
			if time.Sleep(time.Millisecond); ctx.Err() != nil || !yield(group, nil) {
				return
			}
		}
		<-ctx.Done()
	}
}

// updates makes a tape of that many units, all of one size.
func updates(units int) *tape {
	f := new(tape)
	for i := range units {
		f.add(true, schema.Change{Table: scores, Op: schema.Update, New: score(100+i, i)})
	}
	return f
}

// patron is a target of a shelf.
type patron struct {
	rules  rules.Rules
	record Record
	mode   fold.Mode
	// budget counts the units of updates.
	budget int
	after  uint64
	tweak  func(b *batcher)
}

func (p patron) start(t *testing.T, f *tape, shelf *Shelf) *batcher {
	plan, err := rules.Compile(scores, p.rules, nil)
	if err != nil {
		t.Fatal(err)
	}
	if p.record.Source == nil {
		p.record.Source = scores
	}
	unit := updates(1).chunks[0].Size()
	b := newBatcher(f, func() int { return p.budget * unit }, new(pace), 0)
	stored := renamed(plan.Out, schema.TableName{Name: fmt.Sprintf("%p", b)})
	after := markAt(p.after)
	if p.record.CatchUp != nil {
		after = p.record.CatchUp.Mark
	}
	b.route(&lens{record: &p.record, live: stored, stored: stored, mapper: plan.Mapper()}, &p.record, after, p.mode, new(Record))
	if b.sharer.shelf = shelf; p.tweak != nil {
		p.tweak(b)
	}
	b.start(t.Context(), markAt(p.after))
	return b
}

// takeAll takes that long over each batch. It returns where they ended, and how many were borrowed.
func takeAll(b *batcher, each time.Duration) (ends []uint64, borrowed int) {
	defer b.stop()
	for x := new(batch); x.mark != b.feed.Head() || x.midUnit; close(x.done) {
		if x = <-b.out; x.borrowed {
			borrowed++
		}
		ends = append(ends, x.mark.Seq)
		time.Sleep(each)
	}
	return ends, borrowed
}

// borrowings runs batchers side by side, and counts the batches that any of them did not fold.
func borrowings(batchers ...*batcher) int {
	var all sync.WaitGroup
	var count atomic.Int32
	for _, b := range batchers {
		all.Go(func() {
			_, borrowed := takeAll(b, time.Second)
			count.Add(int32(borrowed))
		})
	}
	all.Wait()
	return int(count.Load())
}

func TestOnlyTargetsThatAreLevelAndAlikeFoldOnce(t *testing.T) {
	hashed := func(key string) rules.Rules {
		return rules.Rules{Masks: map[string]rules.Mask{"score": {Kind: rules.Hash, Key: func() (string, error) { return key, nil }}}}
	}
	filtered, value, remade := rules.Rules{Filter: "id > 0"}, "1", *scores
	remade.Lineage.Parts = []string{"0 more"}
	rewritten := *scores
	rewritten.Lineage.Storage, rewritten.Lineage.Parts, rewritten.Columns = "2", []string{}, slices.Clone(scores.Columns)
	rewritten.Columns[1].Stamp = "7"
	history := patron{record: Record{Ruling: Ruling{History: true}}}
	for name, c := range map[string]struct {
		a, b patron
		want int
	}{
		"no rules":           {want: 5},
		"one filter":         {a: patron{rules: filtered}, b: patron{rules: filtered}, want: 6}, // the rows that rules make count too,
		"stored anew":        {a: patron{record: Record{Source: &rewritten, Former: map[string]int{}, Added: map[int]*string{}}}, want: 5},
		"a filter or none":   {a: patron{rules: filtered}},
		"other filters":      {a: patron{rules: filtered}, b: patron{rules: rules.Rules{Filter: "id > 1"}}},
		"a mask or none":     {a: patron{rules: hashed("k")}},
		"other secrets":      {a: patron{rules: hashed("k")}, b: patron{rules: hashed("l")}},
		"a column or none":   {a: patron{rules: rules.Rules{Exclude: []string{"score"}}}},
		"other modes":        {a: patron{mode: fold.Ordered}},
		"merged or not":      {a: patron{record: Record{Merged: true}}},
		"deletes soft or no": {a: patron{record: Record{Ruling: Ruling{SoftDelete: true}}}},
		"other former names": {a: patron{record: Record{Former: map[string]int{"points": 2}}}},
		"other old values":   {a: patron{record: Record{Added: map[int]*string{2: &value}}}},
		"other parts":        {a: patron{record: Record{Source: &remade}}},
		"other budgets":      {a: patron{budget: 5}},
		"histories":          {a: history, b: history},
		// These become alike on the way.
		"row by row":    {a: patron{tweak: func(b *batcher) { b.singleUntil = 20 }}, want: 3},
		"halved":        {a: patron{tweak: func(b *batcher) { b.closeBefore = 11 }}, want: 3},
		"a table ahead": {a: patron{record: Record{CatchUp: &CatchUp{Mark: markAt(15)}}}, want: 3},
		"a fresh load":  {a: patron{record: Record{CatchUp: &CatchUp{Boundary: schema.Boundary{High: markAt(25).Pos}}}}, want: 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			feed, shelf := updates(50), new(Shelf)
			if c.b.budget = 10; c.a.budget == 0 {
				c.a.budget = 10
			}
			a, b := c.a.start(t, feed, shelf), c.b.start(t, feed, shelf)
			if name == "row by row" {
				// Its first batches are many, so the other must wait for it.
				for x := new(batch); x.mark.Seq < 20; close(x.done) {
					x = <-a.out
				}
			}
			if got := borrowings(a, b); got != c.want {
				t.Errorf("%s: %d batches were borrowed, want %d", name, got, c.want)
			}
			if synctest.Wait(); len(shelf.offers) > 0 {
				t.Errorf("%s: %d batches are left on the shelf", name, len(shelf.offers))
			}
		})
	}
}

func TestATargetThatBorrowsABacklogDoesNotReadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, shelf, p := updates(100), new(Shelf), patron{budget: 10}
		lender := p.start(t, feed, shelf)
		time.Sleep(time.Millisecond)
		borrower := p.start(t, feed, shelf)
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { takeAll(lender, time.Second) })
		time.Sleep(time.Second / 2)
		// The borrower opens the feed at its start, and at the end to wait for more.
		if _, borrowed := takeAll(borrower, time.Second); borrowed != 10 || feed.opened.Load() != 3 {
			t.Errorf("%d batches were borrowed, and the feed was opened %d times", borrowed, feed.opened.Load())
		}
	})
}

func TestNoTargetWaitsForTheOneThatFoldsForIt(t *testing.T) {
	crowded := func(b *batcher) {
		b.crowd = new(Crowd)
		Throng(b.crowd, 1<<20)
	}
	for name, c := range map[string]struct {
		units int
		tweak func(*batcher)
		// fate befalls the other as it applies its first batch, and has begun its second.
		fate func(*batcher)
		want []uint64
	}{
		"stalled":                 {units: 40, want: []uint64{10, 20, 30, 40}},
		"stalled at the head":     {units: 16, want: []uint64{10, 16}},
		"stalled before doubling": {units: 40, tweak: crowded, want: []uint64{20, 40}},
		"stopped":                 {units: 16, fate: func(b *batcher) { b.stop() }, want: []uint64{10, 16}},
	} {
		synctest.Test(t, func(t *testing.T) {
			feed, shelf, p := updates(c.units), new(Shelf), patron{budget: 10, tweak: c.tweak}
			other := p.start(t, feed, shelf)
			defer other.stop()
			<-other.out
			time.Sleep(time.Second)
			if c.fate != nil {
				time.AfterFunc(time.Second/2, func() { c.fate(other) })
			}
			began := time.Now()
			ends, borrowed := takeAll(p.start(t, feed, shelf), time.Second)
			if took := time.Since(began); !slices.Equal(ends, c.want) || borrowed == 0 || took.Truncate(time.Second) != time.Duration(len(ends))*time.Second {
				t.Errorf("%s: batches up to %v in %s, of which %d were borrowed; want %v", name, ends, took, borrowed, c.want)
			}
		})
	}
}

func TestATargetThatIsALittleBehindComesLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, shelf := updates(43), new(Shelf)
		ahead := patron{budget: 10, after: 3}.start(t, feed, shelf)
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { takeAll(ahead, 2*time.Second) })
		time.Sleep(time.Second)
		if ends, borrowed := takeAll(patron{budget: 10}.start(t, feed, shelf), time.Second/2); !slices.Equal(ends, []uint64{3, 13, 23, 33, 43}) || borrowed < 2 {
			t.Errorf("batches up to %v, of which %d were borrowed", ends, borrowed)
		}
	})
}

// randomTape also returns the table after each unit, from none on. Some units are too large for a batch.
func randomTape(dice *rand.Rand) (f *tape, states []map[string]string) {
	const ids, units = 60, 400
	f, state := new(tape), map[string]string{}
	states = append(states, map[string]string{})
	for n := range units {
		for chunks := []int{1, 1, 1, 1, 2, 30}[dice.IntN(5+n%40/39)]; chunks > 0; chunks-- {
			id := dice.IntN(ids)
			change, key := schema.Change{Table: scores, Op: schema.Insert, New: score(id, dice.IntN(1e6))}, strconv.Itoa(id)
			if old, present := state[key]; present && dice.IntN(3) == 0 {
				change = schema.Change{Table: scores, Op: schema.Delete, Old: schema.Row(old)}
			} else if present {
				change.Op = schema.Update
			}
			if state[key] = string(change.New); change.New == nil {
				delete(state, key)
			}
			f.add(chunks == 1, change)
		}
		states = append(states, maps.Clone(state))
	}
	return f, states
}

// play applies a batch to a table in memory, and reports whether all its steps were for def and fitted.
func play(x *batch, def *schema.Table, table map[string]string) bool {
	for _, step := range x.steps {
		for _, row := range step.Rows {
			id, _ := row.Next()
			key := string(id.Text)
			if _, present := table[key]; step.Table != def || present && step.Action == fold.Insert {
				return false
			}
			if table[key] = string(row); step.Action == fold.Delete {
				delete(table, key)
			}
		}
	}
	return true
}

func TestTargetsThatShareAtRandomShowOnlyStatesOfTheSource(t *testing.T) {
	seed, borrowed := rand.Uint64(), new(atomic.Int32)
	for round := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			feed, states := randomTape(rand.New(rand.NewPCG(seed, round)))
			shelf, crowd := new(Shelf), new(Crowd)
			var targets sync.WaitGroup
			for n := range uint64(4) {
				dice := rand.New(rand.NewPCG(seed+1+n, round))
				p := patron{budget: 12, tweak: func(b *batcher) {
					if round%2 == 0 {
						b.crowd = crowd
					}
				}}
				targets.Go(func() {
					// Each attempt goes on from the last commit, and most are broken off.
					for p.after < feed.Head().Seq && !t.Failed() {
						b, table := p.start(t, feed, shelf), maps.Clone(states[p.after])
						for p.after < feed.Head().Seq && dice.IntN(12) > 0 {
							x := <-b.out
							if !play(x, b.routes[scores.Name].stored, table) || !x.midUnit && !maps.Equal(table, states[x.mark.Seq]) {
								t.Errorf("seed %d, round %d: target %d went astray between units %d and %d", seed, round, n, p.after, x.mark.Seq)
								break
							}
							if !x.midUnit {
								p.after = x.mark.Seq
							}
							if x.borrowed {
								borrowed.Add(1)
							}
							time.Sleep(time.Duration(dice.IntN(20)) * time.Millisecond)
							close(x.done)
						}
						b.stop()
					}
				})
			}
			targets.Wait()
			if synctest.Wait(); len(shelf.offers) > 0 || crowd.folding.Load() != 0 {
				t.Errorf("seed %d, round %d: %d batches are left on the shelf, and %d are being folded", seed, round, len(shelf.offers), crowd.folding.Load())
			}
		})
	}
	if borrowed.Load() < 100 {
		t.Errorf("seed %d: only %d batches were borrowed", seed, borrowed.Load())
	}
}
