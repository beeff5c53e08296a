package e2e

import (
	"database/sql"
	"slices"

	"sqlflow/schema/mysql"
)

// durableMariaDB matches benchSettings.
var durableMariaDB = []string{"--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=fsync", "--innodb-doublewrite=1",
	"--innodb-buffer-pool-size=1G", "--innodb-log-file-size=256M"}

// rowByRow stands in for native replication, which cannot reach MariaDB. It repeats pgbench's changes with
// a prepared statement each, in the tables that sqlflow makes. It reads no log, and like sqlflow
// it joins many of the source's transactions, so that commits cost neither side much.
func (r *race) rowByRow() *side {
	const transfersPerCommit = 10_000
	loader, since := r.sqlflow(), "-infinity"
	s := &side{name: "native", targets: loader.targets, load: func() { loader.load(); loader.stop() }, stop: func() {}, arrive: func() {}}
	must := func(_ any, err error) {
		if err != nil {
			r.b.Fatal(err)
		}
	}
	s.start = func() {
		pool := mysql.Open(s.targets[0].(mariaDatabase).Locate)
		defer pool.Close()
		source := pgSession{r.source.Open(r.b)}
		defer source.Close()
		for transfers := range slices.Chunk(source.query(r.b, "SELECT tid, bid, aid, delta, mtime FROM public.pgbench_history WHERE mtime > '"+since+"' ORDER BY mtime"), transfersPerCommit) {
			tx, err := pool.Begin()
			must(tx, err)
			var statements []*sql.Stmt
			for _, text := range []string{"UPDATE pgbench_tellers SET tbalance = tbalance + ? WHERE tid = ?", "UPDATE pgbench_branches SET bbalance = bbalance + ? WHERE bid = ?",
				"UPDATE pgbench_accounts SET abalance = abalance + ? WHERE aid = ?", "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (?, ?, ?, ?, ?)"} {
				statement, err := tx.Prepare(text)
				must(statement, err)
				statements = append(statements, statement)
			}
			for _, row := range transfers {
				for i, update := range statements[:3] {
					must(update.Exec(row[3], row[i]))
				}
				must(statements[3].Exec(row[0], row[1], row[2], row[3], row[4]))
				since = row[4]
			}
			must(nil, tx.Commit())
		}
	}
	return s
}
