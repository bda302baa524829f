package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
)

// Timing summarizes the durations of the finished attempts of all shards and hooks at one tick.
type Timing struct {
	Scheduled time.Time `json:"scheduled"`
	Trigger   string    `json:"trigger,omitempty"`
	Attempts  int       `json:"attempts"`
	// Min, Mean and Max are nanoseconds in JSON.
	Min  time.Duration `json:"min"`
	Mean time.Duration `json:"mean"`
	Max  time.Duration `json:"max"`
}

// Durations returns the attempt durations of a job's latest ticks, oldest first. tickCount is 60 if zero, and at most [MaxLimit].
func (r *Reader) Durations(ctx context.Context, jobName string, tickCount int) ([]Timing, error) {
	tickCount, err := validateLimit("ticks", tickCount, 60, MaxLimit)
	if err != nil {
		return nil, err
	}
	timings := []Timing{}
	err = r.withReadSession(ctx, func(s session) error {
		where := r.matchRecords().and("job = ? AND took_us >= 0", sanitizeName(jobName))
		page, err := s.selectTickPage(ctx, where, job.ListTicksOptions{Limit: tickCount})
		if err != nil {
			return err
		}
		query := fmt.Sprintf("SELECT through_us, trigger_name, COUNT(*), MIN(took_us), SUM(took_us), MAX(took_us)%s "+
			"GROUP BY through_us, trigger_name ORDER BY through_us DESC, trigger_name DESC LIMIT %d", page.sql, tickCount)
		var trigger string
		var scheduled, count, minMicros, totalMicros, maxMicros int64
		targets := []any{&scheduled, &trigger, &count, &minMicros, &totalMicros, &maxMicros}
		return s.forEachRow(ctx, query, page.args, targets, func() {
			timings = append(timings, Timing{
				Scheduled: fromMicros(scheduled), Trigger: trigger,
				Attempts: int(count), Min: time.Duration(minMicros) * time.Microsecond,
				Mean: time.Duration(totalMicros/count) * time.Microsecond, Max: time.Duration(maxMicros) * time.Microsecond,
			})
		})
	})
	slices.Reverse(timings)
	return timings, err
}
