package executor

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// Handlers are the functions of one job. The hooks may be nil.
type Handlers struct {
	Shard, Before job.Handler
	After         func(ctx context.Context, run job.Run, shards []job.Result) error
}

// Config holds the dependencies of a [Host].
type Config struct {
	// Now returns the cluster's time.
	Now          func() time.Time
	MaxClockSkew time.Duration
	// MaxConcurrent caps the runs of all jobs together. Zero is no limit.
	MaxConcurrent int
	// GetHandlers returns nil for a job that this node cannot run.
	GetHandlers func(*state.Definition) *Handlers
}

// Host is the part of a node that outlives its leases: the concurrency limit, the timers, and the stragglers,
// which are handlers that have lost their shard and not yet returned.
type Host struct {
	config     Config
	baseCtx    context.Context
	semaphore  *semaphore
	timers     timerSet
	isolation  isolation
	dispatcher dispatcher
	stuckCount atomic.Int64
	current    atomic.Pointer[Executor]

	mu sync.Mutex
	// runningCount counts the active attempts, and idle is closed when it reaches zero.
	runningCount  atomic.Int64
	idle          chan struct{}
	stragglers    map[shardID]*attempt
	hasStragglers atomic.Bool
}

type shardID struct {
	job   string
	shard int
	// task is the ID of a task, whose runs exclude only each other.
	task string
}

func (a *attempt) getShardID() shardID {
	id := shardID{job: a.worker.name, shard: a.slot.shard}
	if a.task != nil {
		id.task = a.task.ID
	}
	return id
}

// NewHost returns a host whose handlers see the values of ctx, but not its cancellation.
func NewHost(ctx context.Context, config Config) *Host {
	h := &Host{
		config: config, baseCtx: context.WithoutCancel(ctx),
		semaphore: newSemaphore(config.MaxConcurrent), stragglers: map[shardID]*attempt{},
	}
	h.timers.onFire = h.dispatcher.enqueueWakes
	h.timers.pending = map[job.Millis]*sharedTimer{}
	h.dispatcher.activated = retryutil.NewNotifier()
	h.dispatcher.maxFreeCount = runtime.GOMAXPROCS(0) + 1
	return h
}

// NewExecutor returns the executor for a new lease. emit may be nil.
func (h *Host) NewExecutor(store Store, log *slog.Logger, emit func(job.Event)) *Executor {
	e := &Executor{host: h, store: store, log: log, emit: emit, workers: map[string]*worker{}}
	h.current.Store(e)
	return e
}

// RunningCount returns the number of active attempts.
func (h *Host) RunningCount() int { return int(h.runningCount.Load()) }

// IdleSignal returns a channel that is closed once no attempt is active.
func (h *Host) IdleSignal() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle == nil {
		h.idle = make(chan struct{})
	}
	idle := h.idle
	if h.runningCount.Load() == 0 {
		close(idle)
		h.idle = nil
	}
	return idle
}

func (h *Host) decrementRunning() {
	if h.runningCount.Add(-1) > 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle != nil && h.runningCount.Load() == 0 {
		close(h.idle)
		h.idle = nil
	}
}

// ListStragglers returns the keys of the runs that have lost their shard and not yet returned.
func (h *Host) ListStragglers() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	keys := make([]string, 0, len(h.stragglers))
	for _, a := range h.stragglers {
		keys = append(keys, a.formatKey())
	}
	return keys
}

// addStraggler blocks starts of the attempt's shard in this process until it returns, so that a new grant
// cannot overlap it.
func (h *Host) addStraggler(a *attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stragglers[a.getShardID()] = a
	h.hasStragglers.Store(true)
}

func (h *Host) hasStraggler(id shardID) bool {
	if !h.hasStragglers.Load() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stragglers[id] != nil
}

func (h *Host) removeStraggler(a *attempt) {
	h.mu.Lock()
	delete(h.stragglers, a.getShardID())
	h.hasStragglers.Store(len(h.stragglers) > 0)
	h.mu.Unlock()
	if w := h.current.Load().getWorker(a.worker.name); w != nil {
		w.wake()
	}
}
