package fold

import (
	"slices"

	"sqlflow/schema"
)

// Apart divides the steps of a batch into early ones, which delete or put rows that the batch before does not
// touch, and late ones. Applying early and then late has the effect of steps, and early may as well come before
// that other batch. free says which steps may be early. It must not hold for a table whose changes keep their order.
func Apart(before, steps []Step, free func(Step) bool) (early, late []Step) {
	tables := map[schema.TableName]*neighbour{}
	of := func(t *schema.Table) *neighbour {
		if tables[t.Name] == nil {
			tables[t.Name] = &neighbour{tied: !t.Keyed()}
		}
		return tables[t.Name]
	}
	for i, step := range slices.Concat(before, steps) {
		n := of(step.Table)
		if i < len(before) {
			n.before = append(n.before, step)
		}
		// The other actions change or read rows that their own keys do not name.
		if step.Action != Delete && step.Action != Put && step.Action != Insert {
			n.tied = true
		}
		if step.From != nil {
			of(step.From).tied = true
		}
	}
	for _, step := range steps {
		n := tables[step.Table.Name]
		if n.tied = n.tied || step.Action == Insert || step.fleeting || !free(step); n.tied {
			late = append(late, step)
			continue
		}
		own, shared := n.divide(step)
		if step.Rows = own; len(own) > 0 {
			early = append(early, step)
		}
		if step.Rows = shared; len(shared) > 0 {
			// Nothing passes a delete: keys that differ as text may be equal to the target.
			late, n.tied = append(late, step), step.Action == Delete
		}
	}
	return early, late
}

// neighbour is one table in two batches that follow each other.
type neighbour struct {
	// tied: its remaining steps are all late.
	tied bool
	// before holds the steps of the first batch, until their keys are in taken.
	before []Step
	taken  keyIndex
}

func (n *neighbour) divide(step Step) (own, shared []schema.Row) {
	n.taken.reserve(RowsIn(n.before))
	for _, earlier := range n.before {
		eachKey(earlier, func(key []byte, _ schema.Row) { n.taken.add(key) })
	}
	n.before, own = nil, make([]schema.Row, 0, len(step.Rows))
	eachKey(step, func(key []byte, row schema.Row) {
		if n.taken.find(key) < 0 {
			own = append(own, row)
		} else {
			shared = append(shared, row)
		}
	})
	return own, shared
}

func eachKey(step Step, take func(key []byte, row schema.Row)) {
	const warmRows = 128
	var cells []schema.Cell
	var key schema.Row
	width := slices.Max(step.Table.Key) + 1
	for rows := range slices.Chunk(step.Rows, warmRows) {
		schema.Warm(rows)
		for _, row := range rows {
			cells = row.FirstCells(cells, width)
			key = step.Table.AppendKey(key[:0], cells)
			take(key, row)
		}
	}
}
