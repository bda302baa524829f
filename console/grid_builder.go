package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// outcomeOverdue replaces job.Pending in the cells of a shard that is overdue.
const outcomeOverdue job.Outcome = "overdue"

// gridCell is the latest outcome of one shard at one tick. It is zero if neither etcd nor the history has one.
type gridCell struct {
	Outcome      job.Outcome `json:"outcome,omitempty"`
	Reason       string      `json:"reason,omitempty" jsonschema:"Truncated as in etcd; the history record has the full text."`
	RecordID     string      `json:"record,omitempty" jsonschema:"The id of the last record in the history."`
	AttemptCount int         `json:"attempts,omitempty"`
}

// The ranks of outcomes, by how much they say about a run.
const (
	rankUnfinalized = iota
	rankPolicySkip
	rankExecuted
)

func getEvidenceRank(outcome job.Outcome) int {
	switch {
	case outcome == job.Succeeded || outcome.NeedsRepair():
		return rankExecuted
	case outcome.IsPolicySkip() || outcome == job.Blocked:
		return rankPolicySkip
	default:
		return rankUnfinalized
	}
}

func (c gridCell) isUnhealthy() bool {
	return c.Outcome.NeedsRepair() || c.Outcome == outcomeOverdue || c.Outcome == history.Lost || c.Outcome == job.Retrying ||
		c.Outcome == job.Blocked
}

// gridColumn is one tick, with its cells by shard index.
type gridColumn struct {
	Tick       string    `json:"tick" jsonschema:"The middle part of the runs' keys."`
	Scheduled  time.Time `json:"scheduled"`
	Trigger    string    `json:"trigger,omitempty"`
	Cause      job.Cause `json:"cause"`
	ShardCount int       `json:"shards" jsonschema:"The job's shard count at the tick."`

	cells map[int]gridCell
	// isInEtcd means that data is known. queuedShards may have duplicates.
	isInEtcd     bool
	data         map[string]string
	queuedShards []int
}

// gridBuilder holds columns by tick name. It needs two sources: only etcd has the ticks that no node has started,
// and only the history has hooks and older requests.
type gridBuilder map[string]*gridColumn

// buildColumns returns the columns of both sources, oldest first. A final outcome in etcdTicks (newest first) takes
// precedence over historyGrid, which may lag or have dropped a result.
func buildColumns(etcdTicks []shardcron.TickStatus, historyGrid history.Grid) []*gridColumn {
	builder := gridBuilder{}
	builder.addEtcdTicks(etcdTicks)
	for _, tick := range historyGrid.Ticks {
		cells := builder.ensureColumn(gridColumn{
			Tick: tick.Tick, Scheduled: tick.Scheduled, Trigger: tick.Trigger, Cause: tick.Cause, ShardCount: tick.Shards,
		}).cells
		for i, record := range tick.Cells {
			existing, updated := cells[historyGrid.Shards[i]], gridCell{Outcome: record.Outcome, RecordID: record.ID, AttemptCount: record.Attempts}
			switch {
			case updated.Outcome == "":
				continue
			case updated.Outcome == existing.Outcome, getEvidenceRank(existing.Outcome) >= max(rankPolicySkip, getEvidenceRank(updated.Outcome)):
				updated.Outcome, updated.Reason = existing.Outcome, existing.Reason
			}
			cells[historyGrid.Shards[i]] = updated
		}
	}
	return slices.SortedFunc(maps.Values(builder), func(a, b *gridColumn) int {
		return cmp.Or(a.Scheduled.Compare(b.Scheduled), cmp.Compare(a.Tick, b.Tick))
	})
}

// addEtcdTicks adds ticks, which are newest first. A scheduled tick has its effective outcomes already, so its reruns replace only
// unknown ones. Any other tick has one entry per request, and a later one replaces a cell only if it was executed.
func (b gridBuilder) addEtcdTicks(ticks []shardcron.TickStatus) {
	for _, tick := range slices.Backward(ticks) {
		for _, result := range tick.Results {
			isRerun := tick.Cause == job.CauseRerun
			if isRerun && result.Outcome.IsPolicySkip() {
				continue // even if the cell is empty: the outcome of the original run may only have expired from etcd
			}
			column := b.ensureColumn(gridColumn{
				Tick: tick.Tick, Scheduled: tick.Scheduled, Trigger: tick.Trigger, Cause: tick.Cause, ShardCount: tick.Shards,
			})
			column.isInEtcd, column.data = true, tick.Data
			if isRerun && slices.Contains([]job.Outcome{job.Pending, status.InFlight, job.Retrying}, result.Outcome) {
				column.queuedShards = append(column.queuedShards, result.Shard)
			}
			existing := column.cells[result.Shard].Outcome
			if existing == "" || existing == job.Unknown || existing == job.Pending && !isRerun || column.Cause != job.CauseSchedule && getEvidenceRank(result.Outcome) == rankExecuted {
				column.cells[result.Shard] = gridCell{Outcome: result.Outcome, Reason: result.Reason}
			}
		}
	}
}

// ensureColumn adds column unless its tick is present, and returns the tick's column.
func (b gridBuilder) ensureColumn(column gridColumn) *gridColumn {
	if b[column.Tick] == nil {
		column.cells = map[int]gridCell{}
		b[column.Tick] = &column
	}
	return b[column.Tick]
}
