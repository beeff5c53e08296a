package apply

import (
	"maps"
	"slices"
	"sync"
	"time"

	"sqlflow/schema"
)

// Progress is what a driver has done, at one moment.
type Progress struct {
	// Fault is why the last attempt ended. It stays until a later one has got past it.
	Fault error
	// Warning is something that needs attention, and stops nothing.
	Warning string
	// Notice is something that the user should know of.
	Notice string
	// SurveyedAt is when the last look at the target's tables began.
	SurveyedAt time.Time
	// Running: the target's tables were found in order, as of catalog Version.
	Running bool
	Version uint64
	// Loading: some table is loading, or catching up after its load.
	Loading bool
	// Mark is the last unit that every streaming table holds.
	Mark schema.Mark
	// Delay is the age that the last unit with changes had at AppliedAt.
	Delay     time.Duration
	AppliedAt time.Time
	// BusySince is when the batch in hand was taken, or zero.
	BusySince time.Time
	// SplitAt is when a piece of a unit too large for one batch was last written.
	SplitAt    time.Time
	Applied    int64
	Encryption string
	// Changed closes when any of the above does.
	Changed <-chan struct{}
}

// LoadProgress is the state of one table's load.
type LoadProgress struct {
	Table schema.TableName
	// Reason is set when the table is loaded again unasked.
	Reason string
	// Waiting says what holds up its snapshot.
	Waiting        string
	Started        bool
	Rows, Estimate int64
}

// VerifyProgress is how far a Verify has come with the table in hand.
type VerifyProgress struct {
	// Table is a source table, the one with that Number, from one, among Tables.
	Table          schema.TableName
	Number, Tables int
	Repairing      bool
	// Pass counts the readings of the table. It is zero while the snapshots are taken.
	Pass int
	// Rows of the source have been read in this pass.
	Rows, Estimate int64
}

// Count is what a dry run has seen of one table.
type Count struct {
	Table                                schema.TableName
	Inserts, Updates, Deletes, Truncates int64
}

// board is where a driver posts its progress for other goroutines.
type board struct {
	notify func()

	mu       sync.Mutex
	progress Progress
	changed  chan struct{}
	loads    map[schema.TableName]LoadProgress
	counts   map[schema.TableName]Count
	// verifies holds those under way, oldest first.
	verifies []*VerifyProgress
}

// Progress returns the present state.
func (b *board) Progress() Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	progress := b.progress
	progress.Changed = b.changed
	return progress
}

// Loads lists the tables that are loading or wait to, by name.
func (b *board) Loads() []LoadProgress {
	b.mu.Lock()
	defer b.mu.Unlock()
	return byTable(b.loads)
}

// Counts lists what a dry run has seen, by name.
func (b *board) Counts() []Count {
	b.mu.Lock()
	defer b.mu.Unlock()
	return byTable(b.counts)
}

// Verifying describes the oldest Verify that is under way, or returns nil.
func (b *board) Verifying() *VerifyProgress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.verifies) == 0 || b.verifies[0].Number == 0 {
		return nil
	}
	return new(*b.verifies[0])
}

func byTable[T any](entries map[schema.TableName]T) []T {
	names := slices.SortedFunc(maps.Keys(entries), schema.TableName.Compare)
	list := make([]T, len(names))
	for i, name := range names {
		list[i] = entries[name]
	}
	return list
}

// post changes the board under its lock, and wakes those who wait.
func (b *board) post(change func(p *Progress)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, now := b.progress, &b.progress
	change(now)
	if was.Running != now.Running || was.Loading != now.Loading || (was.Fault == nil) != (now.Fault == nil) {
		b.notify()
	}
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// setBusy wakes nobody.
func (b *board) setBusy(since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress.BusySince = since
}

func (b *board) postLoad(table schema.TableName, change func(l *LoadProgress)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	load := b.loads[table]
	load.Table = table
	change(&load)
	b.loads[table] = load
}

// postVerify changes the progress of one Verify.
type postVerify func(change func(v *VerifyProgress))

// beginVerify puts a Verify on the board, until end is called.
func (b *board) beginVerify() (post postVerify, end func()) {
	var progress VerifyProgress
	post = func(change func(v *VerifyProgress)) {
		b.mu.Lock()
		defer b.mu.Unlock()
		change(&progress)
	}
	post(func(v *VerifyProgress) { b.verifies = append(b.verifies, v) })
	return post, func() {
		post(func(v *VerifyProgress) {
			b.verifies = slices.DeleteFunc(b.verifies, func(other *VerifyProgress) bool { return other == v })
		})
		b.notify()
	}
}
