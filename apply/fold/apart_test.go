package fold

import (
	"strings"
	"testing"
	"time"

	"sqlflow/schema"
)

func TestOnlyRowsThatTheBatchBeforeLeavesAloneGoEarly(t *testing.T) {
	for _, c := range []struct{ table, before, changes, early, late string }{
		{"keyed", "=1,a,x", "=2,a,x -3,~,~ =4,a,~", "delete 3,~,~; put 2,a,x; put 4,a,~", ""},
		{"keyed", "=1,a,x +2,a,x -3,~,~", "=1,b,x =2,b,x =4,b,x +3,b,x +5,b,x", "put 4,b,x", "put 1,b,x 2,b,x; insert 3,b,x 5,b,x"},
		{"keyed", "+1,a,x", "-1,~,~ -2,~,~ =3,a,x", "delete 2,~,~", "delete 1,~,~; put 3,a,x"},
		{"keyed", "1,~,~>2,a,x", "=2,b,x =3,b,x", "put 3,b,x", "put 2,b,x"},
		{"keyed", "1,~,~>2,a,~", "=3,b,x", "", "put 3,b,x"},
		{"keyed", "truncate", "=3,b,x", "", "put 3,b,x"},
		{"keyed", "=1,a,x", "=3,b,~ 3,~,~>4,b,~", "", "put 3,b,~; move 3,~,~> 4,b,~"},
		{"keyed", "=1,a,x", "+2,a,x -2,~,~ -3,~,~ =4,a,x", "", "delete 2,~,~ 3,~,~; put 4,a,x"},
		{"keyed", "", "=1,a,x", "put 1,a,x", ""},
		{"pair", "=1,a,x", "=1,a,y =1,b,y", "put 1,b,y", "put 1,a,y"},
		{"keyless", "-1,a,x", "-2,a,x", "", "delete 2,a,x"},
		{"barred", "=1,a,x", "=2,a,x", "", "put 2,a,x"},
		{"history", "=1,a,~", "-2,a,x", "", "insert 2,a,x,delete,2,1970-01-01 00:00:00+00; delete 2,a,x"},
	} {
		def, keep := &schema.Table{Columns: make([]schema.Column, 3), Key: []int{0}}, Keep{}
		switch c.table {
		case "pair":
			def.Key = []int{1, 0}
		case "keyless":
			def.Key = nil
		case "history":
			keep = Keep{History: HistoryOf(def), Seq: new(int64)}
		}
		var folder Folder
		table := folder.Table(def, Net, keep)
		folded := func(changes string) []Step {
			for each := range strings.FieldsSeq(changes) {
				table.Add(change(each), time.Unix(0, 0))
			}
			return folder.Take()
		}
		before, steps := folded(c.before), folded(c.changes)
		whole := spell(steps)
		early, late := Apart(before, steps, func(Step) bool { return c.table != "barred" })
		if spell(early) != c.early || spell(late) != c.late {
			t.Errorf("%s: %s after %s\n got %s | %s\nwant %s | %s", c.table, c.changes, c.before, spell(early), spell(late), c.early, c.late)
		}
		if spell(steps) != whole {
			t.Errorf("%s: the batch, which is needed if the early steps fail, became %s", c.changes, spell(steps))
		}
	}
}
