package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// runKey identifies a run within its job.
type runKey struct {
	tickName string
	shard    int
}

// expectedRun is what a job's failure records must say of one run.
type expectedRun struct {
	scheduled job.Millis
	// outcome is that of the latest executed attempt, or Skipped if the before hook or a quarantine blocked the run.
	outcome    job.Outcome
	isResolved bool
	// isLegacy means that outcome was stored under format 1, and isScheduled that it came from a trigger, not a request.
	isLegacy, isScheduled bool
	// isUnknown means that format 1 discarded the outcome or its order, so the run may be listed or not.
	isUnknown bool
}

func (r *expectedRun) isUnresolved() bool { return r.outcome != job.Succeeded && !r.isResolved }

// failureModel holds a job's outcomes run by run. It is built from events, shard states and the commands of operators and joins. It
// reads neither ledgers nor the outcomes that owners write to outboxes.
type failureModel struct {
	runs map[runKey]*expectedRun
	// skips holds the scheduled times of the runs that a policy did not run and that RerunFailures can select.
	skips map[runKey]job.Millis
	// successes holds each run's stored successes, and traces the ticks that a join recorded in place of a request, both in order.
	successes map[runKey][]storedSuccess
	traces    []state.RunRange
	// rerunEpochs holds the runs whose rerun is requested. rerunCredits counts such requests less the reruns enqueued for them.
	rerunEpochs  map[runKey]int64
	rerunCredits map[runKey]int
	plan         *state.Plan
	ticks        []tick
	grants       map[grant]*grantLog
	// plans holds all plans so far, and droppedTriggers the trigger versions that they dropped under format 1.
	plans           []*state.Plan
	droppedTriggers []state.RetiredTrigger
	// settingsChangedAt is that of the stored settings, which the plan may not include yet.
	settingsChangedAt job.Millis
	// minShardCount and maxShardCount bound the shard counts of the plans so far.
	minShardCount, maxShardCount int
}

// getSeriesName returns the part of a tick's name that it shares with the other ticks of its trigger, or "" for a manual run.
func getSeriesName(tickName string) string {
	rest := strings.TrimPrefix(tickName, dependentTickPrefix)
	if trigger, _, ok := job.ParseTickName(rest); ok {
		return tickName[:len(tickName)-len(rest)] + trigger
	}
	return ""
}

func (m *failureModel) applyPlan(j *jobHistory, plan *state.Plan) {
	if m.plan != nil && m.plan.Format < state.Format2 && plan.Format < state.Format2 && plan.ShardEpoch != m.plan.ShardEpoch {
		m.markLegacyRunsUnknown(func(_ runKey, r *expectedRun) bool { return r.isScheduled })
	}
	for _, slot := range plan.Slots {
		g := grant{slot.Shard, slot.Fence}
		if slot.Owner != "" && m.grants[g] != nil {
			continue
		}
		if plan.Format < state.Format2 {
			m.markCompactedRunsUnknown(slot.Shard, &slot.State)
		}
		if slot.Owner != "" {
			m.grants[g] = j.ensureGrantLog(g)
			m.grants[g].initial, m.grants[g].format = slot.State.Counts, slot.State.Format
		}
	}
	m.plans = append(m.plans, plan)
	if m.plan != nil && plan.Format < state.Format2 {
		for _, retired := range m.plan.RetiredTriggers {
			if !slices.ContainsFunc(plan.RetiredTriggers, func(r state.RetiredTrigger) bool {
				return r.Trigger.Name == retired.Trigger.Name && r.Since == retired.Since
			}) {
				m.droppedTriggers = append(m.droppedTriggers, retired)
				m.markLegacyRunsUnknown(func(key runKey, r *expectedRun) bool { // an outcome range does not list its ticks
					return r.isScheduled && getSeriesName(key.tickName) == retired.Trigger.Name && r.scheduled > retired.Since
				})
			}
		}
	}
	m.plan, m.minShardCount, m.maxShardCount = plan, min(m.minShardCount, plan.Definition.Shards), max(m.maxShardCount, plan.Definition.Shards)
}

func (m *failureModel) applyReport(w Write, report *state.Report) {
	for _, entry := range report.Entries {
		for _, shard := range entry.Shards {
			log := m.grants[grant{shard, entry.Fence}]
			if log == nil { // the grant was for a deleted job
				continue
			}
			isLegacy := log.format < state.Format2
			for _, f := range log.takeStored(&entry.State) {
				m.applyFinalization(f, isLegacy)
				if key := (runKey{parseTickName(&f.Run), shard}); f.Outcome == job.Succeeded {
					m.successes[key] = append(m.successes[key], storedSuccess{&f.Run, w})
				}
			}
			if log.format = entry.State.Format; isLegacy {
				m.markCompactedRunsUnknown(shard, &entry.State)
			}
		}
	}
}

func (m *failureModel) applyFinalization(f finalization, isLegacy bool) {
	run, isScheduled := &f.Run, f.Run.Cause == job.CauseSchedule
	key := runKey{parseTickName(run), run.Shard}
	next := expectedRun{scheduled: run.Scheduled.UnixMilli(), outcome: f.Outcome, isLegacy: isLegacy, isScheduled: isScheduled}
	if f.Outcome != job.Skipped || run.Cause == job.CauseRerun {
		delete(m.rerunEpochs, key)
	}
	switch {
	case run.Shard == job.BeforeHook, f.Outcome == job.Coalesced:
	case f.Outcome != job.Skipped:
		next.isUnknown = isLegacy && isScheduled && m.runs[key] != nil // format 1 takes a rerun for the later attempt
		m.runs[key] = &next
		if f.Outcome == job.Succeeded && m.plan.Definition.ResolveOnSuccess {
			m.supersedeFailures(key, run)
		}
	case run.Cause == job.CauseRerun:
	case run.Shard >= 0 && strings.HasPrefix(f.Reason, "the before hook"), f.Reason == state.ReasonQuarantined:
		for _, at := range f.listTickTimes(m.ticks) {
			blocked := next
			if blocked.scheduled = at.UnixMilli(); isScheduled {
				key.tickName = job.FormatTickName(run.Trigger, blocked.scheduled)
			}
			if _, wasSkipped := m.skips[key]; wasSkipped && !isScheduled && m.runs[key] == nil {
				continue // one skip does not replace another
			}
			// A ledger does not hold a dependent's first success, so a repeat of that tick is listed if it is blocked.
			if previous := m.runs[key]; previous == nil || run.Cause == job.CauseDependency && previous.outcome == job.Succeeded {
				blocked.isUnknown = previous != nil
				m.runs[key] = &blocked
			}
		}
	case !isScheduled:
		m.skips[key] = next.scheduled
	}
}

// supersedeFailures resolves the earlier runs of the same trigger, on the shard of success and on removed shards with its remainder.
func (m *failureModel) supersedeFailures(success runKey, run *job.Run) {
	series := getSeriesName(success.tickName)
	for key, r := range m.runs {
		isCovered := key.shard == success.shard || key.shard >= run.Shards && key.shard%run.Shards == success.shard
		if isCovered && r.isUnresolved() && series != "" && r.scheduled <= run.Scheduled.UnixMilli() && getSeriesName(key.tickName) == series {
			r.isResolved = true
			delete(m.rerunEpochs, key)
		}
	}
}

// applyCommand applies an operator's acknowledgement, rerun or withdrawal, or a join's entry. It ignores other entries.
func (m *failureModel) applyCommand(entry state.OutboxEntry) {
	if r := entry.Runs; r != nil && r.Cause() == job.CauseDependency {
		m.applyTrace(entry.Operation, r)
	}
	if s := entry.Selection; entry.Operation == state.Unblock {
		maps.DeleteFunc(m.runs, func(key runKey, r *expectedRun) bool {
			return key.tickName == s.Series.FormatTickName(s.From) && r.outcome == job.Blocked
		})
		return
	}
	if r := entry.Runs; r != nil && r.Outcome.IsPolicySkip() { // RerunFailures lists the skipped ticks that it selects
		for scheduled := r.From; scheduled <= r.To && entry.Operation == state.RecordIfAbsent; scheduled += max(1, r.Step) {
			for _, shard := range r.Shards.List() {
				m.skips[runKey{r.FormatTickName(scheduled), shard}] = scheduled
			}
		}
	}
	s := entry.Selection
	if s == nil {
		return
	}
	updateIfSelected := func(key runKey, scheduled job.Millis) bool {
		if s.Series != nil && s.Series.FormatTickName(scheduled) != key.tickName || scheduled < s.From || s.To != 0 && scheduled > s.To ||
			s.Shards != "" && !s.Shards.Contains(key.shard) {
			return false
		}
		if entry.Operation == state.RequestRerun && m.rerunEpochs[key] != entry.RerunEpoch {
			m.rerunCredits[key]++
		}
		m.rerunEpochs[key] = entry.RerunEpoch
		return true
	}
	for key, r := range m.runs {
		if (r.isUnresolved() || r.isUnknown) && updateIfSelected(key, r.scheduled) && entry.Operation == state.Resolve {
			r.isResolved = true
		}
	}
	for key, scheduled := range m.skips {
		if m.runs[key] == nil && (entry.IncludesSkipped || entry.Operation == state.CancelRerun) {
			updateIfSelected(key, scheduled)
		}
	}
}

// markCompactedRunsUnknown marks the scheduled runs that a shard's state of format 1 no longer holds.
func (m *failureModel) markCompactedRunsUnknown(shard int, stored *state.ShardState) {
	m.markLegacyRunsUnknown(func(key runKey, r *expectedRun) bool {
		if key.shard != shard || !r.isScheduled {
			return false
		}
		// A rewound start time adds skips over earlier outcomes, which outlast them.
		outcomeRange, _ := stored.GetProgress(getSeriesName(key.tickName)).FindOutcomeRange(r.scheduled)
		return outcomeRange.Outcome != r.outcome && r.outcome != job.Succeeded
	})
}

func (m *failureModel) markLegacyRunsUnknown(matches func(runKey, *expectedRun) bool) {
	for key, r := range m.runs {
		r.isUnknown = r.isUnknown || r.isLegacy && matches(key, r)
	}
}
