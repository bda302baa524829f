package main

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the history's driver
	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/telemetry"
)

// scrapeInterval is short so that every measurement includes a scrape.
const scrapeInterval = 3 * time.Second

// newScheduler turns on telemetry or history, if that is the feature under test.
func (n *Node) newScheduler(config shardcron.Config) (*shardcron.Scheduler, error) {
	switch n.config.Feature {
	case featureTelemetry:
		return newTelemetryScheduler(config)
	case featureHistory:
		db, err := sql.Open("pgx", n.config.PostgresURL)
		if err != nil {
			return nil, err
		}
		if n.history, err = history.Start(db, history.Postgres, history.Config{}); err != nil {
			return nil, err
		}
		config.Listeners = append(config.Listeners, n.history.Listen)
	}
	return shardcron.New(config)
}

// newTelemetryScheduler creates a span for every run, and collects and scrapes the metrics.
func newTelemetryScheduler(config shardcron.Config) (*shardcron.Scheduler, error) {
	metrics, err := telemetry.NewMetrics(telemetry.Config{})
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	config.Middleware = append(config.Middleware, telemetry.Tracing(provider))
	config.Listeners = append(config.Listeners, metrics.Listen)
	s, err := shardcron.New(config)
	if err != nil {
		return nil, err
	}
	metrics.Observe(s)
	registry := prometheus.NewRegistry()
	go func() {
		for range time.Tick(scrapeInterval) {
			if _, err := registry.Gather(); err != nil {
				slog.Error("the scrape failed", "error", err)
			}
		}
	}()
	return s, registry.Register(metrics)
}

func migrateHistory(ctx context.Context, url string) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	defer db.Close()
	return history.Migrate(ctx, db, history.Postgres)
}
