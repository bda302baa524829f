package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

// formatNodeID returns the id of one of four nodes. The last of them restarts before each tick.
func formatNodeID(n, tick int) string {
	if n%4 != 3 {
		tick = 0
	}
	return fmt.Sprintf("worker-%d-%08x-8a51-4f55-9d0b-7c3e2a9b41d7", n%4, tick)
}

// recordTick emits the events of jobCount × shardCount short runs, of which one in 500 fails.
func recordTick(recorder *history.Recorder, tick, firstJob, jobCount, shardCount int) {
	for i := range jobCount * shardCount {
		start := newStartEvent(formatNodeID(i, tick), fmt.Sprintf("settle-%05d", firstJob+i/shardCount), tick, i%shardCount)
		start.Run.Shards = shardCount
		start.Time = start.Time.Add(time.Duration(firstJob*shardCount+i) * time.Microsecond)
		finish := newFinishEvent(start, job.Succeeded)
		if (i+tick)%500 == 0 {
			finish.Outcome = job.Failed
			finish.Reason = "the ledger is closed"
		}
		recorder.Listen(start)
		recorder.Listen(finish)
	}
}

// BenchmarkKeepUp offers 10,000 runs each second, an iteration a second, to a recorder with the
// default settings. Run it with -benchtime 60x.
func BenchmarkKeepUp(b *testing.B) {
	for _, dialect := range dialects {
		for _, shardCount := range []int{1000, 1} {
			b.Run(fmt.Sprintf("%s/%dx%d", dialect, 10_000/shardCount, shardCount), func(b *testing.B) {
				recorder := newTestDatabase(b, dialect).startRecorder(history.Config{})
				recordAndFlush(b, recorder, newGoneEvent("x"))
				tick, maxBacklog, startTime := 0, 0, time.Now()
				for b.Loop() {
					recordTick(recorder, tick, 0, 10_000/shardCount, shardCount)
					tick++
					time.Sleep(time.Until(startTime.Add(time.Duration(tick) * time.Second)))
					maxBacklog = max(maxBacklog, recorder.Stats().Buffered)
				}
				recordAndFlush(b, recorder)
				dropped := float64(recorder.Stats().Dropped)
				b.ReportMetric((float64(tick*10_000)-dropped)/time.Since(startTime).Seconds(), "stored/s")
				b.ReportMetric(dropped, "dropped")
				b.ReportMetric(float64(maxBacklog), "max-backlog")
			})
		}
	}
}

// BenchmarkQueries reads a million rows: 900 ticks of a 1,000-shard job and 10 of 10,000 other jobs.
func BenchmarkQueries(b *testing.B) {
	for _, dialect := range dialects {
		b.Run(string(dialect), func(b *testing.B) {
			s := newTestDatabase(b, dialect)
			recorder := s.startRecorder(history.Config{})
			for tick := range 900 {
				recordTick(recorder, tick, 0, 1, 1000)
				if tick%90 == 0 {
					recordTick(recorder, tick, 1, 10_000, 1)
				}
				if tick%30 == 29 {
					recordAndFlush(b, recorder)
				}
			}
			if dialect == history.Postgres {
				s.execSQL("VACUUM ANALYZE shardcron_runs") // as autovacuum does within a minute
			}
			const largeJob, smallJob = "settle-00000", "settle-00042"
			reader, ctx := s.newReader(), b.Context()
			benchmarkQuery := func(name string, query func() error) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						require.NoError(b, query())
					}
				})
			}
			failed, tick := []job.Outcome{job.Failed}, job.FormatTickName("default", timeAt(5).UnixMilli())
			page, err := reader.Runs(ctx, history.Filter{Until: timeAt(20)})
			require.NoError(b, err)
			deepCursor := page.Next
			for _, c := range []struct {
				name   string
				filter history.Filter
			}{
				{"all", history.Filter{}},
				{"deep-page", history.Filter{Cursor: deepCursor}},
				{"job", history.Filter{Job: largeJob}},
				{"small-job", history.Filter{Job: smallJob}},
				{"shard", history.Filter{Job: largeJob, Shard: new(7)}},
				{"absent-shard", history.Filter{Job: largeJob, Shard: new(job.AfterHook)}},
				{"tick", history.Filter{Job: largeJob, Tick: tick}},
				{"request-tick", history.Filter{Job: largeJob, Tick: "request-1"}},
				{"node", history.Filter{Node: formatNodeID(1, 0)}},
				{"node-small-job", history.Filter{Node: formatNodeID(1, 0), Job: smallJob}},
				{"node-name", history.Filter{Node: "worker-1"}},
				{"node-name-900-ids", history.Filter{Node: "worker-3"}},
				{"node-name-900-ids-failed", history.Filter{Node: "worker-3", Outcomes: failed}},
				{"node-dead", history.Filter{Node: "worker-3-00000005"}},
				{"failed", history.Filter{Outcomes: failed}},
				{"job-failed", history.Filter{Job: largeJob, Outcomes: failed}},
				{"node-failed", history.Filter{Node: formatNodeID(1, 0), Outcomes: failed}},
				{"every-outcome", history.Filter{Job: largeJob, Outcomes: history.Outcomes()}},
			} {
				benchmarkQuery(c.name, func() error {
					_, err := reader.Runs(ctx, c.filter)
					return err
				})
			}
			benchmarkQuery("one", func() error {
				_, err := reader.Run(ctx, deepCursor)
				return err
			})
			benchmarkQuery("grid", func() error {
				_, err := reader.Grid(ctx, largeJob, 0)
				return err
			})
			benchmarkQuery("durations", func() error {
				_, err := reader.Durations(ctx, largeJob, 0)
				return err
			})
		})
	}
}
