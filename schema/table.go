package schema

import "slices"

// Kind says how a cell's canonical text reads. The forms are PostgreSQL's own
// output, with ISO dates and in UTC. Kinds are stored, so they never change.
type Kind string

// The kinds of value.
const (
	Bool        Kind = "bool"        // t or f
	Int         Kind = "int"         // decimal digits that fit 64 bits
	Decimal     Kind = "decimal"     // exact digits; NaN, Infinity, -Infinity
	Float       Kind = "float"       // the shortest digits that read back exactly; NaN, Infinity, -Infinity
	Text        Kind = "text"        // UTF-8
	Bytes       Kind = "bytes"       // \x and lower-case hex
	Date        Kind = "date"        // 2024-02-03
	Time        Kind = "time"        // 04:05:06.789
	Timestamp   Kind = "timestamp"   // 2024-02-03 04:05:06.789
	TimestampTZ Kind = "timestamptz" // 2024-02-03 04:05:06.789+00
	UUID        Kind = "uuid"
	JSON        Kind = "json"
	Other       Kind = "other" // the source engine's own text: arrays, ranges, intervals and the like
)

// Type is a column's type in the source.
type Type struct {
	Kind Kind `json:"kind"`
	// Bits is the width of an Int or a Float.
	Bits int `json:"bits,omitempty"`
	// Precision counts the digits of a Decimal or the characters of a Text. Zero is no limit.
	Precision int `json:"precision,omitempty"`
	// Scale counts the digits after the point, of a Decimal that has a Precision or of seconds.
	Scale int `json:"scale,omitempty"`
	// Padded: trailing spaces of a Text are filled in, or mean nothing.
	Padded bool `json:"padded,omitempty"`
	// Native spells the type for a target of the table's own Engine. It is empty
	// when no other database can be expected to know the type.
	Native string `json:"native,omitempty"`
}

// Column is one column of a table.
type Column struct {
	// ID stays the same through a rename, and counts up from 1 as columns are added.
	// It is zero if the source cannot tell, and negative in a column of sqlflow's own.
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	// Computed: the source derives it from other columns.
	Computed bool `json:"computed,omitempty"`
	// Stamp changes when the column is altered. With a new Lineage.Storage, that may have altered its values.
	Stamp string `json:"stamp,omitempty"`
	// Unsettled: the Stamp is one that writing the rows anew changes by itself, or has just changed.
	Unsettled bool `json:"unsettled,omitempty"`
	// Missing is its value in the rows that are older than the column, until Lineage.Storage changes. Nil is NULL.
	Missing *string `json:"missing,omitempty"`
	// Labels are an enum's, in order.
	Labels []string `json:"labels,omitempty"`
	// NullIfUnfit, which only a rule sets, makes NULL of a value that the target's engine cannot hold.
	NullIfUnfit bool `json:"null_if_unfit,omitempty"`
}

// Table is one version of a table's definition. It never changes once shared.
// Its JSON form is stored in the spool and in targets.
type Table struct {
	Name    TableName `json:"name"`
	Engine  string    `json:"engine"`
	Columns []Column  `json:"columns"`
	// Key indexes the Columns that identify a row. They are never NULL.
	Key []int `json:"key,omitempty"`
	// KeyDeferred says that two rows may share a key in the middle of a unit.
	KeyDeferred bool `json:"key_deferred,omitempty"`
	// LastID is the highest ID that a column has had, dropped ones included.
	LastID int `json:"last_id,omitempty"`
	// WholeRowsSQL would make the source log whole rows. It is empty if no new row ever has an unchanged cell.
	WholeRowsSQL string  `json:"whole_rows_sql,omitempty"`
	Lineage      Lineage `json:"lineage,omitzero"`
}

// Essence returns a copy without what changes as the table's rows are stored anew, or as it gains parts.
func (t *Table) Essence() *Table {
	e := *t
	e.Lineage.Storage, e.Lineage.Parts, e.Columns = "", nil, slices.Clone(t.Columns)
	for i := range e.Columns {
		c := &e.Columns[i]
		c.Stamp, c.Unsettled, c.Missing = "", false, nil
	}
	return &e
}

// Keyed reports whether the key alone finds a row at every moment. Any other
// table is a multiset, and its changes carry whole rows.
func (t *Table) Keyed() bool { return len(t.Key) > 0 && !t.KeyDeferred }

// Lineage lets a target notice what the change stream does not show. Its
// values mean nothing outside the engine that gave them; they are only compared.
type Lineage struct {
	// Origin changes when the table is made anew. Column IDs compare only within one.
	Origin string `json:"origin,omitempty"`
	// Intake changes when the table takes in rows that the log does not show, as with a filled partition.
	Intake string `json:"intake,omitempty"`
	// Capture changes when changes to this table may have gone unrecorded.
	Capture string `json:"capture,omitempty"`
	// Parts, sorted, may grow freely. The loss of one, such as a partition or an enum label, alters rows.
	// Each begins with the ID of the column that it concerns, or 0, and a space.
	Parts []string `json:"parts,omitempty"`
	// Storage changes when the rows are written anew, which by itself alters nothing.
	Storage string `json:"storage,omitempty"`
}

// Catalog is what a source has now, for each table that was asked for.
type Catalog struct {
	// Instance identifies the running database, so that a table is never replicated onto itself.
	Instance string
	Tables   map[TableName]*Table
	// Obstacles gives the cause and the cure for each table that is not in Tables.
	Obstacles map[TableName]string
	// Busy marks the obstacles that pass by themselves.
	Busy map[TableName]bool
	// Warning is a trouble of the whole source that needs attention, and Notice one that may be meant.
	Warning, Notice string
}
