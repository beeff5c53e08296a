package apply

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"sqlflow/apply/fold"
	"sqlflow/schema"
)

// survey compares source, bookkeeping and target, starts the loads that are
// due, and sets the stream going for the other tables. No transaction is open.
func (r *run) survey(ctx context.Context) error {
	first, began := r.streaming == nil, time.Now()
	r.dropNext()
	r.view, r.serial = r.origin.View(), false
	subjects, err := r.subjects(ctx)
	if err != nil {
		return err
	}
	if first {
		r.findGaps(subjects)
	}
	inspection, err := inspect(ctx, r.target, r.view.Catalog, subjects)
	if err != nil {
		return err
	}
	r.post(func(p *Progress) { p.Encryption = inspection.Encryption })
	if r.drainsFail(subjects) {
		r.remember(subjects)
		return r.survey(ctx)
	}
	groups, err := r.decideAll(ctx, subjects)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(subjects, func(t *subject) bool { return t.evolves }) {
		if err := r.evolve(ctx, subjects); err != nil {
			return err
		}
		return r.survey(ctx)
	}
	streaming := r.amendRecords(subjects)
	if first {
		r.releaseUnwanted()
	}
	if !maps.Equal(streaming, r.streaming) {
		r.stopStream()
	}
	r.setStreaming(streaming)
	// A table must be stale in the target before the mark passes a change that it missed.
	if len(r.dirty) > 0 {
		if err := r.commit(ctx, State{Mark: r.state.Mark}); err != nil {
			return err
		}
	}
	if err := r.adoptStages(ctx, subjects, groups); err != nil {
		return err
	}
	if first {
		if err := r.place.hold(r.floor()); err != nil {
			return err
		}
	}
	for _, group := range groups {
		r.startLoad(ctx, group)
	}
	if err := r.startStream(ctx); err != nil {
		return err
	}
	head := r.feed.Head()
	r.report(func(p *Progress) {
		p.Warning, p.SurveyedAt = withheldNote(subjects), began
		if !r.stubborn || !p.Loading && p.Mark.Seq >= head.Seq {
			p.Fault = nil
		}
	})
	return nil
}

// subjects lists the tables that are not loading. While the source is away,
// those that are current go on under their last definition.
func (r *run) subjects(ctx context.Context) ([]*subject, error) {
	subjects := make([]*subject, 0, len(r.spec.Tables))
	r.waiting = false
	for _, spec := range r.spec.Tables {
		if r.loading[spec.Dest] {
			continue
		}
		def, record := r.view.Catalog.Tables[spec.Source], r.state.Records[spec.Dest]
		if r.view.Catalog.Busy[spec.Source] && !record.current() {
			r.waiting = true
			r.postLoad(spec.Dest, func(l *LoadProgress) { l.Waiting = "a lock in the source, such as a VACUUM's or an index build's" })
			continue
		}
		if obstacle, found := r.view.Catalog.Obstacles[spec.Source]; found {
			return nil, schema.Blocked("%s", obstacle)
		}
		if def == nil && record.current() && record.Source.Name == spec.Source && spec.Reload <= record.Reload {
			def = record.Source
		}
		if def == nil {
			return nil, fmt.Errorf("waiting for the source to describe table %s", spec.Source)
		}
		t, err := r.draining(ctx, spec, def)
		if t == nil && err == nil {
			t, err = r.decider.subject(spec, def, r.state)
		}
		if err != nil {
			return nil, err
		}
		r.waiting = r.waiting || t.drains
		t.force, t.unfit = r.forced[spec.Dest], r.unfit == spec.Dest
		subjects = append(subjects, t)
	}
	clear(r.forced)
	r.unfit = schema.TableName{}
	return subjects, nil
}

// remember keeps the stream's reasons for loads until the next survey.
func (r *run) remember(subjects []*subject) {
	for _, t := range subjects {
		if t.force != "" {
			r.forced[t.Dest] = t.force
		}
		if t.unfit && !t.evolves {
			r.unfit = t.Dest
		}
	}
}

func (r *run) findGaps(subjects []*subject) {
	gaps := map[schema.Mark]error{}
	for _, t := range subjects {
		if !t.record.current() {
			continue
		}
		mark := r.state.markOf(t.record)
		if _, checked := gaps[mark]; !checked {
			gaps[mark] = r.feed.Check(mark)
		}
		t.gap = gaps[mark]
	}
}

// inspect fills in what the target has for each subject.
func inspect(ctx context.Context, target Target, catalog schema.Catalog, subjects []*subject) (Inspection, error) {
	var parts []*subject
	for _, t := range subjects {
		parts = append(parts, t.parts()...)
	}
	wants := make([]Want, len(parts))
	for i, t := range parts {
		wants[i] = t.want
	}
	inspection, err := target.Inspect(ctx, wants)
	if err != nil {
		return Inspection{}, err
	}
	for i, t := range parts {
		t.found = inspection.Tables[i]
	}
	return inspection, checkSelf(catalog, inspection.Instance, parts)
}

func (r *run) decideAll(ctx context.Context, subjects []*subject) ([][]*subject, error) {
	for _, t := range subjects {
		err := r.decider.decide(t)
		if err == nil {
			continue
		}
		// A column that the user adds back is empty, so the table must load again once it fits.
		if t.record.current() && t.reason != "" {
			r.amend(t.Dest, func(record *Record) { record.Stale = true })
			if err := r.commit(ctx, State{Mark: r.state.Mark}); err != nil {
				return nil, err
			}
		}
		return nil, err
	}
	return r.decider.groups(subjects)
}

// amendRecords notes the decisions in the records, and returns the tables that stream.
func (r *run) amendRecords(subjects []*subject) map[schema.TableName]fold.Mode {
	streaming := map[schema.TableName]fold.Mode{}
	for _, t := range subjects {
		switch {
		case t.load == nil:
			streaming[t.Dest], r.shown[t.Dest] = t.found.Mode, t
			if t.record.Source != t.def && !reflect.DeepEqual(withoutValues(t.record.Source), withoutValues(t.def)) {
				r.amend(t.Dest, func(record *Record) { record.Source = t.def })
			}
		case t.record.current():
			r.amend(t.Dest, func(record *Record) { record.Stale = true })
		}
	}
	return streaming
}

func (r *run) releaseUnwanted() {
	wanted := make(map[schema.TableName]bool, len(r.spec.Tables))
	for _, spec := range r.spec.Tables {
		if wanted[spec.Dest] = true; spec.Rules.History {
			wanted[historyName(spec.Dest)] = true
		}
	}
	for name, record := range r.state.Records {
		if !wanted[name] && record.Standing == Owner {
			r.amend(name, func(record *Record) { record.Standing = Released })
		}
	}
}

// amend changes a copy of a record, which the next commit stores.
func (r *run) amend(name schema.TableName, change func(record *Record)) {
	record := *r.state.Records[name]
	change(&record)
	r.state.Records[name], r.dirty[name] = &record, &record
}
