package agentd

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"sqlflow/agentd/broker"
	"sqlflow/agentd/engines"
	"sqlflow/agentd/wire"
	"sqlflow/schema"
	"sqlflow/spool"
)

const (
	// With a broker the spool has two cursors in place of the targets'. The second
	// trails the first, so that the spool can make up for a cluster that loses its
	// tail, and so that targets which are nearly level can go on without the broker.
	publishedCursor = "broker"
	recentCursor    = "recent"
	recentBytes     = 64 << 20
	trailInterval   = 100 * time.Millisecond
)

// publisher copies a spool to a broker, or with no spec removes what an earlier one left there.
type publisher struct {
	spec *wire.Broker
	stop func()
}

func brokerOptions(reader string, spec *wire.Broker) broker.Options {
	return broker.Options{Reader: reader, Locate: engines.Locator(spec.Connection), Replicas: spec.Replicas,
		MaxBytes: spec.MaxBytes, MaxAge: time.Duration(spec.MaxAgeSeconds) * time.Second}
}

// convergePublisher returns the publisher for spec. The caller holds control, and has stopped the targets that it replaces.
func (r *reader) convergePublisher(s *session, spec wire.Reader) *publisher {
	if p := s.publisher; p != nil {
		if reflect.DeepEqual(p.spec, spec.Broker) {
			return p
		}
		p.stop()
	}
	r.notePublishing(nil)
	if spec.Broker == nil {
		r.takeBackPlaces(s.spool, spec.Targets)
		return &publisher{stop: spawn(s.ctx, r.leaveBroker)}
	}
	return &publisher{spec: spec.Broker, stop: spawn(s.ctx, func(ctx context.Context) {
		defer spawn(ctx, func(ctx context.Context) { r.trail(ctx, s.spool) })()
		retry(ctx, r.log, nil, func() error {
			err := fmt.Errorf("publish to broker %s: %w", spec.Broker.Connection.Name, r.publish(ctx, s.spool, spec.Broker))
			r.notePublishing(err)
			return err
		})
	})}
}

func (r *reader) notePublishing(fault error) {
	r.origin.note(func(h *health) {
		if h.unpublished == nil {
			h.unpublishedSince = time.Now()
		}
		h.unpublished, h.brokered = fault, nil
	})
	r.agent.notify()
}

// publish ends only with an error. Targets that still have a place in the spool get it in the broker.
func (r *reader) publish(ctx context.Context, sp *spool.Spool, spec *wire.Broker) error {
	if err := r.notes.amend(func(n *notes) { n.Broker = spec }); err != nil {
		return err
	}
	from, _ := sp.Head()
	cursors, seed := sp.Cursors(), map[string]schema.Mark{}
	for name, cursor := range cursors {
		if cursor.Mark.Seq < from.Seq {
			from = cursor.Mark
		}
		if name != publishedCursor && name != recentCursor {
			seed[name] = cursor.Mark
		}
	}
	for _, name := range []string{recentCursor, publishedCursor} {
		if _, held := cursors[name]; held && len(seed) == 0 {
			continue
		}
		if err := sp.Hold(name, from); err != nil {
			return err
		}
	}
	begun := sync.OnceFunc(func() {
		r.notePublishing(nil)
		for id := range seed {
			if err := sp.Drop(id); err != nil {
				r.log.Warn("release a target's place in the spool", "error", err)
			}
		}
	})
	return broker.Publish(ctx, brokerOptions(r.id, spec), broker.Publication{
		Log: feed{spool: sp}, From: from, Seed: seed,
		Targets: func() (ids []string) {
			for _, t := range r.spec.Load().Targets {
				ids = append(ids, t.ID)
			}
			return ids
		},
		Published: func(m schema.Mark) {
			begun()
			sp.Ack(publishedCursor, m)
		},
		Backlogs: func(backlogs map[string]int64) {
			var most int64
			for _, backlog := range backlogs {
				most = max(most, backlog)
			}
			r.origin.note(func(h *health) { h.brokered = &most })
		},
	})
}

// trail keeps the recent cursor within a window behind the published one, in steps of half of that.
func (r *reader) trail(ctx context.Context, sp *spool.Spool) {
	var next schema.Mark
	for sleep(ctx, trailInterval) {
		cursors := sp.Cursors()
		published, window := cursors[publishedCursor], min(recentBytes, r.spec.Load().SpoolBytes/4)
		switch gap := cursors[recentCursor].Backlog - published.Backlog; {
		case gap > window:
			sp.Ack(recentCursor, cmp.Or(next, published.Mark))
			next = schema.Mark{}
		case gap > window/2:
			next = cmp.Or(next, published.Mark)
		}
	}
}

// takeBackPlaces keeps all that the spool still has for targets that come from a broker.
func (r *reader) takeBackPlaces(sp *spool.Spool, targets []wire.Target) {
	cursors := sp.Cursors()
	recent, brokered := cursors[recentCursor]
	for _, t := range targets {
		if _, held := cursors[t.ID]; brokered && !held {
			if err := sp.Hold(t.ID, recent.Mark); err != nil {
				r.log.Warn("hold a target's place in the spool", "error", err)
			}
		}
	}
}

func (r *reader) leaveBroker(ctx context.Context) {
	if former := r.notes.read().Broker; former != nil {
		retry(ctx, r.log, nil, func() error {
			if err := broker.Remove(ctx, brokerOptions(r.id, former)); err != nil {
				return fmt.Errorf("delete the stream in the former broker %s: %w", former.Connection.Name, err)
			}
			return r.notes.amend(func(n *notes) { n.Broker = nil })
		})
	}
}

func probeBroker(ctx context.Context, reader string, spec *wire.Broker) wire.Finding {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	outlook, err := broker.Probe(ctx, brokerOptions(cmp.Or(reader, newID), spec))
	if err != nil {
		return wire.Finding{Unreachable: err.Error()}
	}
	found := wire.Finding{Obstacles: outlook.Obstacles}
	for _, stream := range outlook.Creates {
		found.SQL = append(found.SQL, "-- create "+stream)
	}
	return found
}
