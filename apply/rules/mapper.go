package rules

import (
	"errors"
	"slices"

	"sqlflow/schema"
)

// ErrPartial is the error for a change that leaves out something which the rules need.
var ErrPartial = errors.New("the source's log left out values that the filter needs")

// Mapper applies a plan. One goroutine at a time.
type Mapper struct {
	plan *Plan
	// maskers follows the plan's Out, with nil for a column that passes as it is.
	maskers  []masker
	old, new []schema.Cell
	out      schema.Change
}

// Mapper makes a mapper.
func (p *Plan) Mapper() *Mapper {
	m := &Mapper{plan: p, maskers: make([]masker, len(p.from))}
	for n := range p.from {
		if name := p.Out.Columns[n].Name; p.rules.Conceals(name) {
			m.maskers[n] = p.rules.Masks[name].masker(p.keys[name])
		} else if p.rules.Unfit[name] == AsText {
			// A value of another kind than its column's loses the mark that says so.
			m.maskers[n] = func(row schema.Row, text []byte) schema.Row { return row.Append(schema.Value(text)) }
		}
	}
	return m
}

// Making lists, as plain data and without secrets, all that decides what the mapper makes of a change.
func (m *Mapper) Making() []any {
	p := m.plan
	return []any{p.source.Essence(), p.rules.Digest(), p.rules.History, p.from, p.KeyCheck}
}

func (m *Mapper) passesAll() bool { return m.plan.filter == nil && m.plan.from == nil }

// Rows maps whole rows, and drops those that the filter does.
func (m *Mapper) Rows(rows []schema.Row) ([]schema.Row, error) {
	if m.passesAll() {
		return rows, nil
	}
	kept := make([]schema.Row, 0, len(rows))
	for _, row := range rows {
		m.new = row.Cells(m.new)
		if in, err := m.member(m.new); err != nil {
			return nil, err
		} else if in == inside {
			kept = append(kept, m.project(row, m.new))
		}
	}
	return kept, nil
}

// Change maps a change, and returns nil if nothing is left of it. A row that
// enters the filter is inserted, and one that leaves it is deleted. The result
// lasts until the next call, and its rows for good.
func (m *Mapper) Change(c *schema.Change) (*schema.Change, error) {
	if m.passesAll() || c.Op == schema.Truncate {
		return c, nil
	}
	old := c.Old
	if m.old, m.new = old.Cells(m.old), c.New.Cells(m.new); c.Op == schema.Update && old == nil && m.plan.filter != nil {
		old = m.keyAlone()
	}
	was, now := outside, outside
	var err error
	if c.Op != schema.Insert {
		was, err = m.member(m.old)
	}
	if c.Op != schema.Delete && err == nil {
		now, err = m.member(m.new)
	}
	switch m.out = (schema.Change{Table: m.plan.Out, Op: schema.Update}); {
	case err != nil || was == outside && now == outside:
		return nil, err
	case now == unknown || was == unknown && m.plan.rules.History:
		return nil, ErrPartial
	case now == outside:
		m.out.Op, m.out.Old = schema.Delete, m.project(old, m.old)
	case was == outside:
		m.out.Op, m.out.New = schema.Insert, m.project(c.New, m.new)
		if m.old = m.out.New.Cells(m.old); slices.ContainsFunc(m.old, isUnchanged) {
			return nil, ErrPartial
		}
	default:
		// If the row was outside after all, the target finds it absent and adds it.
		m.out.Old, m.out.New = m.project(c.Old, m.old), m.project(c.New, m.new)
	}
	return &m.out, nil
}

// Key turns the cells of a source row's key into a row of the plan's Out that is NULL outside its key.
func (m *Mapper) Key(key schema.Row) schema.Row {
	source := m.plan.source
	m.new = append(m.new[:0], make([]schema.Cell, len(source.Columns))...)
	for _, i := range source.Key {
		m.new[i], key = key.Next()
	}
	var row schema.Row
	for _, cell := range m.new {
		row = row.Append(cell)
	}
	return m.project(row, m.new)
}

// keyAlone makes the old row of an update that kept its key, and leaves it in m.old.
func (m *Mapper) keyAlone() (row schema.Row) {
	for i, cell := range m.new {
		if !slices.Contains(m.plan.source.Key, i) {
			cell = schema.Cell{State: schema.Unchanged}
		}
		m.old, row = append(m.old, cell), row.Append(cell)
	}
	return row
}

type membership int

const (
	outside membership = iota
	inside
	unknown
)

func (m *Mapper) member(cells []schema.Cell) (membership, error) {
	f := m.plan.filter
	if f == nil {
		return inside, nil
	}
	if slices.ContainsFunc(f.Columns(), func(i int) bool { return isUnchanged(cells[i]) }) {
		return unknown, nil
	}
	if matches, err := f.Match(cells); err != nil {
		return outside, schema.Failing("filter on table %s: %w", m.plan.source.Name, err)
	} else if matches {
		return inside, nil
	}
	return outside, nil
}

func isUnchanged(c schema.Cell) bool { return c.State == schema.Unchanged }

func (m *Mapper) project(row schema.Row, cells []schema.Cell) schema.Row {
	if row == nil || m.plan.from == nil {
		return row
	}
	const hashBytes = 65
	out := make(schema.Row, 0, len(row)+hashBytes*len(m.plan.keys))
	for n, i := range m.plan.from {
		if mask := m.maskers[n]; mask != nil && cells[i].State == schema.Present {
			_, text := schema.Unstray(m.plan.source.Columns[i].Type.Kind, cells[i].Text)
			out = mask(out, text)
		} else {
			out = out.Append(cells[i])
		}
	}
	return out
}
