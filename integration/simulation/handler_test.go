package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/job"
)

// handlerProfile holds the probability of each handler behavior, per call.
type handlerProfile struct {
	slowRate, ignoreCancelRate, failureRate, yieldRate, checkpointRate, resultRate float64
}

var errInjected = errors.New("injected failure")

// simulateWork implements every handler and hook. After fault injection ends it succeeds immediately.
func (p *process) simulateWork(ctx context.Context, run job.Run) error {
	s := p.simulator
	r := newRand(s.seed, fmt.Sprintln(p.name, run.Job+run.TaskID, run.Scheduled.UnixMilli(), run.Shard, p.countCall(run)))
	profile := s.handlerProfile
	if drawBool(r, profile.resultRate) {
		p.exchangeResults(ctx, run)
	}
	if s.faultsEnded.Load() || run.Data[immediateKey] != "" {
		return nil
	}
	duration := pickDuration(r, 0, pickOne(r, 0, 20*time.Millisecond, 400*time.Millisecond))
	if drawBool(r, profile.slowRate) {
		duration = pickDuration(r, time.Second, maxRunDuration)
	}
	usesCheckpoint := drawBool(r, profile.checkpointRate) && run.TaskID == ""
	if usesCheckpoint {
		if err := p.observer.LoadCheckpoint(ctx, run); err != nil {
			return err
		}
	}
	cancelled, yieldRequested := ctx.Done(), run.Wanted()
	if drawBool(r, profile.ignoreCancelRate) {
		cancelled = nil
	}
	if !drawBool(r, profile.yieldRate) {
		yieldRequested = nil
	}
	var result error
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-yieldRequested:
		result = job.ErrYield
	case <-cancelled:
		result = context.Cause(ctx)
	case <-p.ctx.Done():
	}
	p.waitWhileFrozen()
	if usesCheckpoint {
		if err := p.observer.SaveCheckpoint(ctx, run); err != nil {
			return err
		}
	}
	if result != nil || !drawBool(r, profile.failureRate) {
		return result
	}
	if drawBool(r, 0.1) {
		panic(errInjected)
	}
	return pickOne(r, errInjected, errInjected, errInjected, job.ErrNoRetry, job.ErrSkip, job.ErrYield)
}

// exchangeResults sets a result and reads all that run can. It ignores errors, since the checker uses what was set and read.
func (p *process) exchangeResults(ctx context.Context, run job.Run) {
	_ = p.observer.SetResult(ctx, run)
	for _, source := range job.ListResultSources(run) {
		_ = p.observer.ReadResults(ctx, run, source)
	}
}

const maxRunDuration = 7 * time.Second

// countCall counts the calls with a run's key, so that a repeat behaves differently.
func (p *process) countCall(run job.Run) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callCounts[run.Key]++
	return p.callCounts[run.Key]
}

// handleRun records a call of simulateWork. A process that is frozen just after its lease check starts the run when it resumes.
func (p *process) handleRun(ctx context.Context, run job.Run) error {
	p.waitWhileFrozen()
	return p.observer.WrapHandler(p.simulateWork)(ctx, run)
}

func (p *process) handleAfterHook(ctx context.Context, run job.Run, results []job.Result) error {
	p.waitWhileFrozen()
	return p.observer.WrapAfterHook(func(ctx context.Context, run job.Run, _ []job.Result) error {
		return p.simulateWork(ctx, run)
	})(ctx, run, results)
}
