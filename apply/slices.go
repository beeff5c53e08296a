package apply

import (
	"cmp"
	"context"

	"sqlflow/schema"
)

// Once a slice has been read, the target still has its end to store, and then commits. The next
// slices are copied meanwhile, in transactions that wait their turn to commit. So a stage has all
// the rows before its cut and none after, and the source and the target are both kept at work.
//
// Only a stage that stands aside is written so. In a table with a unique index, the earlier
// slice could come to wait for the later, and the target would not see that as a deadlock.

// Each load may have one slice in flight. The loads of a target share spareLanes for more.
// A source gives rows about three times as fast as one transaction stores them.
const spareLanes = 2

// flight is a slice on its way into a stage.
type flight struct {
	record *Record
	// read is closed if the next slice may begin before this one has ended.
	read, ended chan struct{}
	err         error
}

func (f *flight) wait() error {
	<-f.ended
	return f.err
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
	for _, to := range s.ahead {
		if err := c.makeRoom(); err != nil {
			return err
		}
		f := c.launch(ctx, to)
		select {
		case <-f.read:
		case <-f.ended:
			if err := c.landAll(); err != nil {
				return err
			}
		}
		p.postLoad(s.Dest, func(l *LoadProgress) { s.rows = l.Rows })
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

// launch starts the slice that ends at a cut.
func (c *convoy) launch(ctx context.Context, to schema.Cut) *flight {
	s := c.to
	slice := schema.Slice{From: s.cut, To: to}
	s.cut = to
	f := &flight{record: s.record(c.at), read: make(chan struct{}), ended: make(chan struct{})}
	whenRead := func() {}
	if s.stage != nil && !s.inPlace {
		whenRead = func() { close(f.read) }
	}
	loads := []Load{{
		Method: Extend,
		Rows:   c.ruled(s.subject, c.counted(s.subject, c.snapshot.Slice(ctx, s.def, slice))),
		Dump:   c.dump(ctx, s.subject, &slice, whenRead),
	}}
	if s.address(f.record, loads); len(c.flights) > 0 {
		earlier := c.flights[len(c.flights)-1]
		loads[0].Turn, loads[0].Step = earlier.wait, earlier.record.Partial.Step
		f.record.Partial.Step = loads[0].Step + 1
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
