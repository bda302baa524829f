package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	formatAdvice   = "Upgrade or stop the nodes of an older release. The leader then raises the format."
	repairAdvice   = "If a newer release wrote it, upgrade. Otherwise correct or delete that key with etcdctl."
	noLeaderAdvice = "A node is normally elected within seconds. If none is, read the nodes' logs."
)

type findings []status.Finding

func (f *findings) add(severity status.Severity, topic, advice, format string, args ...any) {
	*f = append(*f, status.Finding{Severity: severity, Topic: topic, Text: fmt.Sprintf(format, args...), Advice: advice})
}

func (f *findings) sortBySeverity() []status.Finding {
	order := []status.Severity{status.Fault, status.Warning, status.Fine}
	slices.SortStableFunc(*f, func(a, b status.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return *f
}

// ExplainJob says why a job is or is not running. snapshot must hold the job and the jobs upstream of it.
// If the job has unresolved runs, it must hold all jobs, whose outcomes tell whether a node is the cause.
func ExplainJob(snapshot *state.Snapshot, name string) *status.Explanation {
	v := newJobView(snapshot, name)
	summary := v.summarize()
	var f findings
	for _, decodeError := range v.DecodeErrors {
		f.add(status.Fault, "records", repairAdvice, "The leader ignores the job: %s.", decodeError)
	}
	switch {
	case v.Settings.Deleted && snapshot.Leader == "":
		f.add(status.Warning, "deletion", "Start a node.", "The job is being deleted, which takes a leader, and there is none.")
	case v.Settings.Deleted:
		f.add(status.Fine, "deletion", "Interrupt its runs if they need not finish.",
			"The job is being deleted. It is removed once its runs in flight have ended.")
	case v.desired != nil && v.IsQueue():
		explainPauses(&f, summary.Pauses, "its tasks wait", "Resume it.")
		v.explainQueue(&f, &summary)
		summary.OverdueSince = time.Time{}
		v.explainPlacement(&f, &summary)
	case v.desired != nil:
		explainPauses(&f, summary.Pauses, "its ticks are skipped", "Resume it, then backfill the skipped ticks if they are needed.")
		v.explainCrashes(&f, &summary)
		v.explainStuckRuns(&f)
		v.explainPlacement(&f, &summary)
		v.explainBlockedTicks(&f)
		v.explainFailures(&f, &summary)
		v.explainPool(&f)
		v.explainDeadline(&f, &summary)
		v.explainRuns(&f)
		v.explainSchedule(&f, &summary)
	}
	return &status.Explanation{Job: name, State: summary.State, Summary: summary.Summary, Findings: f.sortBySeverity()}
}

func explainPauses(f *findings, pauses []status.Pause, effect, advice string) {
	for _, pause := range pauses[:min(len(pauses), maxListedItems)] {
		scope := "the job"
		if pause.Trigger != "" {
			scope = fmt.Sprintf("trigger %q", pause.Trigger)
		}
		if pause.Shard != nil {
			scope = fmt.Sprintf("shard %d of %s", *pause.Shard, scope)
		}
		f.add(status.Warning, "pause", advice, "An operator paused %s at %s, so %s.", scope, formatTime(pause.Since), effect)
	}
	if omittedCount := len(pauses) - maxListedItems; omittedCount > 0 {
		f.add(status.Warning, "pause", "Describe the job to see them.", "It has %s.", textfmt.FormatCount(omittedCount, "more pause"))
	}
}

func (v *jobView) explainPlacement(f *findings, summary *status.Job) {
	switch {
	case v.isWaitingForFormat() && v.Plan == nil:
		f.add(status.Fault, "format", formatAdvice, "It does not run: %s.", summary.Problem)
		return
	case v.isWaitingForFormat():
		f.add(status.Warning, "format", formatAdvice, "It runs as it was defined before: %s.", summary.Problem)
	case summary.Problem != "" && v.findMissingUpstream() != "":
		f.add(status.Fault, "dependency", "Create that job, or correct the name.", "It does not run as defined: %s.", summary.Problem)
	case summary.Problem != "":
		f.add(status.Warning, "definition", "Correct the job or its override.", "It does not run just as defined: %s.", summary.Problem)
	}
	if summary.State == status.Cutover {
		f.add(status.Warning, "cutover", "Wait for the run to end, or interrupt it.",
			"Its shard count or parameters began to change at %s. The new split starts when the old one is done, which waits for %s.",
			formatTime(toTime(v.Plan.CutoverStartedAt)), formatShards(v.listCutoverBlockers()))
		return
	}
	if since := summary.OverdueSince; !since.IsZero() {
		f.add(status.Fault, "overdue", "", "A run was due at %s, %s ago, and is not under way on %s.",
			formatTime(since), formatDuration(v.snapshot.Now.Sub(since)), formatShards(v.listShardsInState(status.Overdue)))
	}
	if stalled := v.filterShards(func(s *status.Shard) bool { return s.State == status.Overdue && s.HasLiveOwner() }); len(stalled) > 0 {
		const advice = "Read that node's log. If it has died, its shards move when its lease expires; " +
			"if it is at its limit of concurrent runs, raise that or add nodes."
		f.add(status.Fault, "owner", advice, "Node %s owns %s and has reported no start.", v.getShard(stalled[0]).Node, formatShards(stalled[:1]))
	}
	unowned := v.filterShards(func(s *status.Shard) bool {
		return !s.HasLiveOwner() && !v.isSlotFinished(v.states[v.findShardIndex(s.Shard)])
	})
	switch {
	case len(unowned) == 0 || v.isFinished():
	case !v.hasEligibleNode:
		reason, advice := v.explainUnschedulable()
		f.add(status.Fault, "nodes", advice, "No node has it: %s.", reason)
	case v.snapshot.Leader == "":
		f.add(status.Warning, "leader", noLeaderAdvice, "There is no leader to place %s.", formatShards(unowned))
	case unowned[0] < 0:
		f.add(status.Warning, "nodes", "Start a node whose code has the hook.", "No node has been given %s.", formatShards(unowned))
	default:
		f.add(status.Warning, "leader", "That normally takes seconds. If it persists, read the leader's log.",
			"The leader, %s, has yet to place %s.", v.snapshot.Leader, formatShards(unowned))
	}
}

// explainUnschedulable returns why no node is eligible for the job, and the recommended action.
func (v *jobView) explainUnschedulable() (reason, advice string) {
	capable := slices.DeleteFunc(v.snapshot.ListNodes(), func(n *state.Node) bool { return n.Manifest == nil || !n.Manifest.CanRun(v.desired) })
	var inactive, labels []string
	for _, node := range capable {
		activated := *node
		activated.State, activated.Drained = state.NodeActive, false
		if activated.IsEligible(v.desired) {
			inactive = append(inactive, node.Name+" is "+strings.Replace(formatNodeState(node), "standby", "on standby", 1))
		}
	}
	switch {
	case len(v.snapshot.Nodes) == 0:
		return "no node is up", "Start a node in this namespace."
	case len(capable) == 0 && v.desired.Handler != "":
		return fmt.Sprintf("no live node offers the handler %q", v.desired.Handler), "Start a node that offers it, or correct the job's handler."
	case len(capable) == 0:
		return "no live node declares it", "Start a node that does, or delete the job if it is no longer needed."
	case len(inactive) > 0:
		return formatList(inactive), "Undo the drain, end the standby, or start another node."
	}
	for _, key := range slices.Sorted(maps.Keys(v.desired.Selector)) {
		labels = append(labels, key+"="+v.desired.Selector[key])
	}
	return "no node that could run it has the labels " + strings.Join(labels, ", "), "Add those labels to a node, or change the job's selector."
}

func (v *jobView) explainSchedule(f *findings, summary *status.Job) {
	if summary.Pending > 0 {
		f.add(status.Fine, "requests", "", "Its queue holds %s.", textfmt.FormatCount(summary.Pending, "request"))
	}
	if upstream := v.desired.DependsOn; upstream != "" && v.snapshot.Jobs[upstream] != nil {
		f.add(status.Fine, "dependency", "", "It runs after each tick of %q in which all shards succeed. That job's state: %s.",
			upstream, newJobView(v.snapshot, upstream).summarize().Summary)
	}
	switch next := summary.Next; {
	case !next.IsZero() && v.timelines[0].Spread > 0:
		f.add(status.Fine, "schedule", "", "Its next tick is at %s, and its spread starts the runs %d ms later.",
			formatTime(next), v.timelines[0].Spread)
	case !next.IsZero():
		f.add(status.Fine, "schedule", "", "Its next tick is at %s, in %s.", formatTime(next), formatDuration(next.Sub(v.snapshot.Now)))
	case summary.Schedule == "":
		f.add(status.Fine, "schedule", "Trigger it, or give it a schedule.", "It has no trigger, so it runs only on request.")
	case len(v.spec.TriggerStartTimes) > 0 && len(summary.Pauses) == 0:
		f.add(status.Fine, "schedule", "Reschedule it if it should run again.", "Its triggers have no more ticks.")
	}
}

// findMissingUpstream returns a job in DependsOn or WaitFor that does not exist, or "".
func (v *jobView) findMissingUpstream() string {
	for _, name := range v.desired.ListUpstreams() {
		if records := v.snapshot.Jobs[name]; records == nil || records.Settings.Deleted {
			return name
		}
	}
	return ""
}
