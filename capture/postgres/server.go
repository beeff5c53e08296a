package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

// server is what decides whether a database can be captured at all.
type server struct {
	// version is the major one of release.
	version, release int
	flushed          lsn
	timeline         uint32
	nextXID          uint64
	user, database   string
	walLevel         string
	standby          bool
	standbyNames     string
	mayReplicate     bool
	mayCreate        bool
	slots, maxSlot   int
	senders          int
	maxSenders       int
	slot             slot
	publication      publication
	// rival is another reader's publication whose note names the slot.
	rival string
}

// slot is the reader's replication slot, as the server has it.
type slot struct {
	exists bool
	// usable: it decodes this database with pgoutput, and outlives its session.
	usable bool
	active bool
	lost   bool
	// Decoding reads from restart, and sends what commits from confirmed on.
	restart, confirmed lsn
}

// Hosted servers grant replication through a role of their own.
const serverSQL = `
SELECT current_user, current_database(), current_setting('wal_level'), pg_is_in_recovery(), current_setting('synchronous_standby_names'),
  r.rolsuper OR r.rolreplication OR EXISTS (SELECT FROM pg_roles h WHERE h.rolname = 'rds_replication' AND pg_has_role(h.oid, 'USAGE')),
  has_database_privilege(current_database(), 'CREATE'),
  (SELECT count(*) FROM pg_replication_slots), current_setting('max_replication_slots')::int,
  (SELECT count(*) FROM pg_stat_replication), current_setting('max_wal_senders')::int,
  current_setting('server_version_num')::int, pg_snapshot_xmax(pg_current_snapshot())::text::int8,
  CASE WHEN pg_is_in_recovery() THEN 0 ELSE (pg_current_wal_flush_lsn() - '0/0')::int8 END,
  ` + timelineSQL + `
FROM pg_roles r WHERE r.rolname = current_user`

func (s *source) readServer(ctx context.Context, conn *pgx.Conn) (v server, err error) {
	if v.version = postgres.Version(conn.PgConn()); v.version < oldestVersion {
		return v, nil
	}
	err = conn.QueryRow(ctx, serverSQL).Scan(&v.user, &v.database, &v.walLevel, &v.standby, &v.standbyNames,
		&v.mayReplicate, &v.mayCreate, &v.slots, &v.maxSlot, &v.senders, &v.maxSenders, &v.release, &v.nextXID, &v.flushed, &v.timeline)
	if err != nil {
		return v, fmt.Errorf("read the source's settings: %w", err)
	}
	if v.slot, err = readSlot(ctx, conn, s.slot); err != nil {
		return v, err
	}
	err = conn.QueryRow(ctx, `SELECT coalesce(min(pubname::text), '') FROM pg_publication
WHERE pubname LIKE 'sqlflow\_%' AND pubname <> $1 AND strpos(obj_description(oid, 'pg_publication'), $2) > 0`, s.publication, `"slot":"`+s.slot+`"`).Scan(&v.rival)
	if err != nil {
		return v, fmt.Errorf("read the source's publications: %w", err)
	}
	v.publication, err = s.readPublication(ctx, conn)
	return v, err
}

func readSlot(ctx context.Context, conn *pgx.Conn, name string) (v slot, err error) {
	err = conn.QueryRow(ctx, `SELECT true, coalesce(plugin = 'pgoutput' AND database = current_database() AND NOT temporary AND NOT two_phase, false), active,
  coalesce(wal_status = 'lost', false) OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
  coalesce(restart_lsn - '0/0', 0)::int8, coalesce(confirmed_flush_lsn - '0/0', 0)::int8
FROM pg_replication_slots s WHERE slot_name = $1`, name).Scan(&v.exists, &v.usable, &v.active, &v.lost, &v.restart, &v.confirmed)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return v, fmt.Errorf("read replication slot %s: %w", name, err)
	}
	return v, nil
}

var anyStandby = regexp.MustCompile(`(^|[\s,("])\*($|[\s,)"])`)

// obstacles lists what stands in the way of the whole reader, each with its cure.
func (s *source) obstacles(v server) (found []string) {
	if v.version < oldestVersion {
		return []string{fmt.Sprintf("the source runs PostgreSQL %d; sqlflow needs %d or later", v.version, oldestVersion)}
	}
	user, borrowed := schema.Quote(v.user), v.slot.exists && !s.ownsSlot(v.publication)
	for _, check := range []struct {
		fails bool
		text  string
	}{
		{v.standby, "the source is a standby; point the connection at the primary"},
		{v.walLevel != "logical", "the source's wal_level is " + v.walLevel + "; run ALTER SYSTEM SET wal_level = logical, and restart the server"},
		{v.maxSenders == 0, "the source's max_wal_senders is 0; run ALTER SYSTEM SET max_wal_senders = 10, and restart the server"},
		{!v.mayReplicate, "the source's user may not replicate; run ALTER ROLE " + user + " REPLICATION"},
		{!v.mayCreate && !v.publication.exists,
			"the source's user may not create a publication; run GRANT CREATE ON DATABASE " + schema.Quote(v.database) + " TO " + user},
		{!v.slot.exists && v.slots >= v.maxSlot,
			fmt.Sprintf("the source has no free replication slot (%d of %d are taken); drop an unused one, or raise max_replication_slots and restart the server", v.slots, v.maxSlot)},
		{anyStandby.MatchString(v.standbyNames),
			"the source's synchronous_standby_names has *, so the application's commits would wait for sqlflow; list the standbys by name"},
		{v.rival != "" && !v.publication.exists,
			"replication slot " + s.slot + " belongs to another sqlflow reader; give this one another slot name, or, if that one is gone for good, run DROP PUBLICATION " + schema.Quote(v.rival)},
		{borrowed && v.rival == "" && (!v.slot.usable || v.slot.lost || v.slot.active && !v.publication.exists),
			"replication slot " + s.slot + " was not made by sqlflow, and is in use, invalid, or not a pgoutput slot of this database; give the reader another slot name"},
	} {
		if check.fails {
			found = append(found, check.text)
		}
	}
	return found
}
