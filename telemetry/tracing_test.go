package telemetry

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/shardcron/shardcron/job"
)

func TestTracing_CreatesRootSpanPerAttempt(t *testing.T) {
	errPanic := errors.New("panic")
	for _, test := range []struct {
		handlerErr        error
		expectedStatus    sdktrace.Status
		expectedAttribute attribute.KeyValue
	}{
		{nil, sdktrace.Status{}, attribute.Int("shardcron.shard", 2)},
		{errors.New("bad\xff"), sdktrace.Status{Code: codes.Error, Description: "bad\uFFFD"}, attribute.String("shardcron.key", "k")},
		{fmt.Errorf("%w: holiday", job.ErrSkip), sdktrace.Status{}, attribute.String("shardcron.skipped", "skipped: holiday")},
		{job.ErrYield, sdktrace.Status{}, attribute.Bool("shardcron.yielded", true)},
		{errPanic, sdktrace.Status{Code: codes.Error, Description: "the handler panicked"}, attribute.String("shardcron.job", "settle")},
	} {
		spans := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		ctx, _ := provider.Tracer("").Start(t.Context(), "parent")
		var handlerSpan trace.SpanContext
		handler := Tracing(provider)(func(ctx context.Context, _ job.Run) error {
			handlerSpan = trace.SpanContextFromContext(ctx)
			if errors.Is(test.handlerErr, errPanic) {
				panic(errPanic)
			}
			return test.handlerErr
		})
		var err error
		func() {
			defer func() {
				if recover() != nil {
					err = errPanic
				}
			}()
			err = handler(ctx, job.Run{Job: "settle", Shard: 2, Key: "k"})
		}()
		require.ErrorIs(t, err, test.handlerErr)
		require.Len(t, spans.Ended(), 1)
		span := spans.Ended()[0]
		require.Equal(t, "run settle", span.Name())
		require.Equal(t, test.expectedStatus, span.Status())
		require.Contains(t, span.Attributes(), test.expectedAttribute)
		require.False(t, span.Parent().IsValid(), "the span must be a root")
		require.Equal(t, span.SpanContext(), handlerSpan)
	}
}
