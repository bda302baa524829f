package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// DescribeJob returns the full status of a job, which must be in snapshot.
func DescribeJob(snapshot *state.Snapshot, name string) *status.Detail {
	v := newJobView(snapshot, name)
	detail := &status.Detail{
		Job: v.summarize(), Override: v.Settings.Override, WaitingFor: v.listCutoverBlockers(), Damage: v.DecodeErrors,
		ShardStates: append([]status.Shard{}, v.shards...), Declared: v.Declared != nil, Format: snapshot.Format,
		HasEligibleNode: v.hasEligibleNode, Triggers: []status.Trigger{}, Requests: []status.Ticket{}, Replies: []status.Reply{},
	}
	for _, request := range v.Requests {
		detail.Requests = append(detail.Requests, NewTicket(name, request))
	}
	for _, reply := range v.Replies {
		detail.Replies = append(detail.Replies, NewReply(name, reply))
	}
	if v.desired == nil {
		return detail
	}
	detail.Definition, detail.Origin = v.desired.Job, v.SourceDefinition().Job
	detail.Dependents = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.spec.Dependents, v.spec.Downstream))))
	if v.Plan != nil {
		detail.BeforeCutover = toTime(v.Plan.PriorLastRun.Scheduled)
	}
	detail.Differences = listDifferences(detail.Origin, detail.Override.Apply(detail.Origin))
	for _, trigger := range v.desired.AllTriggers() {
		triggerStatus := status.Trigger{Trigger: trigger, Next: []time.Time{}}
		if timetable, err := v.CompileTimetable(trigger, v.now); err == nil {
			triggerStatus = status.NewTrigger(trigger, timetable, snapshot.Now)
		}
		triggerStatus.Paused = v.isPaused(trigger.Name, allShards)
		detail.Triggers = append(detail.Triggers, triggerStatus)
	}
	return detail
}

// SummarizeJob returns the summary status of a job, which must be in snapshot.
func SummarizeJob(snapshot *state.Snapshot, name string) status.Job {
	return newJobView(snapshot, name).summarize()
}

// NewTicket converts a stored request of the named job to its read model.
func NewTicket(name string, r state.Request) status.Ticket {
	return status.Ticket{
		Job: name, ID: r.Revision, Cause: r.Cause, Tick: r.Tick, Trigger: r.Trigger,
		Scheduled: toTime(r.Scheduled), Created: toTime(r.Created), Data: r.Data, Shards: r.Shards, Withdrawn: r.Withdrawn,
	}
}

// NewReply converts a stored reply of the named job to its read model.
func NewReply(name string, r state.Reply) status.Reply {
	return status.Reply{Ticket: NewTicket(name, r.Request), Results: r.Shards}
}

func (v *jobView) summarize() status.Job {
	summary := status.Job{
		Name: v.Name, Stored: v.Settings.Stored != nil, Overridden: v.Settings.Override != nil,
		Version: v.Settings.ChangedAt, Pending: len(v.Requests),
	}
	for _, pause := range v.Settings.Pauses {
		if pause.IsActive() {
			if pause.Shard != nil {
				pause.Shard = new(*pause.Shard) // the caller must not get a pointer into cached records
			}
			summary.Pauses = append(summary.Pauses, status.Pause{Trigger: pause.Trigger, Shard: pause.Shard, Since: toTime(pause.From)})
		}
	}
	if desired := v.desired; desired != nil {
		summary.Group, summary.Description = desired.Group, desired.Description
		summary.Handler = desired.Handler
		if summary.Shards = desired.Shards; desired.Broadcast {
			summary.Shards, summary.Broadcast = len(v.slots), true
		}
		summary.Schedule = formatSchedule(desired)
		nextTick := job.Millis(state.Never)
		for _, timeline := range v.timelines {
			nextTick = min(nextTick, v.findNextUnpausedTick(timeline, allShards, v.now-timeline.Spread))
		}
		summary.Next = toTime(nextTick)
		v.aggregateShards(&summary)
		if summary.Created = toTime(v.spec.CreatedAt); desired.Deadline > 0 && v.Plan != nil {
			scheduled, isIncomplete := v.findDeadlineMiss()
			summary.DeadlineMissed, summary.PastDeadline = toTime(scheduled), isIncomplete
		}
		if v.isWaitingForFormat() {
			summary.Problem = state.DescribeFormatWait(v.snapshot.Nodes, v.Declared.RequiredFormat())
		}
	}
	unresolvedCount, oldest := v.ledger.CountUnresolved()
	summary.Unresolved, summary.OldestUnresolved = unresolvedCount, toTime(oldest)
	summary.Blocked, summary.BlockedTicks = countBlocked(v.ledger)
	if v.IsQueue() && v.desired != nil {
		v.summarizeQueue(&summary)
	}
	summary.State, summary.Summary = v.computeJobState(&summary)
	if summary.State == status.Finished {
		summary.Expires = toTime(v.Plan.GetExpiryTime())
	}
	if summary.State == status.Paused || summary.State == status.Deleting {
		summary.Next, summary.OverdueSince = time.Time{}, time.Time{}
	}
	return summary
}

// hasFinalizedRun reports whether any shard of the current shard epoch has finalized a run.
func (v *jobView) hasFinalizedRun() bool {
	return slices.ContainsFunc(v.shards, func(s status.Shard) bool { return s.Shard >= 0 && s.Last.Outcome != "" })
}

func (v *jobView) aggregateShards(summary *status.Job) {
	var latest state.LastRun
	if v.Plan != nil {
		summary.Problem = v.Plan.Problem
		summary.Counts = v.Plan.PriorCounts
		latest = v.Plan.PriorLastRun
	}
	priorSuccessTime, successTime := latest.LastSuccessTime(), job.Millis(state.Never)
	if v.hasFinalizedRun() {
		latest = state.LastRun{}
	}
	for i := range v.shards {
		shard, run := &v.shards[i], v.states[i].LastRun
		if isRunning(shard) {
			summary.Running += max(1, v.states[i].GetTaskActivity().RunningCount)
		}
		if shard.State == status.Quarantined {
			summary.Quarantined = append(summary.Quarantined, shard.Shard)
		}
		if isStuck(shard) {
			summary.Stuck++
		}
		if since := shard.OverdueSince; !since.IsZero() && (summary.OverdueSince.IsZero() || since.Before(summary.OverdueSince)) {
			summary.OverdueSince = since
		}
		if shard.Shard < 0 && !run.Outcome.IsFailure() {
			continue // a hook's run is reported only if it failed
		}
		isWorse := run.Outcome != job.Succeeded && !latest.Outcome.IsFailure() || run.Overran && latest.Outcome == job.Succeeded
		if run.Scheduled > latest.Scheduled || run.Scheduled == latest.Scheduled && isWorse {
			latest = run
		}
		if shard.Shard >= 0 {
			summary.Counts = summary.Counts.Plus(shard.Counts)
			successTime = min(successTime, cmp.Or(run.LastSuccessTime(), priorSuccessTime))
		}
	}
	summary.Last, summary.LastSuccess = newLastRun(latest), toTime(successTime)
}

// computeJobState returns the first state that applies to the job, and its description.
func (v *jobView) computeJobState(summary *status.Job) (status.State, string) {
	hasNode := v.hasEligibleNode || slices.ContainsFunc(v.shards, status.Shard.HasLiveOwner)
	blockers := v.listCutoverBlockers()
	switch {
	case len(v.DecodeErrors) > 0:
		return status.Damaged, "damaged"
	case v.Settings.Deleted:
		return status.Deleting, "being deleted"
	case len(summary.Quarantined) > 0:
		return status.Quarantined, "quarantined: " + formatShards(summary.Quarantined)
	case summary.Stuck > 0:
		return status.Stuck, "stuck" + v.formatShardSuffix(v.filterShards(isStuck))
	case v.Plan == nil && v.isWaitingForFormat():
		return status.NoNode, "waiting for a format upgrade"
	case !slices.ContainsFunc(v.shards, func(s status.Shard) bool { return s.Shard >= 0 && s.State != status.Paused }):
		return status.Paused, "paused"
	case v.findMissingUpstream() != "":
		return status.NoUpstream, "its upstream job " + quoteName(v.findMissingUpstream()) + " does not exist"
	case len(blockers) > 0 && hasNode:
		return status.Cutover, "cutover waiting for " + formatShards(blockers)
	case !summary.OverdueSince.IsZero():
		text := "overdue by " + formatDuration(v.snapshot.Now.Sub(summary.OverdueSince))
		if !hasNode {
			return status.Overdue, text + ": no node has it"
		}
		return status.Overdue, text + v.formatShardSuffix(v.listShardsInState(status.Overdue))
	}
	isFinished := v.isFinished()
	unschedulable, unassigned := v.listShardsInState(status.NoNode), v.listShardsInState(status.Placing)
	failing := v.filterShards(func(s *status.Shard) bool { return s.State != status.Paused && v.isFailing(s) })
	switch {
	case !isFinished && len(unschedulable) > 0:
		return status.NoNode, "no node has it" + v.formatShardSuffix(unschedulable)
	case !isFinished && len(unassigned) > 0:
		return status.Placing, "waiting to be placed" + v.formatShardSuffix(unassigned)
	case len(failing) > 0, !v.hasFinalizedRun() && v.isUnresolved(summary.Last, allShards): // after a cutover, Last is the prior epoch's
		return status.Failing, "failing" + v.formatShardSuffix(failing)
	case v.Queue.FailedCount > 0:
		return status.Incomplete, "incomplete: " + textfmt.FormatCount(v.Queue.FailedCount, "failed task")
	case summary.Unresolved > 0:
		return status.Incomplete, "incomplete: " + textfmt.FormatCount(summary.Unresolved, "unresolved run")
	case summary.PastDeadline:
		return status.PastDeadline, "past its deadline"
	case summary.Running > 0:
		return status.Running, "running" + v.formatShardSuffix(v.filterShards(isRunning))
	case isFinished:
		return status.Finished, "finished"
	case len(v.desired.AllTriggers()) > 0 || v.desired.Queue != nil:
		return status.OK, "ok"
	case v.desired.DependsOn != "":
		return status.OnRequest, "runs after " + strings.Join(v.desired.ListUpstreams(), ", ")
	default:
		return status.OnRequest, "on request"
	}
}

// isFinished reports whether the job has triggers, and no shard will ever have another tick.
func (v *jobView) isFinished() bool {
	for _, timeline := range v.timelines {
		for _, shardState := range v.states {
			if timeline.Next(timeline.GetConfirmedProgress(shardState).Cursor) != state.Never {
				return false
			}
		}
	}
	return len(v.spec.TriggerStartTimes) > 0 && v.desired.DependsOn == "" && len(v.Requests) == 0
}

// formatShardSuffix lists shards after a colon. It returns "" for none or all of the job's shards.
func (v *jobView) formatShardSuffix(shards []int) string {
	if len(shards) == 0 || len(shards) == len(v.shards) {
		return ""
	}
	return ": " + formatShards(shards)
}
