// Package agentd runs a plan and supervises it: readers that fill their spools,
// and targets that drain them. It needs the control plane only to learn of a new plan.
package agentd

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"sqlflow/agentd/relay"
	"sqlflow/agentd/wire"
	"sqlflow/apply"
)

// Options configure an agent.
type Options struct {
	Name    string
	DataDir string
	// Server is the control plane's URL.
	Server string
	Trust  wire.Trust
	// RelayListen, if set, is where other agents dial this one. RelayAdvertise is that address as they know it.
	RelayListen, RelayAdvertise string
	// Build is the release that the agent reports.
	Build string
	Log   *slog.Logger
}

// Agent is one agent process.
type Agent struct {
	opts Options
	url  string
	lock *flock.Flock
	key  ed25519.PrivateKey
	// listener is nil unless other agents can dial this one, at relayAddress.
	listener     *relay.Listener
	relayAddress string
	// changed asks for a report.
	changed chan struct{}
	// drivers counts the running targets, which share the memory for batches.
	drivers atomic.Int64
	crowd   apply.Crowd
	// reportedAt is nil until the first report to the control plane.
	reportedAt atomic.Pointer[time.Time]
	// importing orders the pages of readers that move here.
	importing sync.Mutex

	mu sync.Mutex
	// plan is the one in force. refusal says why a newer one, with the serial refused, is not.
	plan     wire.Plan
	refusal  string
	refused  int64
	readers  map[string]*reader
	guests   map[string]*guest
	removals map[string]*removal
}

// New locks the data folder, and makes it and the agent's key if they are missing.
func New(opts Options) (*Agent, error) {
	url, err := socketURL(opts)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(opts.DataDir, "readers"), 0o700); err != nil {
		return nil, fmt.Errorf("make the agent's data folder: %w", err)
	}
	a := &Agent{opts: opts, url: url, lock: flock.New(filepath.Join(opts.DataDir, lockFile)), changed: make(chan struct{}, 1),
		readers: map[string]*reader{}, removals: map[string]*removal{}}
	if locked, err := a.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the agent's data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another process uses the data folder %s; stop it, or give this one another --data", opts.DataDir)
	}
	if err = a.loadFiles(); err == nil {
		err = a.listen()
	}
	if err != nil {
		_ = a.lock.Unlock() // the error that matters is the first
		return nil, err
	}
	return a, nil
}

func (a *Agent) loadFiles() error {
	if err := load(filepath.Join(a.opts.DataDir, planFile), &a.plan); err != nil {
		return err
	}
	path := filepath.Join(a.opts.DataDir, keyFile)
	if err := load(path, &a.key); err != nil {
		return err
	}
	switch len(a.key) {
	case ed25519.PrivateKeySize:
		return nil
	case 0:
		_, a.key, _ = ed25519.GenerateKey(nil) // the system's random source does not fail
		return store(path, a.key)
	}
	return fmt.Errorf("%s is damaged; restore it, or delete it and approve the agent again", path)
}

// Key is the agent's identity.
func (a *Agent) Key() ed25519.PublicKey { return a.key.Public().(ed25519.PublicKey) }

// Run runs the stored plan and follows the control plane until ctx ends. It then
// stops everything and unlocks the folder.
func (a *Agent) Run(ctx context.Context) error {
	a.dropImports()
	a.converge(ctx, a.plan)
	a.follow(ctx)
	for _, g := range a.guests {
		g.stop()
	}
	for _, r := range a.readers {
		r.stop()
		r.closeDoors()
	}
	if a.listener != nil {
		a.listener.Close()
	}
	for _, r := range a.removals {
		r.stop()
	}
	return a.lock.Unlock()
}

// notify asks for a report, and never blocks.
func (a *Agent) notify() { signal(a.changed) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// spawn runs work in a goroutine. The returned function ends it and waits.
func spawn(ctx context.Context, work func(ctx context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
