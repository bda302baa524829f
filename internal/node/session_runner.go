package node

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/election"
	"github.com/shardcron/shardcron/executor"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// session is the part of a [registry.Session] that a node uses.
type session interface {
	executor.Store
	Context() context.Context
	Start(handler registry.SessionHandler)
	SetState(nodeState state.NodeState)
	PublishManifest(ctx context.Context, jobs []state.EncodedDefinition, handlers []string) error
	SamplePeerClocks(ctx context.Context, timeout time.Duration) (peers []time.Duration, ok bool)
	Campaign() (*registry.Term, error)
	WriterLag() time.Duration
	Flush(ctx context.Context) error
	Leave(ctx context.Context) error
	Revoke(ctx context.Context)
	Close()
}

// registrySession adapts a [registry.Session], which does not know the executor's interfaces.
type registrySession struct{ *registry.Session }

func (s registrySession) OpenTaskShard(name string, shard int) executor.TaskStore {
	return s.NewTaskShard(name, shard)
}

// sessionRunner owns the executor, the candidate and the loops of one session. It is the session's
// [registry.SessionHandler].
type sessionRunner struct {
	*executor.Executor
	node      *Node
	session   session
	candidate *election.Candidate
	log       *slog.Logger
	loops     sync.WaitGroup
	// clockSynced is set after the first clock sampling, and manifestStored after the first manifest is
	// published.
	clockSynced, manifestStored atomic.Bool
}

func (n *Node) startRunner(session session) *sessionRunner {
	runner := &sessionRunner{node: n, session: session, log: n.config.Logger.With("node", session.ID())}
	var emit func(job.Event) // nil without listeners, so that runs do not build events
	if n.bus.hasListeners() {
		emit = runner.emit
	}
	runner.Executor = n.host.NewExecutor(session, runner.log, emit)
	runner.candidate = election.NewCandidate(election.Config{
		Space: n.config.Registry, Now: n.clock.Now, MaxClockSkew: n.config.MaxClockSkew,
		Strategies: n.config.Strategies, NoCompaction: n.config.NoCompaction, Logger: runner.log, Emit: runner.emit,
	})
	n.runner.Store(runner)
	runner.emit(job.Event{Kind: job.NodeJoined})
	session.Start(runner)
	runner.loops.Go(func() {
		clockSynced := runner.syncClock()
		runner.clockSynced.Store(true)
		n.publishState()
		runner.loops.Go(func() { runner.candidate.Run(session.Campaign) })
		runner.loops.Go(runner.runManifestSync)
		if !n.hasFakeClock {
			runner.runClockSync(clockSynced)
		}
	})
	return runner
}

// stop ends the session's work. Handlers that are still running are cancelled, and not waited for.
func (runner *sessionRunner) stop(reason string) {
	runner.session.Close()
	runner.Close()
	runner.loops.Wait()
	runner.emit(job.Event{Kind: job.NodeLeft, Reason: reason})
}

func (runner *sessionRunner) emit(event job.Event) {
	if !runner.node.bus.hasListeners() {
		return
	}
	stamped := event
	stamped.Namespace = runner.node.config.Namespace
	stamped.Node = runner.session.ID()
	if stamped.Time.IsZero() {
		stamped.Time = runner.node.clock.Now()
	}
	runner.node.bus.Emit(&stamped)
}

// SetLeaseInDoubt implements [registry.SessionHandler].
func (runner *sessionRunner) SetLeaseInDoubt(inDoubt bool) {
	if inDoubt {
		runner.CancelUnprotectedRuns()
		runner.log.Warn("the lease could not be renewed in time; nothing starts until it is, and runs are cancelled once their takeover delay has passed")
		runner.emit(job.Event{Kind: job.LeaseDoubted})
		return
	}
	runner.log.Info("the lease is renewed; runs resume")
	runner.emit(job.Event{Kind: job.LeaseConfirmed})
	runner.WakeWorkers()
}

// runManifestSync publishes the catalog's manifest, and again after each change.
func (runner *sessionRunner) runManifestSync() {
	const batchWindow = 20 * time.Millisecond
	ctx, catalog := runner.session.Context(), runner.node.config.Catalog
	for {
		startTime := time.Now()
		jobs, handlers := catalog.buildManifest()
		if runner.session.PublishManifest(ctx, jobs, handlers) != nil {
			return
		}
		runner.manifestStored.Store(true)
		runner.WakeWorkers() // a shard may have been waiting for its handler
		uploadDuration := time.Since(startTime)
		select {
		case <-catalog.changed:
		case <-ctx.Done():
		}
		// The delay grows with the upload time, so that a stream of changes to a large manifest does not keep
		// the leader decoding.
		if !retryutil.Sleep(ctx, min(max(batchWindow, uploadDuration), time.Second)) {
			return
		}
	}
}
