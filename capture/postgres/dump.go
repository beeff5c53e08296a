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
		return &schema.Dump{Layout: layout, Blocks: postgres.CopyBlocks(ctx, s.crew.leader, def.Columns, t.only())}
	}
	return &schema.Dump{Layout: layout, Blocks: readSlice(ctx, s, def, *slice, postgres.CopyBlocks)}
}
