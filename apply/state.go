package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"sqlflow/schema"
)

// Format is the version of the bookkeeping in a target: its tables and the JSON of a Record.
const Format = 1

// CheckFormat refuses bookkeeping that a later release wrote.
func CheckFormat(stored int) error {
	if stored > Format {
		return schema.Blocked("the bookkeeping in this database has format %d, and this sqlflow knows only up to %d; upgrade the agent", stored, Format)
	}
	return nil
}

// State is what a target's database remembers for one target.
type State struct {
	// Database is a random id, given when the bookkeeping was made. Commit ignores it.
	Database string
	// Mark is the last unit in every table that has no mark of its own.
	Mark schema.Mark
	// Records is keyed by the table's name in the target.
	Records map[schema.TableName]*Record
}

// Standing is a target's claim on a table. The values are stored.
type Standing string

// The standings. A table has at most one Owner.
const (
	Owner Standing = "owner"
	// Released: the target gave the table up, and no other has taken it.
	Released Standing = "released"
	// Superseded: another target has loaded the table since.
	Superseded Standing = "superseded"
	// Staging: the table is a stage that stands aside.
	Staging Standing = "staging"
)

// Record is the bookkeeping of one table.
type Record struct {
	Standing Standing `json:"-"`
	// Source is the definition that the rows follow. That of a history is the history's own.
	Source *schema.Table `json:"source"`
	// Stored is what the rules make of Source, if they change it.
	Stored *schema.Table `json:"stored,omitempty"`
	Ruling Ruling        `json:"ruling,omitzero"`
	// Former holds the id of each name that a column has lost since the load. Added
	// holds, by id, what the columns added since then are in older rows; nil is NULL.
	Former map[string]int  `json:"former,omitempty"`
	Added  map[int]*string `json:"added,omitempty"`
	// Leftovers are the columns that the table has had, under names that it no longer writes.
	Leftovers []schema.Column `json:"leftovers,omitempty"`
	// Seq is the last number that a history has given.
	Seq int64 `json:"seq,omitempty"`
	// Identity is that of the table which was loaded.
	Identity string `json:"identity"`
	// Created: sqlflow made the table, and so may alter it.
	Created bool `json:"created,omitempty"`
	// Merged: the table holds rows that are not sqlflow's.
	Merged bool `json:"merged,omitempty"`
	// Reload is the request that it was loaded under.
	Reload int64 `json:"reload,omitempty"`
	// Stale: the stream has gone on without the table, so only a load can bring it back.
	Stale bool `json:"stale,omitempty"`
	// CatchUp is set from a load until the table has joined the others.
	CatchUp *CatchUp `json:"catch_up,omitempty"`
	// Partial is set in the record of a stage. That is a table of sqlflow's own, or
	// else the user's empty table itself, which is Stale until its first load is done.
	Partial *Partial `json:"partial,omitempty"`
}

// Partial says how far a stage has come. It holds the rows before Cut. They are
// as in any later snapshot, but for those that changed since the record's CatchUp.
type Partial struct {
	// Table is the one that is being loaded. With Create, the stage will become it.
	Table  schema.TableName `json:"table"`
	Create bool             `json:"create,omitempty"`
	// Cut is sealed if the table's key is masked.
	Cut string `json:"cut"`
	// Rows says roughly how many have been read. Step counts the commits.
	Rows int64 `json:"rows"`
	Step int64 `json:"step"`
}

// StageName is what a target calls its stage for a table.
func StageName(target string, table schema.TableName) string {
	sum := sha256.Sum256([]byte(target + "\x00" + table.String()))
	return fmt.Sprintf("_sqlflow_stage_%x", sum[:10])
}

// Ruling is what a record remembers of the rules that its table was loaded under.
type Ruling struct {
	// Digest is that of the rules, and KeyCheck that of their secrets.
	Digest   string `json:"digest,omitempty"`
	KeyCheck string `json:"key_check,omitempty"`
	// Values is the digest of only those rules that bear on the stored columns.
	Values     string `json:"values,omitempty"`
	History    bool   `json:"history,omitempty"`
	SoftDelete bool   `json:"soft_delete,omitempty"`
	// Concealed names the columns of Source that were masked or left out. Withheld
	// names those that no rule has admitted.
	Concealed []string `json:"concealed,omitempty"`
	Withheld  []string `json:"withheld,omitempty"`
}

// CatchUp is the cursor of a freshly loaded table: it holds the units up to
// Mark, and those that Boundary holds.
type CatchUp struct {
	Mark     schema.Mark     `json:"mark"`
	Boundary schema.Boundary `json:"boundary"`
}

// Encode gives the text that an engine stores beside the standing.
func (r *Record) Encode() string {
	bare := *r
	bare.Source, bare.Stored = withoutValues(r.Source), withoutValues(r.Stored)
	text, _ := json.Marshal(bare) // plain data cannot fail
	return string(text)
}

// withoutValues drops what a definition says of its columns' values, which may be masked.
func withoutValues(def *schema.Table) *schema.Table {
	if def == nil {
		return nil
	}
	bare := *def
	bare.Columns = slices.Clone(def.Columns)
	for i := range bare.Columns {
		bare.Columns[i].Missing, bare.Columns[i].Labels = nil, nil
	}
	return &bare
}

// stored returns the definition of the rows in the target.
func (r *Record) stored() *schema.Table { return cmp.Or(r.Stored, r.Source) }

// AddRecord decodes a stored record into the state.
func (s *State) AddRecord(table schema.TableName, standing, text string) error {
	record := &Record{Standing: Standing(standing)}
	if err := json.Unmarshal([]byte(text), record); err != nil || record.Source == nil ||
		record.Standing == Staging && record.Partial == nil || record.Partial != nil && record.CatchUp == nil {
		return schema.Blocked("sqlflow's bookkeeping for table %s is damaged; delete its row there, and set existingRows to load the table again", table)
	}
	if s.Records == nil {
		s.Records = map[schema.TableName]*Record{}
	}
	s.Records[table] = record
	return nil
}

// inPlace reports whether a stage is the table itself.
func (r *Record) inPlace() bool { return r.Standing != Staging }

// current reports whether the stream is applied to the table.
func (r *Record) current() bool { return r != nil && r.Standing == Owner && !r.Stale }

// markOf returns the last unit that a current table is sure to hold.
func (s *State) markOf(r *Record) schema.Mark {
	if r.CatchUp != nil {
		return r.CatchUp.Mark
	}
	return s.Mark
}

// ErrChanged is the error of a load whose table is not as it was inspected.
func ErrChanged(table schema.TableName) error {
	return fmt.Errorf("table %s changed in the target while its load began", table)
}

// ErrUninspected is the error of a write to a table that the target was never asked to inspect.
func ErrUninspected(table schema.TableName) error {
	return fmt.Errorf("table %s was not inspected", table)
}

// ErrStageLost is the error of a load whose stage is not as it was left.
func ErrStageLost(stage schema.TableName) error {
	return schema.Failing("table %s was dropped or altered in the target", stage)
}
