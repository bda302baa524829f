package executor

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// fixture runs one executor on a fake clock, and is its Store. The job is named "j".
type fixture struct {
	*Executor
	startTime      time.Time
	isLeaseInDoubt atomic.Bool
	leaseDoubtTime atomic.Pointer[time.Time]
	// commitGate, if set, delays each commit until it is closed.
	commitGate chan struct{}

	mu         sync.Mutex
	runs       []job.Run
	startTimes []time.Duration
	enqueued   []state.Request
	checkpoint []byte
	loadCount  int
}

// runFixture calls test in a synctest bubble. Each run is recorded, then passed to handler if that is not nil.
func runFixture(t *testing.T, maxConcurrent int, handler job.Handler, test func(t *testing.T, f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{startTime: time.Now()}
		record := func(ctx context.Context, run job.Run) error {
			f.mu.Lock()
			f.runs, f.startTimes = append(f.runs, run), append(f.startTimes, time.Since(f.startTime))
			f.mu.Unlock()
			if handler == nil {
				return nil
			}
			return handler(ctx, run)
		}
		host := NewHost(t.Context(), Config{
			Now: time.Now, MaxClockSkew: 2 * time.Second, MaxConcurrent: maxConcurrent,
			GetHandlers: func(*state.Definition) *Handlers { return &Handlers{Shard: record, Before: record} },
		})
		f.Executor = host.NewExecutor(f, slog.New(slog.DiscardHandler), nil)
		test(t, f)
		f.Close()
		<-host.IdleSignal()
	})
}

func (f *fixture) IsLeaseValid() bool { return !f.isLeaseInDoubt.Load() }

func (f *fixture) LeaseRemaining() time.Duration {
	if since := f.leaseDoubtTime.Load(); since != nil {
		return -time.Since(*since)
	}
	return time.Second
}

func (f *fixture) ListSurvivors() []string { return []string{state.HashNodeID("survivor")} }

func (f *fixture) SaveReport(string) {}

func (f *fixture) CommitReport(name string) <-chan struct{} {
	committed := make(chan struct{})
	gate := f.commitGate
	go func() {
		if gate != nil {
			<-gate
		}
		f.AcknowledgeResults(name, len(f.BuildReport(name).Results))
		close(committed)
	}()
	return committed
}

func (f *fixture) LoadCheckpoint(context.Context, string, int64, int) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loadCount++
	return f.checkpoint, nil
}

func (f *fixture) SaveCheckpoint(_ context.Context, _ string, _ int64, _ int, value []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checkpoint = value
	return nil
}

func (f *fixture) EnqueueDependents(_ context.Context, _ string, _ []string, request state.Request) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.enqueued = append(f.enqueued, request)
	return nil, nil
}

// toMillis returns the instant that is seconds after the start of the test.
func (f *fixture) toMillis(seconds int) job.Millis {
	return f.startTime.UnixMilli() + int64(seconds)*1000
}

// newAssignment grants every slot of definition under fence 1. The job ticks every 10 s from the start of the test.
func (f *fixture) newAssignment(definition job.Job) *state.Assignment {
	definition.Name, definition.Cron = "j", "@every 10s"
	spec := &state.EffectiveSpec{
		Definition: state.NewDefinition(definition), TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: f.toMillis(0)},
	}
	assignment := &state.Assignment{Spec: spec, Declared: spec.Definition}
	for _, shard := range spec.ListSlotShards() {
		assignment.Grants = append(assignment.Grants, state.Grant{Shard: shard, Fence: 1})
	}
	return assignment
}

// sleepUntil advances the clock to seconds after the start, and waits until every goroutine is blocked.
func (f *fixture) sleepUntil(seconds int) {
	time.Sleep(time.Until(time.UnixMilli(f.toMillis(seconds))))
	synctest.Wait()
}

// formatRuns describes each run so far, sorted, as in "shard 0 tick 10s at 10s".
func (f *fixture) formatRuns() (lines []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, run := range f.runs {
		line := fmt.Sprintf("shard %d tick %s at %s", run.Shard, run.Scheduled.Sub(f.startTime), f.startTimes[i].Round(time.Second))
		if run.Missed > 0 {
			line += fmt.Sprint(" missed ", run.Missed)
		}
		if run.Attempt > 1 {
			line += fmt.Sprint(" attempt ", run.Attempt)
		}
		if run.Recovered {
			line += " recovered"
		}
		lines = append(lines, line)
	}
	return slices.Sorted(slices.Values(lines))
}

// getEntry returns the report entry of one shard.
func (f *fixture) getEntry(shard int) state.ReportEntry {
	entries := f.BuildReport("j").Entries
	return entries[slices.IndexFunc(entries, func(entry state.ReportEntry) bool { return slices.Contains(entry.Shards, shard) })]
}

func waitForCancellation(ctx context.Context, _ job.Run) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func (f *fixture) ID() string { return "node" }

func (f *fixture) LoadResults(context.Context, state.ResultQuery) ([]job.Result, error) {
	return []job.Result{}, nil
}

func (f *fixture) LoadOutcomes(context.Context, string, string, job.Millis) ([]job.Result, error) {
	return nil, nil
}

func (f *fixture) RequestPermit(_ state.Permit, onGrant func()) (release func()) {
	go onGrant()
	return func() {}
}

func (f *fixture) OpenTaskShard(string, int) TaskStore { return nil }
