package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
)

// Shard 0 is held while the hook and shard 1 fail more often than their states can record.
func TestHooks_LoseNoOutcomeWhenAShardIsFarBehind(t *testing.T) {
	for name, failingShard := range map[string]int{"before hook": shardcron.BeforeHook, "shard": 1} {
		t.Run(name, func(t *testing.T) {
			runFixture(t, func(t *testing.T, f *fixture) {
				const tickCount = 820
				released, outcomesByMinute := make(chan struct{}), map[int][2]shardcron.Outcome{}
				handler := func(_ context.Context, run shardcron.Run) error {
					if run.Shard == 0 {
						<-released
					}
					if run.Shard == failingShard && run.Scheduled.Minute()%2 == 0 {
						return errors.New("the database is down")
					}
					return nil
				}
				j := shardcron.Job{Name: "a", Cron: "* * * * *", Shards: 2, Misfire: shardcron.MisfireAll, Before: handler}
				j.After = func(_ context.Context, run shardcron.Run, results []shardcron.Result) error {
					outcomesByMinute[int(run.Scheduled.Sub(f.startTime).Minutes())] = [2]shardcron.Outcome{results[0].Outcome, results[1].Outcome}
					return nil
				}
				f.AddNode(shardcron.Config{Logger: slog.New(slog.DiscardHandler)}, func(s *shardcron.Scheduler) error { return s.Register(j, handler) })
				f.Advance(tickCount * time.Minute)
				close(released)
				f.Advance(5 * time.Minute)
				for minute := 1; minute <= tickCount; minute++ {
					expected := [2]shardcron.Outcome{shardcron.Succeeded, shardcron.Succeeded}
					if minute%2 == 0 && failingShard == 1 {
						expected[1] = shardcron.Failed
					} else if minute%2 == 0 {
						expected = [2]shardcron.Outcome{} // no shard ran
					}
					require.Equal(t, expected, outcomesByMinute[minute], "minute %d", minute)
				}
			})
		})
	}
}
