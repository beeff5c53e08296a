package apply

import (
	"cmp"
	"context"
	"sync"

	"sqlflow/schema"
)

// The slices of a dump are copied side by side, in transactions that wait their turn to commit.
// So a stage has all the rows before its cut and none after, and no one process of a server sets the pace.
//
// Only a stage that stands aside is written so. In a table with a unique index, the earlier
// slice could come to wait for the later, and the target would not see that as a deadlock.

// Each load may have one slice in flight. The loads of a target share spareLanes for more.
const spareLanes = 2

// A slice of a dump spans up to mostCuts. For each COPY, PostgreSQL fills 16 MiB of its cache before it uses that
// room again, so short ones would flood it. A long one is at most one part in fewestSlices, as an interruption loses those in flight.
const mostCuts, fewestSlices = 4, 5

// flight is a slice on its way into a stage.
type flight struct {
	record *Record
	// passable is closed if the next slice may begin before this one has ended.
	passable, ended chan struct{}
	err             error
}

func (f *flight) wait() error {
	<-f.ended
	return f.err
}

// follow has the flight's load commit after an earlier flight, whose rows are not yet counted.
func (f *flight) follow(earlier *flight, load *Load) {
	own, before := f.record.Partial, earlier.record.Partial
	load.Step, own.Step, own.Rows = before.Step, before.Step+1, 0
	load.Turn = func() error {
		err := earlier.wait()
		own.Rows += before.Rows
		return err
	}
}

func (f *flight) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

// convoy has the flights into one stage that have yet to land, oldest first. Each but the newest holds a spare lane.
type convoy struct {
	*pass
	to      *staged
	flights []*flight
}

// addSlices commits what a stage lacks.
func (p *pass) addSlices(ctx context.Context, s *staged) error {
	c := &convoy{pass: p, to: s}
	longest, span := min(mostCuts, len(s.ahead)/fewestSlices), 1
	for ahead := s.ahead; len(ahead) > 0; ahead = ahead[span:] {
		if err := c.makeRoom(); err != nil {
			return err
		}
		// They grow by degrees, so that they do not all commit at once.
		if _, dumped := p.dumped.Load(s.Dest); dumped && span < longest {
			span++
		}
		span = min(span, len(ahead))
		// Short ones are read in turn, so that a small table, and any attempt however brief, keeps most of what it has copied.
		f := c.launch(ctx, ahead[span-1], span > 1)
		select {
		case <-f.passable:
		case <-f.ended:
			if err := c.landAll(); err != nil {
				return err
			}
		}
	}
	return c.landAll()
}

// makeRoom lands the flights that have ended, and more until there is a lane for another.
func (c *convoy) makeRoom() error {
	for len(c.flights) > 0 {
		if oldest := c.flights[0]; !oldest.hasEnded() {
			select {
			case c.lanes <- struct{}{}:
				return nil
			case <-oldest.ended:
			}
		}
		if err := c.land(); err != nil {
			return cmp.Or(err, c.landAll())
		}
	}
	return nil
}

// launch starts the slice that ends at a cut. With abreast, the next may begin before this one has been read.
func (c *convoy) launch(ctx context.Context, to schema.Cut, abreast bool) *flight {
	s := c.to
	aside := s.stage != nil && !s.inPlace
	slice := schema.Slice{From: s.cut, To: to, Abreast: aside && abreast}
	s.cut = to
	f := &flight{record: s.record(c.at), passable: make(chan struct{}), ended: make(chan struct{})}
	letPass := sync.OnceFunc(func() { close(f.passable) })
	taken := func(whole bool) {
		if slice.Abreast || aside && whole {
			letPass()
		}
	}
	loads := []Load{{
		Method: Extend,
		Rows:   c.ruled(s.subject, c.counted(s.subject, c.snapshot.Slice(ctx, s.def, slice))),
		Dump:   c.dump(ctx, s.subject, &slice, taken),
	}}
	if s.address(f.record, loads); len(c.flights) > 0 {
		f.follow(c.flights[len(c.flights)-1], &loads[0])
	}
	c.flights = append(c.flights, f)
	go func() {
		defer close(f.ended)
		f.err = c.target.Load(ctx, loads)
	}()
	return f
}

// land waits for the oldest flight, and takes note of its commit.
func (c *convoy) land() error {
	f := c.flights[0]
	err := f.wait()
	if c.flights = c.flights[1:]; len(c.flights) > 0 {
		<-c.lanes
	} else {
		c.postLoad(c.to.Dest, func(l *LoadProgress) { c.to.rows = l.Rows })
	}
	if err == nil {
		c.stored(c.to, f.record)
	}
	return err
}

// landAll leaves no flight under way, and returns the error of the first that failed.
func (c *convoy) landAll() (err error) {
	for len(c.flights) > 0 {
		err = cmp.Or(err, c.land())
	}
	return err
}
