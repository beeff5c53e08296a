package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"sqlflow/schema/postgres"
)

// fetcher runs some of a round's queries on one connection, which is busy until take or abandon.
type fetcher struct {
	round    *round
	conn     *pgx.Conn
	pipeline *pgconn.Pipeline
}

func (r *round) open(ctx context.Context, conn *pgx.Conn) *fetcher {
	return &fetcher{round: r, conn: conn, pipeline: conn.PgConn().StartPipeline(ctx)}
}

// ask sends what is queued, and a query for each size.
func (f *fetcher) ask(sql, slot string, end lsn, sizes ...int) {
	for _, messages := range sizes {
		f.queue(sql, slot, end, messages)
	}
	_ = f.pipeline.Sync() // take tells of a failure
}

func (f *fetcher) queue(sql, slot string, end lsn, messages int) {
	f.pipeline.SendQueryParams(sql, [][]byte{[]byte(slot), []byte(end.String()), []byte(strconv.Itoa(messages)), []byte(f.round.source.publication)},
		nil, nil, []int16{pgx.BinaryFormatCode})
	// Or the end of this part would stay in the server's buffer until it had decoded the next.
	f.pipeline.SendFlushRequest()
}

// take decodes every result, up to the first error. begun is called before the first message of each, and may ask for more.
func (f *fetcher) take(ctx context.Context, begun func()) error {
	gulper := postgres.NewGulper(f.conn.PgConn().Conn())
	defer gulper.Stop()
	for {
		result, err := f.pipeline.GetResults()
		if rows, isRows := result.(*pgconn.ResultReader); isRows {
			if err := f.decode(ctx, rows, gulper, begun); err != nil {
				f.abandon()
				return err
			}
			_, err = rows.Close()
			// The next part is a while in coming.
			f.round.out.Flush()
		}
		if result == nil || err != nil {
			return f.finish(err)
		}
	}
}

func (f *fetcher) decode(ctx context.Context, rows *pgconn.ResultReader, gulper *postgres.Gulper, begun func()) error {
	// The gulper is told of the flow once in so many messages.
	const flowMessages = 256
	r := f.round
	for n := 0; rows.NextRow(); n++ {
		if r.begun = true; !r.checked {
			if err := r.source.pool.With(ctx, func(other *pgx.Conn) error { return r.checkSlot(ctx, other) }); err != nil {
				return err
			}
		}
		if n == 0 {
			begun()
		}
		if n%flowMessages == 0 {
			gulper.Flow()
		}
		// It is all a backlog, whenever it was sent.
		if err := r.decode(ctx, rows.Values()[0], math.MaxInt64); err != nil {
			return err
		}
	}
	return nil
}

// finish frees the connection, and judges the error that ended the results.
func (f *fetcher) finish(err error) error {
	switch err := cmp.Or(err, f.pipeline.Close()); {
	case postgres.Code(err) != "" && !f.conn.IsClosed() && !f.round.tx.open:
		return errRefused
	case err != nil:
		return fmt.Errorf("fetch the backlog: %w", err)
	}
	return nil
}

// abandon ends the connection, or closing the pipeline would read all its results.
func (f *fetcher) abandon() {
	_ = f.conn.PgConn().Conn().Close()
	_ = f.pipeline.Close()
}
