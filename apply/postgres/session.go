package postgres

import (
	"cmp"
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sqlflow/apply"
	"sqlflow/schema"
	"sqlflow/schema/postgres"
)

const (
	// A pipeline is sent when it reaches either of these.
	mostQueued = 2000
	sendBytes  = 512 << 10
	// mostPrepared bounds the server's memory for plans.
	mostPrepared = 1000
)

var binaryFormat = []int16{1}

// session queues prepared statements on one connection, and sends them in one round trip.
type session struct {
	conn     *pgx.Conn
	tables   map[schema.TableName]*table
	prepared map[string]*pgconn.StatementDescription

	batch      pgconn.Batch
	batchBytes int
	// explainers word the failure of each queued statement.
	explainers []explainer
	// found counts the rows of every UPDATE and DELETE that has been collected.
	found int64

	// running is the pipeline that was sent last, until its results are collected.
	running           *pgconn.MultiResultReader
	runningExplainers []explainer
}

// explainer words the server's refusal of a statement. The transaction has been rolled back.
type explainer func(ctx context.Context, err error) error

func newSession(conn *pgx.Conn) *session {
	return &session{conn: conn, tables: map[schema.TableName]*table{}, prepared: map[string]*pgconn.StatementDescription{}}
}

func (s *session) inspected(def *schema.Table) (*table, error) {
	if t := s.tables[def.Name]; t != nil {
		return t, nil
	}
	return nil, apply.ErrUninspected(def.Name)
}

// queue adds a statement whose parameters are text.
func (s *session) queue(ctx context.Context, explain explainer, sql string, args ...string) error {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	return s.queueParams(ctx, explain, sql, params, nil)
}

func (s *session) queueParams(ctx context.Context, explain explainer, sql string, params [][]byte, formats []int16) error {
	description, err := s.prepare(ctx, sql)
	if err != nil {
		return s.fail(ctx, explain, err)
	}
	s.batch.ExecStatement(description, params, formats, nil)
	s.explainers = append(s.explainers, explain)
	for _, param := range params {
		s.batchBytes += len(param)
	}
	if len(s.explainers) >= mostQueued || s.batchBytes >= sendBytes {
		return s.send(ctx)
	}
	return nil
}

// sendOnce starts a statement that is planned for these binary parameters, and for the tables as they are now.
func (s *session) sendOnce(ctx context.Context, explain explainer, sql string, params [][]byte) error {
	s.batch.ExecParams(sql, params, nil, binaryFormat, nil)
	s.explainers = append(s.explainers, explain)
	return s.send(ctx)
}

func (s *session) prepare(ctx context.Context, sql string) (*pgconn.StatementDescription, error) {
	if description := s.prepared[sql]; description != nil {
		return description, nil
	}
	if err := s.collect(ctx); err != nil {
		return nil, err
	}
	if len(s.prepared) >= mostPrepared {
		if err := s.flush(ctx); err != nil {
			return nil, err
		}
		if err := s.forget(ctx); err != nil {
			return nil, err
		}
	}
	description, err := s.conn.PgConn().Prepare(ctx, "sqlflow"+strconv.Itoa(len(s.prepared)), sql, nil)
	if err == nil {
		s.prepared[sql] = description
	}
	return description, err
}

// forget drops the session's prepared statements. The driver's cache stays, as planning the catalog's queries again
// would cost each slice of a load several milliseconds. So a query of a user's table must fix the types of its result.
func (s *session) forget(ctx context.Context) error {
	pipeline := s.conn.PgConn().StartPipeline(ctx)
	for _, description := range s.prepared {
		pipeline.SendDeallocate(description.Name)
	}
	clear(s.prepared)
	return cmp.Or(pipeline.Sync(), pipeline.Close())
}

// leave readies the connection for the next session, which will use the same names for its statements.
func (s *session) leave(ctx context.Context) {
	if s.forget(ctx) != nil {
		postgres.Close(s.conn)
	}
}

// flush runs all that is queued.
func (s *session) flush(ctx context.Context) error {
	if err := s.send(ctx); err != nil {
		return err
	}
	return s.collect(ctx)
}

// send starts what is queued, once the last pipeline has succeeded. Until collect, the connection is busy.
func (s *session) send(ctx context.Context) error {
	if err := s.collect(ctx); err != nil || len(s.explainers) == 0 {
		return err
	}
	batch, explainers := s.batch, s.explainers
	s.discard()
	s.running, s.runningExplainers = s.conn.PgConn().ExecBatch(ctx, &batch), explainers
	return nil
}

func (s *session) collect(ctx context.Context) error {
	if s.running == nil {
		return nil
	}
	results, explainers, done := s.running, s.runningExplainers, 0
	s.running, s.runningExplainers = nil, nil
	for results.NextResult() {
		tag, err := results.ResultReader().Close()
		if err != nil {
			break
		}
		if done++; tag.Update() || tag.Delete() {
			s.found += tag.RowsAffected()
		}
	}
	if err := results.Close(); err != nil {
		return s.fail(ctx, explainers[min(done, len(explainers)-1)], err)
	}
	return nil
}

// discard drops what is queued, and the results of what runs.
func (s *session) discard() {
	if s.running != nil {
		_ = s.running.Close()
	}
	s.batch, s.batchBytes, s.explainers, s.running, s.runningExplainers = pgconn.Batch{}, 0, nil, nil, nil
}
