package history

import (
	"cmp"
	"hash/fnv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

const (
	maxNameBytes   = 255
	maxTickBytes   = 1 << 10
	maxReasonBytes = 4 << 10
	// rowOverheadBytes approximates a row's size in memory, excluding its reason and output.
	rowOverheadBytes = 512
	// noDuration is the took_us of a span or an unfinished attempt.
	noDuration = -1
)

// sanitizeText returns valid UTF-8 of at most maxBytes, without NUL. PostgreSQL rejects both NUL and invalid UTF-8.
func sanitizeText(text string, maxBytes int) string {
	return textfmt.Truncate(strings.ReplaceAll(textfmt.EscapeInvalidUTF8(text), "\x00", "␀"), maxBytes, "…")
}

func sanitizeName(name string) string { return sanitizeText(name, maxNameBytes) }

// runRow is a row of shardcron_runs. Times are Unix microseconds, and duration is in microseconds.
type runRow struct {
	rowKey
	namespace, job, tick, trigger, cause, node                string
	shard, shardCount, attempt, fence, missedCount, recovered int64
	scheduled, through, passedCount, due, duration            int64
	outcome, shardParam, reason, output                       string
}

// runColumns is in the order of appendValues and getScanTargets. An insert appends output and tick_hash.
const runColumns = "namespace, at_us, id, job, tick, trigger_name, cause, node, shard, shards, attempt, fence, " +
	"missed, recovered, scheduled_us, through_us, passed, due_us, took_us, outcome, shard_param, reason"

func (r *runRow) appendValues(args []any) []any {
	return append(args, r.namespace, r.at, r.id, r.job, r.tick, r.trigger, r.cause, r.node, r.shard, r.shardCount,
		r.attempt, r.fence, r.missedCount, r.recovered, r.scheduled, r.through, r.passedCount, r.due, r.duration,
		r.outcome, r.shardParam, r.reason, r.output, r.computeTickHash())
}

// getTaskID returns "" unless the row is that of a task.
func (r *runRow) getTaskID() string {
	if id, ok := job.ParseTaskTickName(r.tick); ok && r.cause == string(job.CauseTask) {
		return id
	}
	return ""
}

// computeTickHash returns the tick_hash column. A task's omits the time, so that the job index finds all its runs.
func (r *runRow) computeTickHash() int64 {
	if id := r.getTaskID(); id != "" {
		return hashTaskID(id)
	}
	return hashTickName(r.tick)
}

// hashTaskID hashes a text that is no tick's name, since that has no slash.
func hashTaskID(id string) int64 { return hashTickName("task/" + id) }

func (r *runRow) getScanTargets() []any {
	return []any{&r.namespace, &r.at, &r.id, &r.job, &r.tick, &r.trigger, &r.cause, &r.node, &r.shard, &r.shardCount,
		&r.attempt, &r.fence, &r.missedCount, &r.recovered, &r.scheduled, &r.through, &r.passedCount, &r.due, &r.duration,
		&r.outcome, &r.shardParam, &r.reason}
}

func (r *runRow) estimateBytes() int { return rowOverheadBytes + len(r.reason) + len(r.output) }

// newRunRow returns the row of a RunStarted, RunFinished or TicksPassed event, without an id.
func newRunRow(e *job.Event) *runRow {
	run := &e.Run
	r := &runRow{
		at: toMicros(e.Time), namespace: sanitizeName(e.Namespace), job: sanitizeName(run.Job), node: sanitizeName(e.Node),
		tick: sanitizeText(getLastTickName(e), maxTickBytes), trigger: sanitizeName(run.Trigger), cause: sanitizeName(string(run.Cause)),
		shard: int64(run.Shard), shardCount: int64(run.Shards), shardParam: sanitizeName(run.ShardParam),
		attempt: int64(run.Attempt), fence: run.Fence, missedCount: int64(run.Missed),
		scheduled: toMicros(run.Scheduled), through: toMicros(run.Scheduled), due: toMicros(e.Due), duration: noDuration,
		outcome: sanitizeName(string(e.Outcome)), reason: sanitizeText(e.Reason, maxReasonBytes),
		output: encodeOutput(e.Output, e.OutputOffset),
	}
	if e.Outcome == job.Succeeded {
		// The table has no column for Overran, so a success has a reason only if it overran.
		r.reason = ""
		if e.Overran {
			r.reason = cmp.Or(sanitizeText(e.Reason, maxReasonBytes), "returned after its timeout")
		}
	}
	if run.Recovered {
		r.recovered = 1
	}
	switch e.Kind {
	case job.RunStarted:
		r.outcome = string(outcomeStarted)
	case job.RunFinished:
		r.at = toMicros(e.Started)
		r.duration = max(0, e.Time.Sub(e.Started).Microseconds())
	default:
		r.passedCount = max(1, e.Count)
		r.through = max(r.scheduled, toMicros(e.Through))
	}
	return r
}

// getLastTickName returns the name of the last tick that e covers.
func getLastTickName(e *job.Event) string {
	if e.Through.After(e.Run.Scheduled) && e.Run.TaskID != "" {
		return job.FormatTaskTickName(e.Run.TaskID, e.Through.UnixMilli())
	}
	if e.Through.After(e.Run.Scheduled) && e.Run.Trigger != "" {
		return job.FormatTickName(e.Run.Trigger, e.Through.UnixMilli())
	}
	if first, last := strings.Index(e.Run.Key, "/"), strings.LastIndex(e.Run.Key, "/"); first < last {
		if e.Through.After(e.Run.Scheduled) {
			return moveTickName(e.Run.Key[first+1:last], e.Through)
		}
		return e.Run.Key[first+1 : last]
	}
	return job.FormatTickName(e.Run.Trigger, e.Run.Scheduled.UnixMilli())
}

// moveTickName returns the name that the series of an inherited tick has at scheduled. It returns any other name unchanged.
func moveTickName(tick string, scheduled time.Time) string {
	upstreamTick, isInherited := strings.CutPrefix(tick, job.DependentPrefix)
	if trigger, _, isScheduled := job.ParseTickName(upstreamTick); isInherited && isScheduled {
		return job.FormatDependentTickName(job.FormatTickName(trigger, scheduled.UnixMilli()))
	}
	return tick
}

// hashTickName shortens a tick name, which is too long to index.
func hashTickName(tick string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(tick))
	return int64(hash.Sum64())
}

func (r *runRow) toRecord(liveNodes liveNodeSet) Record {
	record := Record{
		ID: r.String(), Key: job.FormatKey(r.job, r.tick, int(r.shard)), Job: r.job, Tick: r.tick, Trigger: r.trigger,
		Cause: job.Cause(r.cause), Shard: int(r.shard), Shards: int(r.shardCount), ShardParam: r.shardParam, Node: r.node,
		Attempt: int(r.attempt), Fence: r.fence, Missed: int(r.missedCount), Recovered: r.recovered != 0,
		Scheduled: fromMicros(r.scheduled), Passed: r.passedCount, Due: fromMicros(r.due), Started: fromMicros(r.at),
		Outcome: liveNodes.resolveOutcome(r.outcome, r.node), Reason: r.reason,
		TaskID: r.getTaskID(), Overran: r.outcome == string(job.Succeeded) && r.reason != "",
	}
	record.Output, record.OutputOffset = decodeOutput(r.output)
	if record.Outcome == Lost {
		record.Reason = "its node left, died or stopped writing history before the attempt ended"
	}
	if r.passedCount > 0 {
		record.Through = fromMicros(r.through)
	}
	if r.duration != noDuration {
		record.Finished = record.Started.Add(time.Duration(r.duration) * time.Microsecond)
	}
	return record
}

// moveRow is a row of shardcron_moves.
type moveRow struct {
	rowKey
	namespace, job, from, to, reason string
	shard, fence                     int64
	// leader is the node that recorded the move. It is not stored.
	leader string
}

const moveColumns = "namespace, at_us, id, job, shard, from_node, to_node, fence, reason"

func (m *moveRow) appendValues(args []any) []any {
	return append(args, m.namespace, m.at, m.id, m.job, m.shard, m.from, m.to, m.fence, m.reason)
}

func (m *moveRow) getScanTargets() []any {
	return []any{&m.namespace, &m.at, &m.id, &m.job, &m.shard, &m.from, &m.to, &m.fence, &m.reason}
}

func (m *moveRow) estimateBytes() int { return rowOverheadBytes + len(m.reason) }

func newMoveRow(e *job.Event) *moveRow {
	return &moveRow{
		at: toMicros(e.Time), namespace: sanitizeName(e.Namespace), job: sanitizeName(e.Run.Job),
		from: sanitizeName(e.From), to: sanitizeName(e.To), reason: sanitizeText(e.Reason, maxReasonBytes),
		shard: int64(e.Run.Shard), fence: e.Run.Fence, leader: sanitizeName(e.Node),
	}
}

type nodeKey struct{ namespace, node string }

// nodeRow is a row of shardcron_nodes. Its fields only increase, so writes commute.
type nodeRow struct{ gone, droppedCount, lastDropMicros int64 }

func (n nodeRow) merge(other nodeRow) nodeRow {
	return nodeRow{max(n.gone, other.gone), max(n.droppedCount, other.droppedCount), max(n.lastDropMicros, other.lastDropMicros)}
}
