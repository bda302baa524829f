package check

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Observer records the handler calls and events of one process.
type Observer struct {
	Process string
	// Record must be safe for concurrent use, and must not buffer: the process may be killed as soon as it returns.
	Record func(Observation)

	callCount, saveCount atomic.Int64
}

// WrapHandler wraps a handler or a before hook. It is also a [job.Middleware].
func (o *Observer) WrapHandler(next job.Handler) job.Handler {
	return func(ctx context.Context, run job.Run) error {
		return o.recordCall(ctx, run, nil, func(ctx context.Context) error { return next(ctx, run) })
	}
}

// WrapAfterHook wraps an after hook.
func (o *Observer) WrapAfterHook(next func(context.Context, job.Run, []job.Result) error) func(context.Context, job.Run, []job.Result) error {
	return func(ctx context.Context, run job.Run, results []job.Result) error {
		return o.recordCall(ctx, run, results, func(ctx context.Context) error { return next(ctx, run, results) })
	}
}

// Listen is a [job.Listener].
func (o *Observer) Listen(event job.Event) {
	if event.Kind != job.RunStarted {
		o.Record(Observation{Kind: EventEmitted, Process: o.Process, At: time.Now(), Event: &event})
	}
}

func (o *Observer) recordCall(ctx context.Context, run job.Run, results []job.Result, invoke func(context.Context) error) error {
	callID := o.callCount.Add(1)
	o.Record(Observation{Kind: Started, Process: o.Process, At: time.Now(), CallID: callID, Run: &run, Results: results})
	stop := context.AfterFunc(ctx, func() {
		o.Record(Observation{Kind: Cancelled, Process: o.Process, At: time.Now(), CallID: callID, Text: context.Cause(ctx).Error()})
	})
	end := Observation{Kind: Ended, Process: o.Process, CallID: callID, Outcome: job.Failed, Text: "panic"}
	defer func() {
		stop()
		end.At = time.Now()
		end.TimedOut = errors.Is(context.Cause(ctx), job.ErrTimeout)
		o.Record(end)
	}()
	err := invoke(context.WithValue(ctx, callIDKey{}, callID))
	switch {
	case err == nil:
		end.Outcome, end.Text = job.Succeeded, ""
	case errors.Is(err, job.ErrYield):
		end.Outcome, end.Text = job.Yielded, ""
	case errors.Is(err, job.ErrSkip):
		end.Outcome, end.Text = job.Skipped, err.Error()
	default:
		end.Text = err.Error()
	}
	return err
}
