// Package node manages one scheduler's lifecycle: it joins, runs under a lease, joins again if the lease is
// lost, and drains. It wires the registry, the election and the executor together.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/executor"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/clock"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding"
)

// Config is a scheduler's configuration, with its defaults filled in.
type Config struct {
	Registry                                         *registry.Registry
	Catalog                                          *Catalog
	Namespace                                        string
	Name                                             string
	Labels                                           map[string]string
	Weight                                           int
	LeaseTTL, DrainTimeout, MaxClockSkew, StartDelay time.Duration
	MaxConcurrent                                    int
	Strategies                                       map[string]sharding.Strategy
	NoCompaction                                     bool
	Listeners                                        []job.Listener
	Logger                                           *slog.Logger
}

// Node is safe for concurrent use.
type Node struct {
	config      Config
	openSession func(ctx context.Context, identity state.Node) (session, error)
	bus         *eventBus
	// Run sets these before the first session.
	clock        *clock.Clock
	host         *executor.Host
	hasFakeClock bool

	runner atomic.Pointer[sessionRunner]

	mu                         sync.Mutex
	standby, delayed, draining bool
}

// New returns a node that has started nothing.
func New(config Config) *Node {
	n := &Node{config: config, bus: newEventBus(config.Listeners), delayed: config.StartDelay > 0}
	n.openSession = func(ctx context.Context, identity state.Node) (session, error) {
		joined, err := config.Registry.Join(ctx, identity, config.LeaseTTL, n.clock)
		return registrySession{joined}, err
	}
	return n
}

// Run takes part in the cluster until ctx ends, and then drains. It can be called once.
func (n *Node) Run(ctx context.Context) error {
	n.clock = clock.New(ctx, n.config.MaxClockSkew)
	n.host = executor.NewHost(ctx, executor.Config{
		Now: n.clock.Now, MaxClockSkew: n.config.MaxClockSkew,
		MaxConcurrent: n.config.MaxConcurrent, GetHandlers: n.config.Catalog.getHandlers,
	})
	if n.hasFakeClock = hasFakeClock(ctx); n.hasFakeClock {
		n.bus.batchDelay = 0
	}
	n.bus.Start(n.config.Logger)
	watchdogCtx, stopWatchdog := context.WithCancel(context.WithoutCancel(ctx)) // it also covers the drain
	var watchdog sync.WaitGroup
	watchdog.Go(func() { n.host.RunWatchdog(watchdogCtx) })
	if n.config.StartDelay > 0 {
		delay := time.AfterFunc(n.config.StartDelay, func() { n.setFlag(&n.delayed, false) })
		defer delay.Stop()
	}

	last, err := n.runSessions(ctx)
	drainTimeout := n.config.DrainTimeout
	if errors.Is(context.Cause(ctx), ErrKilled) {
		drainTimeout = 0
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	err = errors.Join(err, n.drain(deadline, last))
	n.runner.Store(nil)
	stopWatchdog()
	watchdog.Wait()
	n.bus.Close(deadline)
	return err
}

// runSessions runs one session after another until ctx ends, and returns the runner that is active then, if
// any.
func (n *Node) runSessions(ctx context.Context) (*sessionRunner, error) {
	for {
		session, err := n.join(ctx)
		if session == nil {
			return nil, err
		}
		runner := n.startRunner(session)
		select {
		case <-ctx.Done():
			return runner, nil
		case <-session.Context().Done():
		}
		cause := context.Cause(session.Context())
		runner.log.Warn("the node has lost its lease and will join again", "reason", cause)
		runner.stop(cause.Error())
		session.Revoke(ctx) // a surviving lease must not delay the takeover
	}
}

// join retries until it has a session. It returns nil if ctx ends first, and also an error if a retry cannot
// help.
func (n *Node) join(ctx context.Context) (session, error) {
	// The node stays in standby until its clock is synchronized.
	identity := state.Node{Name: n.config.Name, Labels: n.config.Labels, Weight: n.config.Weight, State: state.NodeStandby}
	failureCount := 0
	opened, err := retryutil.Retry(ctx, func(err error) bool {
		if registry.IsPermanentError(err) {
			return false
		}
		if failureCount++; ctx.Err() == nil && (failureCount == 1 || retryutil.ShouldLogFailure(failureCount)) {
			n.config.Logger.Warn("waiting for etcd", "error", err)
		}
		return true
	}, func() (session, error) { return n.openSession(ctx, identity) })
	switch {
	case err == nil:
		return opened, nil
	case registry.IsPermanentError(err):
		return nil, err
	}
	return nil, nil
}

// SetStandby makes the node release its shards and take none, or with false reverts that.
func (n *Node) SetStandby(standby bool) { n.setFlag(&n.standby, standby) }

func (n *Node) setFlag(flag *bool, value bool) {
	n.mu.Lock()
	*flag = value
	n.mu.Unlock()
	n.publishState()
}

// publishState publishes whether the node takes shards.
func (n *Node) publishState() {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch runner := n.runner.Load(); {
	case runner == nil:
	case n.draining:
		runner.session.SetState(state.NodeDraining)
	case n.standby || n.delayed || !runner.clockSynced.Load():
		runner.session.SetState(state.NodeStandby)
	default:
		runner.session.SetState(state.NodeActive)
	}
}
