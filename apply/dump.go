package apply

import (
	"context"
	"fmt"

	"sqlflow/schema"
)

// dump offers a table's rows, or a slice of them, in the source's own format. It returns nil if
// there is none, if a rule has to see the rows, or if the target may have to name one that it refuses.
// If the target takes it, taken is called after each block, and once more when it is whole.
func (p *pass) dump(ctx context.Context, t *subject, slice *schema.Slice, taken func(whole bool)) *schema.Dump {
	dumper, able := p.snapshot.(schema.Dumper)
	if _, refused := p.unstaged.Load(t.Dest); !able || refused || t.Rules.Reshapes() || t.Rules.Filter != "" || t.Rules.SoftDelete {
		return nil
	}
	source := dumper.Dump(ctx, t.def, slice)
	if source == nil {
		return nil
	}
	return &schema.Dump{Layout: source.Layout, Blocks: func(yield func(schema.Block, error) bool) {
		p.dumped.Store(t.Dest, true)
		for block, err := range source.Blocks {
			if err != nil {
				// A connection may also be lost because the target broke off the slice before.
				if schema.RemedyOf(err) != schema.Retry {
					p.unread.Store(true)
				}
				yield(block, fmt.Errorf("read %s: %w", t.Source, err))
				return
			}
			p.postLoad(t.Dest, func(l *LoadProgress) { l.Rows += int64(block.Rows) })
			if !yield(block, nil) {
				return
			}
			taken(false)
		}
		taken(true)
	}}
}

// spellOut answers the target's refusal of a load that has no stage. The tables that
// went as dumps go again as rows: that either succeeds, or names the row at fault.
func (p *pass) spellOut(refusal error) error {
	err := refusal
	for dest := range p.dumped.Range {
		p.unstaged.Store(dest, true)
		err = errAgain
	}
	return err
}
