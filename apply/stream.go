package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/apply/rules"
	"sqlflow/schema"
)

func (r *run) setStreaming(streaming map[schema.TableName]fold.Mode) {
	r.streaming, r.catchingUp = streaming, nil
	for name := range streaming {
		if r.state.Records[name].CatchUp != nil {
			r.catchingUp = append(r.catchingUp, name)
		}
	}
}

// joined reports whether any streaming table follows the target's common mark.
func (r *run) joined() bool { return len(r.streaming) > len(r.catchingUp) }

// floor returns the oldest mark of a streaming table, if there is one.
func (r *run) floor() (schema.Mark, bool) {
	floor, found := r.state.Mark, r.joined()
	for _, name := range r.catchingUp {
		if own := r.state.Records[name].CatchUp.Mark; !found || own.Seq < floor.Seq {
			floor, found = own, true
		}
	}
	return floor, found
}

// startStream reads on from the floor. After a load that is a step back, and
// the tables that are ahead pass over what they already hold.
func (r *run) startStream(ctx context.Context) error {
	if r.batcher != nil {
		return nil
	}
	from, found := r.floor()
	if !found {
		if len(r.spec.Tables) > 0 {
			return nil
		}
		from = r.feed.Head()
	}
	// A table whose boundary lies at its own mark needs no further unit to join.
	if err := r.finishUnits(ctx, &batch{mark: from}); err != nil {
		return err
	}
	r.batcher = newBatcher(r.feed, r.spec.BatchBytes, &r.pace, r.singleUntil)
	r.batcher.closeBefore = r.closeBefore
	// Where commits cost, batches go at the target's own pace.
	if r.pace.every == 0 {
		if _, able := r.target.(Overlapper); able {
			r.batcher.crowd = r.spec.Crowd
		}
		_, r.batcher.pours = r.target.(Pourer)
		r.batcher.sharer.shelf = r.spec.Shelf
	}
	// A load is not over until its table has joined the others.
	for _, name := range r.catchingUp {
		r.Flush(max(r.state.Mark.Pos, r.state.Records[name].CatchUp.Boundary.High))
	}
	for _, spec := range r.spec.Tables {
		if mode, streams := r.streaming[spec.Dest]; streams {
			record := r.state.Records[spec.Dest]
			r.batcher.route(r.lensOf(spec.Dest), record, r.state.markOf(record), mode, r.state.Records[historyName(spec.Dest)])
		}
	}
	r.batcher.start(ctx, from)
	return nil
}

// stopStream drops whatever has been read and not committed.
func (r *run) stopStream() {
	r.dropNext()
	if r.batcher != nil {
		r.batcher.stop()
		r.batcher = nil
	}
	if r.tx != nil {
		r.tx.Rollback()
		r.tx = nil
	}
}

// take applies one batch, or deals with what stopped it.
func (r *run) take(ctx context.Context, b *batch) error {
	defer func() { close(b.done) }() // a pour replaces it
	r.setBusy(time.Now())
	defer r.setBusy(time.Time{})
	if crowd := r.batcher.crowd; crowd != nil && (b.previews != nil || b.doubled || b.sequel != nil) {
		crowd.busy.Add(1)
		defer crowd.busy.Add(-1)
	}
	if b.err != nil {
		switch r.stopStream(); {
		case r.shown[b.culprit] != nil && r.shown[b.culprit].history != nil && r.closeBefore != b.mark.Seq:
			// The units before this one were dropped with it, and the table's history needs them.
			r.closeBefore = b.mark.Seq
			return r.startStream(ctx)
		case errors.Is(b.err, errUnfit):
			r.unfit = b.culprit
		case errors.Is(b.err, errUnspelled) || errors.Is(b.err, rules.ErrPartial):
			r.forced[b.culprit] = b.err.Error()
		default:
			return b.err
		}
		if err := r.origin.Refresh(ctx); err != nil {
			return err
		}
		return r.survey(ctx)
	}
	if b.borrowed {
		r.spec.Log.Debug("applying a batch that another target has folded", "changes", b.changes)
	}
	switch err := r.write(ctx, b); {
	case err != nil:
		return r.retry(ctx, b, err)
	case b.midUnit:
		return nil
	}
	r.refused = false
	if r.endDrains(func(_ schema.TableName, d drain) bool { return b.mark.Pos >= d.upTo }) {
		return r.survey(ctx)
	}
	return nil
}

// retry reads a batch that was refused again, or returns the error if nothing is left to try.
func (r *run) retry(ctx context.Context, b *batch, err error) error {
	if schema.RemedyOf(err) == schema.Retry || errors.Is(err, ErrFenced) {
		return err
	}
	r.stopStream()
	switch from, _ := r.floor(); {
	case IsOversize(err) && b.mark.Seq > from.Seq+1:
		// The second half has been due as long as the first, and must not wait for another flush interval.
		r.closeBefore = from.Seq + 1 + (b.mark.Seq-from.Seq)/2
		r.Flush(b.mark.Pos)
		return r.startStream(ctx)
	case (b.single || r.refused) && !r.endDrains(func(schema.TableName, drain) bool { return true }):
		// With a drain under way, the load that is due may be the cure.
		return err
	}
	// The table may have changed, or may need its changes in order. If not, going
	// one by one finds the row that is at fault.
	if r.refused = IsFinal(err); !r.refused {
		r.spec.Log.Debug("applying a refused batch row by row", "error", err)
		r.singleUntil = b.mark.Seq
	}
	return r.survey(ctx)
}

func (r *run) write(ctx context.Context, b *batch) error {
	r.batcher.midUnit = b.midUnit
	if len(b.parts) > 0 {
		// The catalog must be no older than the stream, or the new parts would seem gone.
		if err := r.origin.Refresh(ctx); err != nil {
			return err
		}
	}
	if steps := r.overlap(ctx, b); b.sequel != nil {
		if err := r.pour(ctx, b); err != nil {
			return err
		}
	} else if len(steps) > 0 {
		if err := r.begin(ctx); err != nil {
			return err
		}
		if err := r.tx.Write(ctx, steps); err != nil {
			return err
		}
	}
	if b.midUnit {
		r.post(func(p *Progress) { p.SplitAt = time.Now() })
		return nil
	}
	wrote := r.tx != nil
	if err := r.finishUnits(ctx, b); err != nil {
		return err
	}
	r.report(func(p *Progress) {
		if wrote {
			p.AppliedAt = time.Now()
			p.Delay, p.Applied = p.AppliedAt.Sub(b.committedAt), p.Applied+b.changes
		}
		if len(r.loading) == 0 {
			p.Fault = nil
		}
	})
	return nil
}

// finishUnits moves every table to the batch's mark, and commits unless that can wait.
func (r *run) finishUnits(ctx context.Context, b *batch) error {
	next, m := State{Mark: r.state.Mark, Records: map[schema.TableName]*Record{}}, b.mark
	// A table joins the others only when the stream has come level with them.
	level := !r.joined() || m.Seq >= next.Mark.Seq
	if level {
		next.Mark = m
	}
	joins := false
	for _, name := range r.catchingUp {
		record := *r.state.Records[name]
		switch own := record.CatchUp; {
		case m.Seq >= own.Mark.Seq && m.Pos >= own.Boundary.High && level:
			record.CatchUp, joins = nil, true
		case m.Seq > own.Mark.Seq:
			record.CatchUp = &CatchUp{Mark: m, Boundary: own.Boundary}
		default:
			continue
		}
		next.Records[name] = &record
	}
	r.noteParts(next.Records, b.parts)
	for name, seq := range b.seqs {
		record := *r.state.Records[name]
		record.Seq, next.Records[name] = seq, &record
	}
	r.skipped += b.size
	if r.tx != nil || joins || r.skipped >= mostSkippedBytes {
		return r.commit(ctx, next)
	}
	r.state.Mark = next.Mark
	maps.Copy(r.state.Records, next.Records)
	maps.Copy(r.dirty, next.Records)
	return nil
}

// noteParts adds the parts that the stream has shown to the records. One that
// comes and goes between two surveys would otherwise leave its rows behind.
func (r *run) noteParts(into map[schema.TableName]*Record, parts map[schema.TableName][]string) {
	for name, more := range parts {
		record := *r.state.Records[name]
		if amended := into[name]; amended != nil {
			record = *amended
		}
		def := *record.Source
		def.Lineage.Parts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(def.Lineage.Parts, more))))
		record.Source, into[name] = &def, &record
	}
}

func (r *run) begin(ctx context.Context) error {
	if r.tx != nil {
		return nil
	}
	tx, err := r.target.Begin(ctx)
	if err == nil {
		r.tx = tx
	}
	return err
}

// commit stores next and the dirty records with whatever has been written.
func (r *run) commit(ctx context.Context, next State) error {
	if err := r.begin(ctx); err != nil {
		return err
	}
	records := maps.Clone(r.dirty)
	maps.Copy(records, next.Records)
	if err := r.tx.Commit(ctx, State{Mark: next.Mark, Records: records}); err != nil {
		return err
	}
	r.tx, r.skipped, r.state.Mark, r.stored = nil, 0, next.Mark, next.Mark
	r.storedAt = time.Now()
	r.pace.committed(r.storedAt)
	maps.Copy(r.state.Records, records)
	clear(r.dirty)
	if len(r.catchingUp) > 0 {
		r.setStreaming(r.streaming)
	}
	r.place.advance(r.floor())
	return nil
}
