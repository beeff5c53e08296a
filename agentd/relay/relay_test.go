package relay

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"sqlflow/apply"
	"sqlflow/apply/fold"
	"sqlflow/schema"
	"sqlflow/test/proxy"
)

// apply's conformance suite runs on real engines behind a relay. These tests are about the link itself.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

type rig struct {
	listener *Listener
	door     *Door
	wire     *proxy.Proxy
	route    Route
}

func newRig(t *testing.T, source Source) *rig {
	host, guest := newKey(), newKey()
	r := &rig{listener: must(Listen("127.0.0.1:0", host, slog.New(slog.DiscardHandler)))}
	r.door, r.wire = r.listener.Open("door", "guest", public(guest), source), proxy.New(t, r.listener.Addr().String())
	r.route = Route{Host: "host", HostKey: public(host), Address: r.wire.Addr(), Door: "door", Key: guest}
	t.Cleanup(func() {
		r.door.Close()
		r.listener.Close()
	})
	return r
}

// run keeps a guest's side going until the test ends, and returns once it is linked.
func run(t *testing.T, guest func(ctx context.Context, linked func()) error) {
	var running sync.WaitGroup
	linked := make(chan error, 2)
	running.Go(func() { linked <- guest(t.Context(), func() { linked <- nil }) })
	t.Cleanup(running.Wait)
	if err := <-linked; err != nil {
		t.Fatal(err)
	}
}

func (r *rig) offer(t *testing.T, engine apply.Target) apply.Target {
	run(t, func(ctx context.Context, linked func()) error {
		return Offer(ctx, r.route, func() (apply.Target, error) { return engine, nil }, linked)
	})
	target := r.door.Target()
	t.Cleanup(target.Close)
	must(target.Claim(t.Context()))
	return target
}

// recorder is an engine that keeps what it is given.
type recorder struct {
	apply.Target
	apply.Tx
	refusal error
	load    func(ctx context.Context, loads []apply.Load) error

	steps []fold.Step
	state apply.State
}

func (*recorder) Claim(context.Context) (apply.State, error) { return apply.State{}, nil }
func (r *recorder) Begin(context.Context) (apply.Tx, error)  { return r, nil }
func (*recorder) Close()                                     {}
func (r *recorder) Rollback()                                { r.refusal = nil }

func (r *recorder) Load(ctx context.Context, loads []apply.Load) error { return r.load(ctx, loads) }

func (r *recorder) Write(_ context.Context, steps []fold.Step) error {
	r.steps = append(r.steps, steps...)
	return r.refusal
}

func (r *recorder) Commit(_ context.Context, next apply.State) error {
	r.state = next
	return nil
}

var table = &schema.Table{Name: schema.TableName{Schema: "s", Name: "t"}, Columns: []schema.Column{{ID: 1, Name: "v"}}}

func row(text string) schema.Row { return schema.Row{}.Append(schema.Value([]byte(text))) }

func takeOne([]schema.Row, error) bool { return false }

func commit(ctx context.Context, target apply.Target, state apply.State, steps ...fold.Step) error {
	tx := must(target.Begin(ctx))
	defer tx.Rollback()
	if err := tx.Write(ctx, steps); err != nil {
		return err
	}
	return tx.Commit(ctx, state)
}

func TestOnlyThePlannedKeysMeet(t *testing.T) {
	r := newRig(t, nil)
	r.listener.Open("unapproved", "other", nil, nil)
	for name, change := range map[string]func(*Route){
		"another guest": func(route *Route) { route.Key = newKey() },
		"another door":  func(route *Route) { route.Door = "elsewhere" },
		"no key yet":    func(route *Route) { route.Door = "unapproved" },
	} {
		route := r.route
		change(&route)
		if _, err := route.dial(t.Context()); !errors.Is(err, ErrUnexpected) {
			t.Errorf("%s: %v", name, err)
		}
	}
	route := r.route
	route.HostKey = public(newKey())
	if _, err := route.dial(t.Context()); err == nil || !strings.Contains(err.Error(), "does not have that agent's key") {
		t.Errorf("another host: %v", err)
	}
	if r.door.Linked() {
		t.Fatal("somebody got in")
	}

	target := r.offer(t, &recorder{})
	r.door.Close()
	if _, err := target.Claim(t.Context()); err == nil || schema.RemedyOf(err) != schema.Retry {
		t.Errorf("a closed door gives %v", err)
	}
	if _, err := r.route.dial(t.Context()); !errors.Is(err, ErrUnexpected) {
		t.Errorf("a dial at a closed door: %v", err)
	}
}

func TestOtherVersionsAreToldSo(t *testing.T) {
	r := newRig(t, nil)
	conn := must(tls.Dial("tcp", r.route.Address, must(credentials(r.route.Key))))
	defer conn.Close()
	var said answer
	if err := errors.Join(json.NewEncoder(conn).Encode(knock{Version: version + 1, Door: "door"}), readLine(conn, &said)); err != nil || said != (answer{Version: version}) {
		t.Errorf("a newer guest gets %+v, %v", said, err)
	}

	key := newKey()
	newer := must(tls.Listen("tcp", "127.0.0.1:0", must(credentials(key))))
	defer newer.Close()
	go func() {
		conn := must(newer.Accept())
		defer conn.Close()
		_ = readLine(conn, &knock{})
		_ = json.NewEncoder(conn).Encode(answer{Version: version + 1})
	}()
	_, err := Route{HostKey: public(key), Address: newer.Addr().String(), Key: newKey()}.dial(t.Context())
	if schema.RemedyOf(err) != schema.Act || !strings.Contains(err.Error(), "upgrade the older agent") {
		t.Errorf("a newer host gives %v", err)
	}
}

func TestSilentConnectionsDoNotKeepAGuestOut(t *testing.T) {
	r := newRig(t, nil)
	var first net.Conn
	for n := range 2 * mostStrangers {
		conn := must(net.Dial("tcp", r.listener.Addr().String()))
		defer conn.Close()
		if n == 0 {
			first = conn
		}
	}
	r.offer(t, &recorder{})
	_ = first.SetReadDeadline(time.Now().Add(handshakeTimeout / 2))
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger gets %v", err)
	}
}

func TestStepsArriveAsTheyWereAndCompressed(t *testing.T) {
	r, engine := newRig(t, nil), &recorder{}
	target, other := r.offer(t, engine), &schema.Table{Name: schema.TableName{Name: "h"}, Columns: table.Columns}
	steps := []fold.Step{
		{Table: table, Action: fold.Truncate},
		{Table: table, Action: fold.Move, Old: row(""), Rows: []schema.Row{{byte(schema.Unchanged)}}},
		{Table: other, From: table, Action: fold.Derive, Rows: []schema.Row{{byte(schema.Null)}, row(strings.Repeat("large ", 1<<20))}},
		{Table: table, Action: fold.Insert},
	}
	for n := range 50_000 {
		steps[3].Rows = append(steps[3].Rows, row(fmt.Sprint("the row with the number ", n)))
	}
	masked := &schema.Table{Name: table.Name, Columns: []schema.Column{{Name: "v", Missing: new("secret"), Labels: []string{"secret"}}}}
	state := apply.State{Mark: schema.Mark{Epoch: "e", Seq: 3}, Records: map[schema.TableName]*apply.Record{table.Name: {Standing: apply.Owner, Source: masked}}}
	for range 2 {
		engine.steps = nil
		if err := commit(t.Context(), target, state, steps...); err != nil {
			t.Fatal(err)
		}
		sameRow := cmp.Comparer(func(a, b schema.Row) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) })
		if !cmp.Equal(engine.steps, steps, sameRow, cmp.AllowUnexported(fold.Step{})) {
			t.Fatal("the steps differ")
		}
	}
	if got := engine.state.Records[table.Name]; engine.state.Mark != state.Mark || got.Standing != apply.Owner || !cmp.Equal(got.Source.Columns, []schema.Column{{Name: "v"}}) {
		t.Errorf("got %+v with %+v", engine.state, got.Source)
	}
	if sent := r.wire.Bytes(); sent > 1<<20 {
		t.Errorf("15 MB of rows took %d bytes", sent)
	}
}

func TestRefusalsKeepTheirRemedyAndSpoilOnlyTheirTransaction(t *testing.T) {
	for _, refusal := range []error{schema.Failing("no"), schema.Lost("gone"), errors.New("later"), fmt.Errorf("commit: %w", apply.ErrFenced),
		apply.Final(schema.Failing("never")), apply.Oversize(schema.Failing("too much"))} {
		engine := &recorder{refusal: refusal}
		target, step := newRig(t, nil).offer(t, engine), fold.Step{Table: table, Action: fold.Insert, Rows: []schema.Row{row("a")}}
		err := commit(t.Context(), target, apply.State{Mark: schema.Mark{Seq: 1}}, step)
		if err == nil || schema.RemedyOf(err) != schema.RemedyOf(refusal) || errors.Is(err, apply.ErrFenced) != errors.Is(refusal, apply.ErrFenced) ||
			apply.IsFinal(err) != apply.IsFinal(refusal) || apply.IsOversize(err) != apply.IsOversize(refusal) || engine.state.Mark.Seq != 0 {
			t.Errorf("%v arrives as %v, at %v", refusal, err, engine.state.Mark)
		}
		if err := commit(t.Context(), target, apply.State{Mark: schema.Mark{Seq: 2}}, step); err != nil || engine.state.Mark.Seq != 2 {
			t.Errorf("after %v: %v", refusal, err)
		}
	}
}

func TestStuckLoadsHoldUpNeitherTheWriterNorTheirCancelling(t *testing.T) {
	const loads = 4
	engine := &recorder{load: func(ctx context.Context, loads []apply.Load) error {
		loads[0].Rows(func([]schema.Row, error) bool {
			<-ctx.Done()
			return false
		})
		return ctx.Err()
	}}
	r := newRig(t, nil)
	target := r.offer(t, engine)
	noise := make([]byte, 64<<10)
	_, _ = rand.Read(noise)
	endless := func(yield func([]schema.Row, error) bool) {
		for yield([]schema.Row{row(string(noise))}, nil) {
			continue
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	for range loads {
		go func() {
			ended <- target.Load(ctx, []apply.Load{{Table: table, Rows: endless, Record: &apply.Record{Source: table}}})
		}()
	}
	for deadline := time.Now().Add(time.Minute); r.wire.Bytes() < loads*callWindow; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("only %d bytes were sent", r.wire.Bytes())
			break
		}
	}
	patient, done := context.WithTimeout(ctx, time.Minute)
	defer done()
	if err := commit(patient, target, apply.State{}, fold.Step{Table: table, Action: fold.Insert, Rows: []schema.Row{row(string(noise))}}); err != nil {
		t.Error(err)
	}
	if sent := r.wire.Bytes(); sent > 2*loads*callWindow {
		t.Errorf("%d bytes are on their way to loads that take none", sent)
	}
	cancel()
	for range loads {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled load gives %v", err)
		}
	}
}

func TestLoadThatFailsMidwaySaysWhy(t *testing.T) {
	engine := &recorder{load: func(_ context.Context, loads []apply.Load) error {
		loads[0].Rows(takeOne)
		return schema.Failing("the disk is full")
	}}
	endless := func(yield func([]schema.Row, error) bool) {
		for yield([]schema.Row{row("a")}, nil) {
			continue
		}
	}
	target := newRig(t, nil).offer(t, engine)
	for range 50 {
		err := target.Load(t.Context(), []apply.Load{{Table: table, Rows: endless, Record: &apply.Record{Source: table}}})
		if schema.RemedyOf(err) != schema.Repair || err.Error() != "the disk is full" {
			t.Fatalf("got %v", err)
		}
	}
}

func TestAPanicOnTheGuestIsToldAndLeavesTheLink(t *testing.T) {
	target := newRig(t, nil).offer(t, &recorder{load: func(context.Context, []apply.Load) error { panic("out of range") }})
	err := target.Load(t.Context(), []apply.Load{{Table: table, Record: &apply.Record{Source: table}}})
	if schema.RemedyOf(err) != schema.Repair || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("got %v", err)
	}
	must(target.Claim(t.Context()))
}

// forgetful is an audit that renders no row.
type forgetful struct{ apply.Audit }

func (forgetful) State() apply.State { return apply.State{} }
func (forgetful) Close()             {}

func (forgetful) Render(context.Context, *schema.Table, []schema.Row) ([]schema.Row, error) {
	return nil, nil
}

func (*recorder) Audit(context.Context, []*schema.Table) (apply.Audit, error) {
	return forgetful{}, nil
}

func TestRowsThatAGuestDropsDoNotPassAsCompared(t *testing.T) {
	audit := must(newRig(t, nil).offer(t, &recorder{}).Audit(t.Context(), nil))
	defer audit.Close()
	if _, err := audit.Render(t.Context(), table, []schema.Row{row("a")}); !errors.Is(err, errIncomplete) {
		t.Errorf("got %v", err)
	}
}

func TestADoorTellsOfComingAndGoing(t *testing.T) {
	r, linked := newRig(t, nil), make(chan bool, 2)
	r.door.Watch(func() { linked <- r.door.Linked() })
	r.offer(t, &recorder{})
	came := <-linked
	if r.wire.Cut(); !came || <-linked {
		t.Error("the door is not as it has told")
	}
}
