package history

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// markRepaired sets [Record.Repaired] on records. It queries only the ticks of runs that did not complete.
func (r *Reader) markRepaired(ctx context.Context, s session, records []Record) error {
	const ticksPerQuery = 100 // SQLite limits a compound SELECT to 500 terms
	type jobTick struct {
		job string
		at  int64
	}
	failuresByKey := map[string][]*Record{}
	shardsByTick := map[jobTick][]any{}
	for i := range records {
		if record := &records[i]; record.Passed > 1 && record.Outcome == job.Blocked {
			if err := r.markSpanRepaired(ctx, s, record); err != nil {
				return err
			}
		} else if record.Passed <= 1 && (record.Outcome.NeedsRepair() || record.Outcome == Lost || record.Outcome == job.Blocked) {
			failuresByKey[record.Key] = append(failuresByKey[record.Key], record)
			tick := jobTick{record.Job, toMicros(record.Scheduled)}
			shardsByTick[tick] = append(shardsByTick[tick], record.Shard)
		}
	}
	selectClause := "SELECT job, tick, shard, fence, at_us FROM " + s.formatTableWithIndex("shardcron_runs", "tick")
	for ticks := range slices.Chunk(slices.Collect(maps.Keys(shardsByTick)), ticksPerQuery) {
		var selects []string
		var args []any
		for _, tick := range ticks {
			where := r.matchNamespace().and("job = ? AND through_us = ? AND outcome = ?", tick.job, tick.at, string(job.Succeeded)).
				andIn("shard", shardsByTick[tick])
			selects = append(selects, selectClause+where.sql)
			args = append(args, where.args...)
		}
		var name, tick string
		var success cellRecord
		targets := []any{&name, &tick, &success.shard, &success.fence, &success.at}
		err := s.forEachRow(ctx, strings.Join(selects, " UNION ALL "), args, targets, func() {
			for _, failure := range failuresByKey[job.FormatKey(name, tick, int(success.shard))] {
				if success.isAfter(&cellRecord{at: toMicros(failure.Started), fence: failure.Fence}) {
					failure.Repaired = true
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// markSpanRepaired sets [Record.Repaired] on a span of blocked ticks, if its shard has a success for each.
func (r *Reader) markSpanRepaired(ctx context.Context, s session, span *Record) error {
	where := r.matchNamespace().and("job = ? AND through_us >= ? AND through_us <= ? AND shard = ? AND outcome = ?",
		span.Job, toMicros(span.Scheduled), toMicros(span.Through), span.Shard, string(job.Succeeded))
	var tick string
	var scheduled, tickCount int64
	err := s.forEachRow(ctx, "SELECT DISTINCT tick, through_us FROM "+s.formatTableWithIndex("shardcron_runs", "tick")+where.sql,
		where.args, []any{&tick, &scheduled}, func() {
			if tick == moveTickName(span.Tick, fromMicros(scheduled)) {
				tickCount++
			}
		})
	span.Repaired = tickCount >= span.Passed
	return err
}
