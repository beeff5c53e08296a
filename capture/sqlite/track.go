package sqlite

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sqlflow/capture"
	"sqlflow/schema"
)

// mostRenewals bounds how often one call chases a schema that keeps changing.
const mostRenewals = 5

var (
	errStale   = errors.New("the triggers do not match the schema")
	errNullKey = errors.New("a row has NULL in its primary key")
)

// wishes are the tables of one Track. They never change, so the pointer stands for them.
type wishes struct{ tables []schema.TableName }

// layout is a schema in which every wanted table has its triggers or an obstacle.
type layout struct {
	wanted  *wishes
	version int64 // SQLite's count of schema changes
	catalog schema.Catalog
	tables  map[int64]*table
}

func (s *source) Track(ctx context.Context, tables []schema.TableName) (catalog schema.Catalog, err error) {
	sorted := slices.SortedFunc(slices.Values(tables), schema.TableName.Compare)
	s.renewMu.Lock()
	s.mu.Lock()
	if s.wanted == nil || !slices.Equal(s.wanted.tables, sorted) {
		s.wanted = &wishes{sorted}
	}
	s.mu.Unlock()
	s.renewMu.Unlock()

	err = s.tracked(ctx, access{}, func(_ *txn, l *layout) error {
		catalog = schema.Catalog{Instance: l.catalog.Instance, Tables: maps.Clone(l.catalog.Tables), Obstacles: maps.Clone(l.catalog.Obstacles)}
		return nil
	})
	return catalog, err
}

// tracked runs work in a transaction that sees this reader's history, and
// triggers that match the schema. It first renews any that do not.
func (s *source) tracked(ctx context.Context, how access, work func(*txn, *layout) error) error {
	for renewals := 0; ; renewals++ {
		known := s.lastKnown() // before the transaction, which must not be older
		err := s.transact(ctx, how, func(tx *txn) error {
			l, err := s.currentLayout(ctx, tx)
			if err != nil {
				return err
			}
			if err := s.prove(ctx, tx, known, true); err != nil {
				return err
			}
			return work(tx, l)
		})
		if nullKey := errors.Is(err, errNullKey); (nullKey || errors.Is(err, errStale)) && renewals < mostRenewals {
			if err = s.renew(ctx, how, nullKey); err == nil {
				continue
			}
		}
		return s.afterLoss(ctx, err)
	}
}

func (s *source) lastKnown() entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

func (s *source) setKnown(e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = e
}

func (s *source) currentLayout(ctx context.Context, tx *txn) (*layout, error) {
	var version int64
	if err := tx.get(ctx, "PRAGMA schema_version", &version); err != nil {
		return nil, fmt.Errorf("read SQLite file %s: %w", tx.path, err)
	}
	s.mu.Lock()
	l, wanted := s.layout, s.wanted
	s.mu.Unlock()
	if wanted == nil {
		return nil, errors.New("the SQLite source was used before Track")
	}
	if l != nil && l.version == version && l.wanted == wanted {
		return l, nil
	}
	sv, err := s.surveyTracked(ctx, tx, wanted, false)
	if err != nil {
		return nil, err
	}
	if len(sv.steps) > 0 {
		return nil, errStale
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layout = &layout{wanted, version, sv.catalog, sv.tables}
	return s.layout, nil
}

func (s *source) surveyTracked(ctx context.Context, tx *txn, wanted *wishes, distrustKeys bool) (*survey, error) {
	v, err := s.inventory(ctx, tx)
	if err != nil {
		return nil, err
	}
	if err := v.requireLog(tx); err != nil {
		return nil, err
	}
	return s.survey(ctx, tx, v, wanted.tables, distrustKeys)
}

// renew brings the triggers into line with the schema.
func (s *source) renew(ctx context.Context, how access, distrustKeys bool) error {
	s.renewMu.Lock()
	defer s.renewMu.Unlock()
	how.write = true
	return s.transact(ctx, how, func(tx *txn) error {
		sv, err := s.surveyTracked(ctx, tx, s.wanted, distrustKeys)
		if err != nil {
			return err
		}
		if err := s.prove(ctx, tx, s.lastKnown(), true); err != nil {
			return err
		}
		s.mu.Lock()
		s.layout = nil // not every step changes the schema's version
		s.mu.Unlock()
		return tx.run(ctx, sv.steps...)
	})
}

func (s *source) Preview(ctx context.Context, tables []schema.TableName) (p capture.Preview, err error) {
	err = s.transact(ctx, access{}, func(tx *txn) error {
		v, err := s.inventory(ctx, tx)
		if schema.RemedyOf(err) == schema.Act {
			p = capture.Preview{Obstacles: []string{err.Error()}}
			return nil
		} else if err != nil {
			return err
		}
		damaged := len(v.own) > 0 && !v.complete()
		sv, err := s.survey(ctx, tx, v, tables, false)
		if err != nil {
			return err
		}
		p = capture.Preview{Catalog: sv.catalog, SQL: sv.steps, Drift: sv.drift}
		if damaged {
			p.Drift = append(p.Drift, "some of sqlflow's change tables were dropped")
		}
		readOnly, err := tx.readOnly()
		if readOnly {
			p.Obstacles = []string{fmt.Sprintf("sqlflow cannot add triggers to %s; let its user write the file and its folder", tx.path)}
		}
		return err
	})
	return p, err
}
