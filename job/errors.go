package job

import (
	"context"
	"errors"
	"fmt"
)

// The causes with which a handler's context is cancelled; read them with context.Cause.
var (
	ErrShardLost   = errors.New("this node may no longer own the shard")
	ErrShutdown    = errors.New("the node is shutting down")
	ErrTimeout     = errors.New("the run took longer than the job's timeout")
	ErrInterrupted = errors.New("an operator interrupted the run")
)

// Errors that a handler can return, bare or wrapped, for an outcome other than a retryable failure.
var (
	// ErrYield leaves the tick in flight. It resumes, marked Recovered, on the shard's next owner.
	ErrYield = errors.New("the run yielded")
	// ErrSkip counts the tick as skipped.
	ErrSkip = errors.New("skipped")
	// ErrNoRetry fails the run without further attempts.
	ErrNoRetry = errors.New("not retried")
)

// Veto returns middleware that skips each run for which findSkipReason returns a reason.
func Veto(findSkipReason func(ctx context.Context, run Run) (reason string)) Middleware {
	return func(next Handler) Handler {
		return func(ctx context.Context, run Run) error {
			if reason := findSkipReason(ctx, run); reason != "" {
				return fmt.Errorf("%w: %s", ErrSkip, reason)
			}
			return next(ctx, run)
		}
	}
}
