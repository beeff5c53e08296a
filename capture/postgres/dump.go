package postgres

import (
	"context"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

func (s *snapshot) Dump(ctx context.Context, def *schema.Table, slice *schema.Slice) *schema.Dump {
	t := s.tables[def.Name]
	types := make([]postgres.TypeInfo, len(t.columns))
	for i, column := range t.columns {
		types[i] = column.info
	}
	layout := postgres.Layout(s.version, types)
	if layout == "" {
		return nil
	}
	if slice == nil {
		return &schema.Dump{Layout: layout, Blocks: postgres.CopyBlocks(ctx, s.conn, def.Columns, t.only())}
	}
	return &schema.Dump{Layout: layout, Blocks: func(yield func(schema.Block, error) bool) {
		if err := s.dumpSlice(ctx, def, *slice, yield); err != nil {
			yield(schema.Block{}, err)
		}
	}}
}

// dumpSlice returns an error only if it has yielded nothing.
func (s *snapshot) dumpSlice(ctx context.Context, def *schema.Table, slice schema.Slice, yield func(schema.Block, error) bool) error {
	conn, err := s.crew.take(ctx)
	if err != nil {
		return err
	}
	defer s.crew.giveBack(conn)
	if err := s.crew.invite(ctx); err != nil {
		return err
	}
	from, err := aim(ctx, conn, s.tables[def.Name], slice)
	if err == nil {
		postgres.CopyBlocks(ctx, conn, def.Columns, from)(yield)
	}
	return err
}
