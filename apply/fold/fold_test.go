package fold

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sqlflow/schema"
)

// row reads "1,a,~": ~ is an unchanged cell.
func row(text string) (r schema.Row) {
	for cell := range strings.SplitSeq(text, ",") {
		if cell == "~" {
			r = r.Append(schema.Cell{State: schema.Unchanged})
		} else {
			r = r.Append(schema.Value([]byte(cell)))
		}
	}
	return r
}

func text(r schema.Row) string {
	var cells []string
	for _, cell := range r.Cells(nil) {
		cells = append(cells, []string{"NULL", "~", string(cell.Text)}[cell.State])
	}
	return strings.Join(cells, ",")
}

// change reads "+new", "-old", "=new", "old>new" or "truncate".
func change(text string) *schema.Change {
	if old, next, moves := strings.Cut(text, ">"); moves {
		return &schema.Change{Op: schema.Update, Old: row(old), New: row(next)}
	}
	switch text[0] {
	case '+':
		return &schema.Change{Op: schema.Insert, New: row(text[1:])}
	case '=':
		return &schema.Change{Op: schema.Update, New: row(text[1:])}
	case '-':
		return &schema.Change{Op: schema.Delete, Old: row(text[1:])}
	}
	return &schema.Change{Op: schema.Truncate}
}

var actionNames = map[Action]string{Truncate: "truncate", Delete: "delete", Insert: "insert", Put: "put", Move: "move", Bury: "bury", BuryAll: "bury-all", Derive: "derive"}

func spell(steps []Step) string {
	var lines []string
	for _, step := range steps {
		line := actionNames[step.Action]
		if step.Old != nil {
			line += fmt.Sprintf(" %s>", text(step.Old))
		}
		for _, r := range step.Rows {
			line += " " + text(r)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// The end-to-end tests prove that folding is right. This pins down how little it leaves.
func TestFoldingLeavesTheNetEffect(t *testing.T) {
	const at = "1970-01-01 00:00:00+00"
	for _, c := range []struct {
		table   string
		mode    Mode
		changes string
		steps   string
	}{
		{"keyed", Net, "=2,a,x =1,a,x =1,b,x =1,c,x", "put 1,c,x 2,a,x"},
		{"keyed", Net, "+1,a,big =1,b,~ +2,a,x -2,~,~", "delete 2,~,~; insert 1,b,big"},
		{"keyed", Net, "-1,~,~ +1,a,x", "put 1,a,x"},
		{"keyed", Net, "=1,a,~ =2,~,x =3,b,~ =2,c,~", "put 2,c,x; put 1,a,~ 3,b,~"},
		{"keyed", Net, "+1,a,big 1,~,~>2,a,~", "delete 1,~,~; insert 2,a,big"},
		{"keyed", Net, "=1,a,~ 1,~,~>2,a,~ =2,b,~", "put 1,a,~; move 1,~,~> 2,a,~; put 2,b,~"},
		{"keyed", Net, "+1,a,x truncate +2,a,x", "truncate; insert 2,a,x"},
		{"keyed", InPlace, "1,~,~>2,a,x", "move 1,~,~> 2,a,x"},
		{"keyed", Ordered, "+1,a,x +2,a,x =1,b,x =1,c,x", "insert 1,a,x 2,a,x; put 1,b,x; put 1,c,x"},
		{"keyed", Single, "+1,a,x +2,a,x", "put 1,a,x; put 2,a,x"},
		{"keyless", Net, "+1,a,x +1,a,x -1,a,x 2,a,x>3,a,x", "delete 2,a,x; insert 1,a,x 3,a,x"},
		{"soft", Net, "+1,a,x -1,~,~ -2,~,~", "bury 2,~,~," + at + "; put 1,a,x," + at},
		{"history", Net, "=1,a,~ =1,b,x -1,~,~", "derive 1,a,~,update,1," + at + "; insert 1,b,x,update,2," + at + " 1,b,x,delete,3," + at + "; delete 1,b,x"},
	} {
		def, keep := &schema.Table{Columns: make([]schema.Column, 3), Key: []int{0}}, Keep{}
		switch c.table {
		case "keyless":
			def.Key = nil
		case "soft":
			def, keep.SoftDelete = WithDeletedAt(def), true
		case "history":
			keep = Keep{History: HistoryOf(def), Seq: new(int64)}
		}
		var folder Folder
		table := folder.Table(def, c.mode, keep)
		for each := range strings.FieldsSeq(c.changes) {
			table.Add(change(each), time.Unix(0, 0))
		}
		if got := spell(folder.Take()); got != c.steps {
			t.Errorf("%s: %s\n got %s\nwant %s", c.table, c.changes, got, c.steps)
		}
		if rest := folder.Take(); len(rest) > 0 {
			t.Errorf("%s: steps are given twice", c.changes)
		}
	}
}
