package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardcron/shardcron/job"
)

// newLogger logs to standard error. slog's text handler quotes terminal control characters.
func (a *app) newLogger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.jsonOutput {
		return slog.New(slog.NewJSONHandler(jsonEscaper{a.stderr.writer}, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr.writer, options))
}

// newRunLogger logs each attempt with its output, which is otherwise lost if there is no history database.
func newRunLogger(log *slog.Logger) job.Listener {
	return func(e job.Event) {
		if e.Kind == job.NodeJoined {
			log.Info("joined the cluster", "namespace", e.Namespace, "node", e.Node)
		}
		if e.Kind != job.RunFinished {
			return
		}
		level := slog.LevelInfo
		fields := []slog.Attr{
			slog.String("job", e.Run.Job), slog.String("shard", job.FormatShard(e.Run.Shard)), slog.String("key", e.Run.Key),
			slog.String("outcome", string(e.Outcome)), slog.String("duration", formatDuration(e.Time.Sub(e.Started))),
		}
		if e.Reason != "" {
			fields = append(fields, slog.String("reason", e.Reason))
		}
		if e.Output != "" {
			fields = append(fields, slog.String("output", e.Output))
		}
		if e.Outcome == job.Failed {
			level = slog.LevelError
		}
		log.LogAttrs(context.Background(), level, "run finished", fields...)
	}
}

// runLogFilter drops the scheduler's per-run log records, which would duplicate those of newRunPrinter.
type runLogFilter struct{ slog.Handler }

func (f runLogFilter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return runLogFilter{f.Handler.WithAttrs(attrs)}
}

func (f runLogFilter) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "key" {
			return nil
		}
	}
	return f.Handler.Handle(ctx, record)
}

func newRunPrinter(p *printer) job.Listener {
	return func(e job.Event) {
		if e.Kind != job.RunFinished {
			return
		}
		outcome := p.applyStyle(getStateStyle(string(e.Outcome)), string(e.Outcome))
		subject := "shard " + job.FormatShard(e.Run.Shard)
		if e.Run.TaskID != "" {
			subject = "task " + escapeControls(e.Run.TaskID)
		}
		line := fmt.Sprintf("%s  %s %s %s after %s", e.Time.Local().Format(time.TimeOnly), escapeControls(e.Run.Job),
			subject, outcome, formatDuration(e.Time.Sub(e.Started)))
		line += includeIf(e.Reason != "", ": "+escapeControls(e.Reason))
		p.writeRaw(line + "\n" + indentLines("          ", e.Output))
	}
}
