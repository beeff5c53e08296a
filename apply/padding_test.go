package apply_test

import (
	"fmt"
	"testing"
)

func TestLargeBatchesKeepEveryTrailingSpace(t *testing.T) {
	t.Parallel()
	// Of these, id, fixed and narrow fill in spaces by themselves.
	const columns = "id char(30), fixed char(40), free bpchar, loose bare, narrow padded, words varchar(60)"
	const text = "repeat('é ', g % 3) || repeat(' ', g % 29)"
	values := fmt.Sprintf("SELECT g::text, %s, %[1]s, %[1]s, %[1]s, %[1]s FROM generate_series(1, 900) g", text)
	for name, ending := range map[string]string{"keyed": ", PRIMARY KEY (id))", "keyless": "); ALTER TABLE item REPLICA IDENTITY FULL"} {
		t.Run(name, func(t *testing.T) {
			create := "CREATE DOMAIN bare AS bpchar; CREATE DOMAIN padded AS char(35); CREATE TABLE item(" + columns + ending
			r := dumpRig(t, create, create)
			r.finish()
			for _, change := range []string{
				"INSERT INTO item " + values,
				"UPDATE item SET fixed = reverse(words), free = reverse(words), loose = reverse(words), narrow = reverse(words)",
				"DELETE FROM item WHERE id::int % 2 = 0",
			} {
				r.from.sql(change)
				r.finish()
				for _, column := range []string{"id", "fixed", "free", "loose", "narrow", "words"} {
					r.wantSameText(column)
				}
			}
		})
	}
}
