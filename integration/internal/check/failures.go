package check

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// Audit holds a Client's answers about one job at one etcd revision.
type Audit struct {
	Job      string    `json:"job"`
	At       time.Time `json:"at"`
	Revision int64     `json:"revision"`
	// Failures holds all pages of ListFailures.
	Failures status.FailurePage `json:"failures"`
	// Verification is nil if the job has no ticks.
	Verification *status.Verification `json:"verification,omitempty"`
}

// checkFailureRecords replays the job's writes into a failureModel, and compares each audit with it.
func (c *checker) checkFailureRecords(j *jobHistory) {
	audits := slices.DeleteFunc(slices.Clone(c.Audits), func(a Audit) bool { return a.Job != j.name })
	if len(audits) == 0 {
		return
	}
	if last := audits[len(audits)-1]; j.lastPlan != nil && slices.ContainsFunc(last.Failures.Failures, func(f status.Failure) bool { return f.RerunQueued }) {
		c.addViolation(Recovery, j.name, "a rerun is still queued at %s", formatTime(last.At))
	}
	m, appliedKeys := c.newFailureModel(j, c.Records.Writes), map[string]bool{}
	for i, w := range c.Records.Writes {
		for ; len(audits) > 0 && audits[0].Revision < w.Revision; audits = audits[1:] {
			c.checkAudit(j, m, &audits[0])
		}
		if name, _, _ := parseKey(w.Key, settingsDir); name == j.name {
			c.checkTombstone(j, m, i)
		}
		if name, _, _ := parseKey(w.Key, plansDir); name == j.name && w.Deleted {
			m = c.newFailureModel(j, c.Records.Writes[i+1:])
		} else if name == j.name {
			if plan := c.decodeValue[state.Plan](w); plan != nil {
				m.applyPlan(j, plan)
			}
		} else if m.plan != nil && !appliedKeys[w.Key] {
			c.replayFailureWrite(j, m, w)
			appliedKeys[w.Key] = strings.HasPrefix(w.Key, outboxDir) // a command that is resent takes effect once
		}
	}
	for i := range audits {
		c.checkAudit(j, m, &audits[i])
	}
	j.model = m
}

// newFailureModel returns an empty model for the job that writes create next.
func (c *checker) newFailureModel(j *jobHistory, writes []Write) *failureModel {
	generation := &jobHistory{name: j.name}
	for _, w := range writes {
		if name, _, _ := parseKey(w.Key, plansDir); name == j.name {
			plan := c.decodeValue[state.Plan](w)
			if plan == nil {
				break
			}
			generation.plans = append(generation.plans, plan)
		}
	}
	end := c.Audits[len(c.Audits)-1].At.Add(time.Minute) // a skewed clock runs ticks early
	return &failureModel{
		runs: map[runKey]*expectedRun{}, grants: map[grant]*grantLog{}, minShardCount: job.MaxShards,
		successes: map[runKey][]storedSuccess{}, skips: map[runKey]job.Millis{}, rerunEpochs: map[runKey]int64{}, rerunCredits: map[runKey]int{},
		ticks: c.listTicks(generation, end.UnixMilli()),
	}
}

func (c *checker) replayFailureWrite(j *jobHistory, m *failureModel, w Write) {
	if _, name, _ := parseKey(w.Key, progressDir, reportsDir); name == j.name {
		if report := c.decodeValue[state.Report](w); report != nil {
			m.applyReport(w, report)
		}
	}
	if name, _, _ := parseKey(w.Key, settingsDir); name == j.name {
		if settings := c.decodeValue[state.Settings](w); settings != nil {
			m.settingsChangedAt = settings.ChangedAt
		}
	}
	name, suffix, _ := parseKey(w.Key, outboxDir, requestsDir, repliesDir)
	switch {
	case name != j.name:
	case strings.HasPrefix(w.Key, outboxDir):
		if batch := c.decodeValue[state.OutboxBatch](w); batch != nil && !c.isNodeID(suffix) {
			for _, entry := range batch.Entries {
				m.applyCommand(entry)
			}
		}
	case strings.HasPrefix(w.Key, requestsDir):
		if request := c.decodeValue[state.Request](w); request != nil && request.IsRepair && w.Revision == w.CreateRevision {
			c.checkRepairRequest(j, m, request, w.Revision)
		}
	case w.Deleted && m.plan.Format < state.Format2:
		revision, _ := strconv.ParseInt(suffix, 10, 64) // checkReplies reports an invalid suffix
		request, isKnown := j.requests[revision]
		m.markLegacyRunsUnknown(func(key runKey, _ *expectedRun) bool { return !isKnown || key.tickName == request.Tick })
	}
}

func (c *checker) isNodeID(id string) bool {
	return slices.ContainsFunc(c.Records.Writes, func(w Write) bool { return strings.HasPrefix(w.Key, nodesDir) && w.Key[len(nodesDir):] == id })
}

// checkRepairRequest checks that the leader enqueues a run once for each time that RerunFailures found it unresolved and not queued.
func (c *checker) checkRepairRequest(j *jobHistory, m *failureModel, request *state.Request, revision int64) {
	for shard := range m.plan.Definition.Shards {
		if !request.TargetsShard(shard) || request.ShardEpoch != m.plan.ShardEpoch {
			continue
		}
		if key := (runKey{request.Tick, shard}); m.rerunCredits[key] > 0 {
			m.rerunCredits[key]--
		} else {
			c.addViolation(SingleRerun, j.name, "revision %d enqueues shard %d of %s more often than it was requested", revision, shard, request.Tick)
		}
	}
}

func containsRun(f *status.Failure, key runKey, scheduled job.Millis) bool {
	if f.Tick != "" {
		return f.Tick == key.tickName && slices.Contains(f.Shards, key.shard)
	}
	return slices.Contains(f.Shards, key.shard) && f.From.UnixMilli() <= scheduled && scheduled <= f.To.UnixMilli() &&
		getSeriesName(key.tickName) == f.Trigger
}

// findInheritedSeries returns the series of a dependent's range, which a Failure does not name. It is one that has unlisted runs
// at both ends of the range, and of those the one whose number of runs is closest to f.Count.
func (m *failureModel) findInheritedSeries(f status.Failure, listedCounts map[runKey]int) (series string) {
	bestDistance := int64(math.MaxInt64)
	for key, r := range m.runs {
		if r.scheduled != f.From.UnixMilli() || key.shard != f.Shards[0] || listedCounts[key] > 0 || r.outcome != f.Outcome && !r.isUnknown {
			continue
		}
		f.Trigger = getSeriesName(key.tickName)
		distance, hasEnd := f.Count, false
		for other, r := range m.runs {
			if containsRun(&f, other, r.scheduled) && (r.isUnresolved() || r.isUnknown) {
				distance, hasEnd = distance-1, hasEnd || r.scheduled == f.To.UnixMilli()
			}
		}
		if distance = max(distance, -distance); hasEnd && distance < bestDistance && strings.HasPrefix(f.Trigger, dependentTickPrefix) {
			series, bestDistance = f.Trigger, distance
		}
	}
	return series
}

// checkAudit checks that ListFailures gave exactly the model's unresolved runs.
func (c *checker) checkAudit(j *jobHistory, m *failureModel, audit *Audit) {
	report := func(format string, args ...any) {
		c.addViolation(FailureRecords, j.name, "at revision %d: "+format, append([]any{audit.Revision}, args...)...)
	}
	listedCounts, total := map[runKey]int{}, int64(0)
	for _, f := range audit.Failures.Failures {
		if f.Cause == job.CauseDependency && f.Tick == "" {
			f.Trigger = m.findInheritedSeries(f, listedCounts)
		}
		var minCount, maxCount int64
		for key, r := range m.runs {
			if !containsRun(&f, key, r.scheduled) {
				continue
			}
			listedCounts[key]++
			if r.isUnknown {
				maxCount++
			} else if r.isUnresolved() && r.outcome == f.Outcome {
				minCount, maxCount = minCount+1, maxCount+1
			}
		}
		// A shard's first range of format 1 has no start, so it also covers the ticks that a rewound start time adds.
		if m.plan != nil && c.hasClockSkew() && m.plans[0].Format < state.Format2 && f.From.UnixMilli() <= m.plans[0].TriggerStartTimes[f.Trigger] {
			maxCount = f.Count
		}
		if total += f.Count; f.Count < minCount || f.Count > maxCount {
			report("ListFailures gives %d %s runs on shards %v of %s%s from %s to %s, expected %d to %d",
				f.Count, f.Outcome, f.Shards, f.Trigger, " "+f.Tick, formatTime(f.From), formatTime(f.To), minCount, maxCount)
		}
	}
	if total != audit.Failures.Unresolved {
		report("Unresolved is %d, but the failures count %d runs", audit.Failures.Unresolved, total)
	}
	for key, r := range m.runs {
		if listedCounts[key] > 1 || listedCounts[key] == 0 && r.isUnresolved() && !r.isUnknown {
			report("ListFailures gives the %s run %s/%s %d times", r.outcome, key.tickName, job.FormatShard(key.shard), listedCounts[key])
		}
	}
	if audit.Verification != nil && m.plan != nil {
		c.checkVerification(j, m, audit)
	}
}

// checkVerification checks that VerifyTicks counts a run as succeeded only if its latest stored attempt did.
func (c *checker) checkVerification(j *jobHistory, m *failureModel, audit *Audit) {
	v := audit.Verification
	var successCount int64
	for key, r := range m.runs {
		if key.shard >= 0 && (r.outcome == job.Succeeded || r.isUnknown) && getSeriesName(key.tickName) != "" {
			successCount++
		}
	}
	// A tick that a join recorded and a reshard overtook is counted under the shards of its time, although it runs under later ones.
	for _, trace := range m.traces {
		successCount += trace.TickCount() * int64(m.maxShardCount-m.minShardCount)
	}
	if v.Succeeded > successCount {
		c.addViolation(Verification, j.name, "at revision %d: VerifyTicks counts %d successes, but only %d are stored", audit.Revision, v.Succeeded, successCount)
	}
	if j.wasBroadcast() { // a vacant shard owes no run
		return
	}
	through := v.To.UnixMilli()
	if m.settingsChangedAt > m.plan.SettingsChangedAt { // until a leader applies the change, VerifyTicks follows the new triggers
		through = min(through, m.settingsChangedAt)
	}
	c.checkInheritedVerification(j, m, audit)
	// A later plan may add or remove past ticks, so only those that both the current and the last plan have are required.
	for _, t := range c.listTicks(&jobHistory{name: j.name, plans: m.plans}, through) {
		if t.position < v.From.UnixMilli() || !slices.Contains(m.ticks, t) || slices.ContainsFunc(m.droppedTriggers, func(r state.RetiredTrigger) bool {
			return r.Trigger.Name == t.trigger && r.Since < t.position && t.position <= r.Until
		}) {
			continue
		}
		for shard := range job.MaxShards {
			key := runKey{t.String(), shard}
			r := m.runs[key]
			if r == nil && shard >= m.minShardCount {
				break
			}
			if (r == nil || r.outcome != job.Succeeded && !r.isUnknown) &&
				!slices.ContainsFunc(v.Incomplete, func(f status.Failure) bool { return containsRun(&f, key, t.position) }) {
				c.addViolation(Verification, j.name, "at revision %d: VerifyTicks omits %s/%d, which has not succeeded", audit.Revision, t, shard)
			}
		}
	}
}

// checkInheritedVerification checks that VerifyTicks lists each inherited tick that has not succeeded on all shards.
func (c *checker) checkInheritedVerification(j *jobHistory, m *failureModel, audit *Audit) {
	root, v := c.findRoot(j), audit.Verification
	if root == nil || root == j || !c.hasExactTicks(root) || m.plans[0].Format < state.Format2 || !maps.Equal(root.plans[0].TriggerStartTimes, root.lastPlan.TriggerStartTimes) {
		return
	}
	for _, t := range c.listTicks(root, v.To.UnixMilli()) {
		if name := formatDependentTick(t.String()); t.position >= v.From.UnixMilli() && t.position > c.findJoinStart(j, t.trigger) &&
			v.Ticks > 0 && !m.hasStoredSuccess(name, audit.Revision+1) && !slices.ContainsFunc(v.Incomplete, func(f status.Failure) bool {
			return f.From.UnixMilli() <= t.position && t.position <= f.To.UnixMilli()
		}) {
			c.addViolation(Verification, j.name, "at revision %d: VerifyTicks omits %s, which has not succeeded", audit.Revision, name)
		}
	}
}
