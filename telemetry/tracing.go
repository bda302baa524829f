package telemetry

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/shardcron/shardcron/job"
)

// Tracing returns middleware that wraps each attempt in a new root span, which the handler's context carries. A nil provider
// selects OpenTelemetry's global provider.
func Tracing(provider trace.TracerProvider) job.Middleware {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer("github.com/shardcron/shardcron/telemetry")
	return func(next job.Handler) job.Handler {
		return func(ctx context.Context, run job.Run) (err error) {
			ctx, span := tracer.Start(ctx, "run "+run.Job, trace.WithNewRoot(), trace.WithAttributes(buildRunAttributes(&run)...))
			returned := false
			defer func() {
				if returned {
					recordResult(ctx, span, err)
				} else {
					span.SetStatus(codes.Error, "the handler panicked") // not recovered, which preserves the panic's stack
				}
				span.End()
			}()
			err = next(ctx, run)
			returned = true
			return err
		}
	}
}

// buildRunAttributes omits parameters and data, which may be confidential.
func buildRunAttributes(run *job.Run) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("shardcron.job", run.Job),
		attribute.String("shardcron.key", run.Key),
		attribute.String("shardcron.trigger", run.Trigger),
		attribute.String("shardcron.cause", string(run.Cause)),
		attribute.String("shardcron.scheduled", run.Scheduled.Format(time.RFC3339Nano)),
		attribute.Int("shardcron.shard", run.Shard),
		attribute.Int("shardcron.shards", run.Shards),
		attribute.Int("shardcron.attempt", run.Attempt),
		attribute.Int("shardcron.missed", run.Missed),
		attribute.Bool("shardcron.recovered", run.Recovered),
		attribute.Int64("shardcron.fence", run.Fence),
	}
}

func recordResult(ctx context.Context, span trace.Span, err error) {
	if cause := context.Cause(ctx); cause != nil {
		span.SetAttributes(attribute.String("shardcron.cancelled", cause.Error()))
	}
	if err == nil {
		return
	}
	// Invalid UTF-8 would make the exporter reject its whole batch.
	text := strings.ToValidUTF8(err.Error(), "\uFFFD")
	switch {
	case errors.Is(err, job.ErrSkip):
		span.SetAttributes(attribute.String("shardcron.skipped", text))
	case errors.Is(err, job.ErrYield):
		span.SetAttributes(attribute.Bool("shardcron.yielded", true))
	default:
		span.SetStatus(codes.Error, text)
	}
}
