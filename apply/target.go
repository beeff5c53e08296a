// Package apply says what a target must do, and drives one: it loads tables,
// folds the stream into batches, and commits rows together with their position.
// Each engine is a package below it.
package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// Options describe one target to its engine.
type Options struct {
	// ID is unique to the installation and the target. Bookkeeping is kept under it.
	ID string
	// Label tells a person who owns a table.
	Label  string
	Locate schema.Locator
}

// Target writes one database. Making one connects to nothing. The tables that
// it is given bear their names in the target. Load may run beside itself and
// the other methods, which have one caller at a time. Errors name their
// schema.Remedy; after one whose remedy is Retry, only Close is safe.
type Target interface {
	// Inspect looks at tables and writes nothing. It needs no Claim. A table must
	// have been inspected, as it is now, before a Tx writes it.
	Inspect(ctx context.Context, wants []Want) (Inspection, error)

	// Recall returns what Claim would, and writes nothing.
	Recall(ctx context.Context) (State, error)

	// Claim makes the bookkeeping if it is missing, fences off every earlier writer
	// with this ID, and returns what the last of them committed.
	Claim(ctx context.Context) (State, error)

	// Begin starts the transaction of one or more whole units.
	Begin(ctx context.Context) (Tx, error)

	// Load fills tables in order and becomes their owner, in one transaction that
	// also stores each one's record. Until then readers see what was there before.
	// It sets Identity in the records, and Seq in that of a history. Work on a stage
	// comes in calls of its own, about one table.
	Load(ctx context.Context, loads []Load) error

	// Audit opens tables that have been loaded, on connections of its own. It may run beside any other method.
	Audit(ctx context.Context, tables []*schema.Table) (Audit, error)

	// Release fences off any writer and gives up every table. Their rows stay, and their stages go.
	Release(ctx context.Context) error

	Close()
}

// Tx is a transaction in a target. Its errors may surface in a later call.
type Tx interface {
	// Write must not change the steps or their rows, which other targets may have too.
	Write(ctx context.Context, steps []fold.Step) error

	// Alter runs statements that an inspection gave. Nothing is written after it.
	Alter(ctx context.Context, sql []string) error

	// Commit stores the written rows, the mark and the given records together, unless
	// a later Claim has fenced this writer off. After an error either all are stored
	// or none is. If its remedy is Retry only Claim tells which; otherwise none is.
	Commit(ctx context.Context, next State) error

	// Rollback ends a transaction that has not committed, and is harmless after one that has.
	Rollback()
}

// Inspection is what a target holds.
type Inspection struct {
	// Instance compares with schema.Catalog's.
	Instance string
	// Encryption describes the connection.
	Encryption string
	// Obstacle, with its cure, says why Claim would fail.
	Obstacle string
	// Tables is in the order of the wants.
	Tables []Found
}

// Found describes one table of a target.
type Found struct {
	// Identity changes when the table is dropped and made again. It is empty if there is no table.
	Identity string
	// ForeignRows is set if the table has rows and its Identity is not the want's Own.
	ForeignRows bool
	// Owner is the label of another target that owns the table.
	Owner string
	// Obstacle, with its cure, says why the table cannot be written at all.
	Obstacle string
	// Uncreatable, with its cure, says why a missing table cannot be created.
	Uncreatable string
	// Misfit says why the table's columns or key cannot hold the wanted rows.
	Misfit string
	// Replaceable: only a new table cures Misfit, and this one has nothing of the user's on it.
	Replaceable bool
	// Damaged: the change from the want's Was does not explain all of Misfit.
	Damaged bool
	// SQL would create the table, or bring it in line. It is empty for a Misfit that only a new table cures.
	SQL []string
	// Backfill would give old rows their values in new or renamed columns that SQL finds there already.
	Backfill []string
	// Ahead comes before SQL, and suits the rows as they are: wider types, and new labels for the target's own enums.
	Ahead []string
	Mode  fold.Mode
	// Parents are the tables that its foreign keys point to, and Children those that
	// point to it, as far as those keys act on what sqlflow writes.
	Parents, Children []schema.TableName
}

// Method says what a load does about the table that it finds.
type Method int

// The methods.
const (
	// Create makes the table, in place of a Replaceable one if there is one.
	Create Method = iota
	// Fill needs the table to be empty, and fails otherwise.
	Fill
	// Replace empties it.
	Replace
	// Merge loads over its rows by key, or adds to a history.
	Merge
	// Renew is Replace for a table that keeps deleted rows: they stay, and if the
	// table is keyed, so do the rows that the load does not bring, as deleted.
	Renew

	// The other methods work on a stage, in which the rows of a large table gather
	// over many transactions. Their Identity and Record are the stage's.

	// Extend adds the rows. Without an Identity it first makes a stage that stands aside.
	Extend
	// Prune removes the rows that have the keys of these.
	Prune
	// Discard drops a stage that stands aside, and its record, if there is one.
	Discard
)

// Overlays reports whether the table may have rows with the keys of those that come.
func (m Method) Overlays() bool { return m == Merge || m == Renew }

// Load is one table to be loaded.
type Load struct {
	Table *schema.Table
	// Ahead and Alter are the inspection's Ahead and SQL, if the table is to be made to
	// fit. The first commits by itself; the second runs once the table is empty.
	Ahead, Alter []string
	// Identity is what the inspection found. The load fails if the table is another by now.
	Identity string
	Method   Method
	// Takeover allows taking the table from another owner, who is fenced off.
	Takeover bool
	Rows     schema.Rows
	// Dump, unless nil, has the same rows. A target may take it in their place, and need not name a row of it that it refuses.
	Dump *schema.Dump
	// Turn is set only for a target that has taken the Dump of the slice before, in a stage that stands aside.
	// It returns when that Load has, with its error. The rows may be written first, but Step holds only afterwards.
	Turn func() error
	// Staged: the rows are those of the stage that stands aside, which is gone afterwards.
	Staged bool
	// Step, unless zero, is the Partial.Step that the table's stage must have in the target.
	Step int64
	// History: the table is one, and has no Rows. Those of From, an earlier table of
	// the same call, become its versions if they are not deleted. From may be nil.
	History bool
	From    *schema.Table
	// At is when the rows were read.
	At     time.Time
	Record *Record
}

// Aside reports whether the load leaves the table alone, and works on a stage of sqlflow's own.
func (l Load) Aside() bool { return l.Record.Standing == Staging }

// Tallied returns the Rows, and counts those that a stage gains into its record as they are read.
func (l Load) Tallied() schema.Rows {
	if l.Record.Partial == nil || l.Method == Prune {
		return l.Rows
	}
	return func(yield func([]schema.Row, error) bool) {
		for rows, err := range l.Rows {
			if l.Record.Partial.Rows += int64(len(rows)); !yield(rows, err) {
				return
			}
		}
	}
}

// CheckStep proves that the stage is as the last commit left it, given its stored record, if it has one.
// A target that was restored, or has failed over, between two commits may have lost a slice.
func (l Load) CheckStep(stored string) error {
	var record Record
	if json.Unmarshal([]byte(stored), &record) != nil || record.Partial == nil || record.Partial.Step != l.Step {
		return fmt.Errorf("the target has lost part of the load of table %s", l.Table.Name)
	}
	return nil
}

// ErrFenced is the error of a writer that a later Claim or a takeover has replaced, or whose stored position has changed.
var ErrFenced = schema.Blocked("another writer has claimed this target or one of its tables, or the target was restored; make sure that only one agent runs it")

// Rejected is the error for a row that the target will not take. column may be empty.
func Rejected(t *schema.Table, row schema.Row, column string, cause error) error {
	where := fmt.Sprintf("table %s, row %s", t.Name, t.DescribeKey(row))
	if column != "" {
		where += fmt.Sprintf(", column %q", column)
	}
	return schema.Failing("%s: %w; change the target table so that it takes the row, and sqlflow goes on by itself", where, cause)
}

// Absent is the error for an update that cannot be made whole.
func Absent(t *schema.Table, row schema.Row) error {
	return schema.Lost("table %s lacks row %s, and the source's update leaves out its large values", t.Name, t.DescribeKey(row))
}
