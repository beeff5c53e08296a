package apply

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"sqlflow/apply/rules"
	"sqlflow/schema"
)

// Spec is what the user asked of one target.
type Spec struct {
	// Path is the target's name in commands: pipeline/target.
	Path         string
	Tables       []TableSpec
	CreateTables bool
	InitialLoad  bool
	// Follow: a table whose definition changes is altered, or loaded again, without asking.
	Follow bool
	// Foreign says what to do about rows that are not provably this target's:
	// Fill refuses them; Replace and Merge are the user's consent.
	Foreign Method
	// Consents reports whether that consent was given for the database with this id.
	Consents func(database string) bool
	// BatchBytes is the size at which a batch closes. Two or three are in memory at once, or one of twice the size.
	BatchBytes func() int
	// Crowd is shared by an agent's targets. Without one, a target applies one transaction at a time.
	Crowd *Crowd
	// Shelf is shared by the targets of a feed that can be read anew from any mark without a round trip. Without one, a target folds alone.
	Shelf *Shelf
	// SliceBytes is about how much of a large table a load commits at a time. Zero is the default.
	SliceBytes int64
	// StalledFeed, unless zero, is how long a resumed load keeps its snapshot and its turn while the feed stands still.
	StalledFeed time.Duration
	// CommitEvery, if set, is how often a mark is committed that only units which change nothing
	// have moved. A feed that drops units by their age needs that.
	CommitEvery time.Duration
	// FlushEvery, if set, is the least time between two commits of a target that keeps up. It is for
	// an engine that charges for its work, whose tables are then also looked at only rarely.
	FlushEvery time.Duration
	// Notify is called, and must not block, when the driver starts, stops, or begins or ends loading.
	Notify func()
	Log    *slog.Logger
}

// TableSpec sends one source table to one table of the target.
type TableSpec struct {
	Source, Dest schema.TableName
	// Reload asks for a load when it exceeds the table's Record.Reload.
	Reload int64
	Rules  rules.Rules
}

// Feed is the stream of units, with one target's place in it.
type Feed interface {
	// Head returns the newest unit.
	Head() schema.Mark
	// Read yields the units after a mark, in groups of chunks, and waits at the head. A group lasts until the next; its changes, for good.
	Read(ctx context.Context, after schema.Mark) iter.Seq2[[]schema.Chunk, error]
	// Check fails with schema.Lost if Read would.
	Check(after schema.Mark) error
	// Place returns the mark that is being held, if any.
	Place() (schema.Mark, bool)
	// Hold keeps the units after m, durably.
	Hold(m schema.Mark) error
	// Ack moves the hold forward. It is for retention only, and safe to lose.
	Ack(m schema.Mark)
}

// Surger is a Feed that knows when a backlog is arriving in it.
type Surger interface {
	// Surging reports whether more of a backlog has arrived, and is about to move the head.
	Surging() bool
}

// Origin is the source, as far as a target needs it beside the feed.
type Origin interface {
	// View returns the latest catalog.
	View() View
	// Refresh reads the catalog now.
	Refresh(ctx context.Context) error
	// Head and Snapshot are those of capture.Source.
	Head(ctx context.Context) (schema.Position, error)
	Snapshot(ctx context.Context, tables []*schema.Table, waiting func(reason string)) (schema.Snapshot, error)
}

// View is one version of a source's catalog.
type View struct {
	// Catalog has no tables until the source has answered.
	Catalog schema.Catalog
	Version uint64
	// Changed closes when there is a newer version.
	Changed <-chan struct{}
}

// renamed gives a definition its name in the target.
func renamed(def *schema.Table, name schema.TableName) *schema.Table {
	dest := *def
	dest.Name = name
	return &dest
}
