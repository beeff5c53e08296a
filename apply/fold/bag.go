package fold

import (
	"slices"

	"sqlflow/schema"
)

// bagNet is the net effect of changes to a table that is a multiset.
type bagNet struct {
	deletes, inserts []schema.Row
}

func (n *bagNet) add(c *schema.Change) {
	if c.Old != nil {
		n.deletes = append(roomFor(n.deletes, 1), c.Old)
	}
	if c.New != nil {
		n.inserts = append(roomFor(n.inserts, 1), c.New)
	}
}

// net cancels each delete against an equal insert. What remains to delete was
// in the target before the batch.
func (n *bagNet) net() (deletes, inserts []schema.Row) {
	if len(n.deletes) == 0 || len(n.inserts) == 0 {
		return n.deletes, n.inserts
	}
	owed := make(map[string]int, len(n.deletes))
	for _, row := range n.deletes {
		owed[string(row)]++
	}
	settle := func(row schema.Row) bool {
		if owed[string(row)] == 0 {
			return false
		}
		owed[string(row)]--
		return true
	}
	inserts = slices.DeleteFunc(n.inserts, settle)
	return slices.DeleteFunc(n.deletes, func(row schema.Row) bool { return !settle(row) }), inserts
}
