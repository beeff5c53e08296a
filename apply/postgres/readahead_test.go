package postgres

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"sqlflow/schema"
)

// counting is a dump of that many blocks, each with its number, and then of err if there is one.
func counting(blocks int, err error, read *int) *schema.Dump {
	return &schema.Dump{Blocks: func(yield func(schema.Block, error) bool) {
		for n := range blocks {
			if *read++; !yield(schema.Block{Data: []byte{byte(n)}}, nil) {
				return
			}
		}
		if err != nil {
			yield(schema.Block{}, err)
		}
	}}
}

func TestADumpIsReadOnlyALittleAheadAndKeepsItsOrder(t *testing.T) {
	const blocks = 200
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("the source broke")
		var first, second int
		idle, busy := newDumpReader(counting(blocks, nil, &first)), newDumpReader(counting(blocks, broken, &second))
		// It has one more in hand.
		if synctest.Wait(); first != aheadBlocks+1 {
			t.Errorf("%d blocks were read ahead", first)
		}
		var want []byte
		for n := range blocks {
			want = append(want, byte(n))
		}
		if got, err := io.ReadAll(busy); !bytes.Equal(got, want) || err == nil || !errors.Is(busy.close(), broken) {
			t.Errorf("a dump that breaks at its end gave %v: %v", got, err)
		}
		if err := idle.close(); err != nil || first == blocks {
			t.Errorf("a closed dump was read to block %d: %v", first, err)
		}
	})
}
