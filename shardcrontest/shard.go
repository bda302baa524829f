package shardcrontest

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Shard is the scheduler's side of one shard. The zero value is ready, and its methods are safe
// to call from any goroutine, the handler's included.
type Shard struct {
	mu              sync.Mutex
	checkpoint      []byte
	output          string
	progress        job.Progress
	result          []byte
	upstreamResults map[string][]job.Result
	owner           *owner
}

// owner is one grant of the shard.
type owner struct {
	fence          int64
	yieldRequested chan struct{}
	// cancelFuncs has one entry for each call in progress.
	cancelFuncs map[context.Context]context.CancelCauseFunc
}

// Call runs handler and returns its error. Zero fields of run get defaults: the job "test" with one shard, due
// now, with a matching Key, on its first attempt and under the shard's fence.
func (s *Shard) Call(ctx context.Context, handler job.Handler, run job.Run) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	s.mu.Lock()
	currentOwner := s.ensureOwner()
	currentOwner.cancelFuncs[ctx] = cancel
	s.output = ""
	s.result = nil
	s.mu.Unlock()

	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(currentOwner.cancelFuncs, ctx)
		if s.owner == currentOwner && currentOwner.isYieldRequested() {
			s.owner = newOwner(currentOwner.fence + 1)
		}
	}()
	return handler(ctx, job.BindControl(applyRunDefaults(run, currentOwner.fence), control{s, currentOwner}))
}

// Want requests a yield: it closes Run.Wanted for the call in progress or, without one, the next call. The call
// after that is the next owner's, with a higher fence.
func (s *Shard) Want() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if currentOwner := s.ensureOwner(); !currentOwner.isYieldRequested() {
		close(currentOwner.yieldRequested)
	}
}

// Lose moves the shard to a new owner at once. A call in progress is cancelled with [job.ErrShardLost], and its
// checkpoints are rejected.
func (s *Shard) Lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cancel := range s.ensureOwner().cancelFuncs {
		cancel(job.ErrShardLost)
	}
	s.owner = newOwner(s.owner.fence + 1)
}

// Checkpoint returns the value last saved, or nil.
func (s *Shard) Checkpoint() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.checkpoint)
}

// SetCheckpoint stores a value as an earlier run would have.
func (s *Shard) SetCheckpoint(value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoint = append([]byte(nil), value...)
}

// Output returns what the latest call passed to Run.SetOutput.
func (s *Shard) Output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output
}

func (s *Shard) ensureOwner() *owner {
	if s.owner == nil {
		s.owner = newOwner(1)
	}
	return s.owner
}

func newOwner(fence int64) *owner {
	return &owner{fence: fence, yieldRequested: make(chan struct{}), cancelFuncs: map[context.Context]context.CancelCauseFunc{}}
}

func (o *owner) isYieldRequested() bool {
	select {
	case <-o.yieldRequested:
		return true
	default:
		return false
	}
}

func applyRunDefaults(run job.Run, fence int64) job.Run {
	run.Job = cmp.Or(run.Job, "test")
	run.Cause = cmp.Or(run.Cause, job.CauseSchedule)
	if run.Cause == job.CauseSchedule {
		run.Trigger = cmp.Or(run.Trigger, job.DefaultTrigger)
	}
	if run.Scheduled.IsZero() {
		run.Scheduled = time.Now().UTC().Truncate(time.Millisecond)
	}
	tick := job.FormatTickName(cmp.Or(run.Trigger, job.DefaultTrigger), run.Scheduled.UnixMilli())
	run.Key = cmp.Or(run.Key, job.FormatKey(run.Job, tick, run.Shard))
	run.Shards = cmp.Or(run.Shards, max(1, run.Shard+1))
	run.Attempt = cmp.Or(run.Attempt, 1)
	run.Fence = cmp.Or(run.Fence, fence)
	run.Data = maps.Clone(run.Data)
	return run
}

// Progress returns what a handler last gave to Run.SetProgress.
func (s *Shard) Progress() job.Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

// Result returns what the latest call passed to Run.SetResult.
func (s *Shard) Result() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.result)
}

// SetUpstreamResults sets what Run.GetUpstreamResults returns for the named job.
func (s *Shard) SetUpstreamResults(name string, results ...job.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upstreamResults == nil {
		s.upstreamResults = map[string][]job.Result{}
	}
	s.upstreamResults[name] = append([]job.Result{}, results...)
}
