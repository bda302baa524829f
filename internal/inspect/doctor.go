package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/sharding/status"
)

// CheckHealth diagnoses etcd and a snapshot of a whole namespace. wasCompacted says whether etcd has ever been compacted.
func CheckHealth(snapshot *state.Snapshot, members []status.Member, wasCompacted bool) *status.Checkup {
	var f findings
	checkMembers(&f, members)
	const compactionThreshold = 100_000 // below it, even a well configured etcd may not have compacted yet
	switch {
	case wasCompacted:
		f.add(status.Fine, "compaction", "", "etcd's history has been compacted.")
	case snapshot.Revision < compactionThreshold:
		f.add(status.Fine, "compaction", "", "etcd's history is still short (%s) and has not been compacted.",
			textfmt.FormatCount(snapshot.Revision, "revision"))
	default:
		f.add(status.Warning, "compaction", "Start etcd with "+status.CompactionFlags+".",
			"etcd's history of %d revisions has never been compacted, so it only grows.", snapshot.Revision)
	}
	if snapshot.IsRestoring {
		f.add(status.Fault, "restore", "Stop any nodes, then restore the same dump again.", "A restore into this namespace has not finished.")
	}
	f = append(f, listWarnings(snapshot)...)
	checkNodes(&f, snapshot)
	checkFormat(&f, snapshot)
	checkJobs(&f, snapshot)
	checkPools(&f, snapshot)
	sorted := f.sortBySeverity()
	return &status.Checkup{Healthy: sorted[0].Severity != status.Fault, Findings: sorted, Members: members}
}

func checkMembers(f *findings, members []status.Member) {
	const mebibyte = 1 << 20
	var fullest status.Space
	var maxUsage float64 // as a fraction of the quota
	var maxSizeWithoutQuota int64
	for _, m := range members {
		switch {
		case m.Forbidden:
			f.add(status.Warning, "etcd", "Start etcd with "+status.CompactionFlags+" and monitor its size, or log in as a user with etcd's root role.",
				"Space is not watched: this user may not see the space and alarms of etcd at %s.", m.Endpoint)
		case m.Error != "":
			f.add(status.Fault, "etcd", "Start that member, or correct the endpoints.", "etcd at %s does not answer: %s.", m.Endpoint, m.Error)
		case len(m.Alarms) > 0:
			f.add(status.Fault, "alarms", "For NOSPACE, run etcdctl compact, defrag and alarm disarm. Otherwise read that member's log.",
				"etcd at %s reports: %s.", m.Endpoint, strings.Join(m.Alarms, "; "))
		default:
			f.add(status.Fine, "etcd", "", "etcd %s at %s answers and has no alarm.", m.Version, m.Endpoint)
		}
		if m.Space.Quota == 0 {
			maxSizeWithoutQuota = max(maxSizeWithoutQuota, m.Space.Size)
		} else if usage := float64(m.Space.Size) / float64(m.Space.Quota); usage > maxUsage {
			fullest, maxUsage = m.Space, usage
		}
	}
	if maxSizeWithoutQuota > 0 {
		f.add(status.Warning, "space", "Start etcd with "+status.CompactionFlags+", and compare its size with --quota-backend-bytes (2 GiB by default).",
			"etcd's database takes %.1f MiB. It does not report its quota, so the space left is not known, and shardcron will not compact it.",
			float64(maxSizeWithoutQuota)/mebibyte)
	}
	severity, advice := status.Fine, ""
	if maxUsage >= 0.5 {
		severity, advice = status.Warning, "Compact and defragment etcd, or raise --quota-backend-bytes. At the quota it rejects all writes."
	}
	if maxUsage >= 0.9 {
		severity = status.Fault
	}
	if fullest.Quota > 0 {
		f.add(severity, "space", advice, "etcd's database takes %.0f%% of its quota: %.1f of %d MiB, with %.1f MiB in use.",
			100*maxUsage, float64(fullest.Size)/mebibyte, fullest.Quota/mebibyte, float64(fullest.InUse)/mebibyte)
	}
}

func checkNodes(f *findings, snapshot *state.Snapshot) {
	switch nodeCount := textfmt.FormatCount(len(snapshot.Nodes), "node"); {
	case len(snapshot.Nodes) == 0:
		f.add(status.Warning, "nodes", "Start a node, or check the namespace's name.", "No node is up.")
		return
	case snapshot.Leader == "":
		f.add(status.Warning, "nodes", noLeaderAdvice, "There is no leader among %s.", nodeCount)
	default:
		f.add(status.Fine, "nodes", "", "%s up, led by %s.", nodeCount, snapshot.Leader)
	}
	var skewed []string
	for _, node := range snapshot.ListNodes() {
		if offset := snapshot.ClockOffsets[node.ID].Round(time.Millisecond); offset > snapshot.MaxClockSkew {
			skewed = append(skewed, node.Name+" is "+offset.String()+" ahead")
		} else if -offset > snapshot.MaxClockSkew {
			skewed = append(skewed, node.Name+" is "+(-offset).String()+" behind")
		}
	}
	if len(skewed) > 0 {
		f.add(status.Fault, "clocks", "Synchronize the nodes' clocks with NTP.",
			"Clocks differ from their peers' by more than %s: %s.", snapshot.MaxClockSkew, formatList(skewed))
	} else {
		f.add(status.Fine, "clocks", "", "No node has found its clock more than %s from its peers'.", snapshot.MaxClockSkew)
	}
}

func checkFormat(f *findings, snapshot *state.Snapshot) {
	if snapshot.Format != state.Format1 {
		return
	}
	const text = "The namespace has format 1, which keeps only the latest failures of each shard."
	if ids := state.ListOutdatedNodes(snapshot.Nodes, state.LatestFormat); len(ids) > 0 {
		f.add(status.Warning, "format", formatAdvice, "%s These nodes have an older release: %s.", text, formatList(ids))
	} else {
		f.add(status.Warning, "format", "If you need no rollback, run `shardcron upgrade`. The leader does so after an hour.", "%s", text)
	}
}

func checkJobs(f *findings, snapshot *state.Snapshot) {
	decodeErrors := slices.Clone(snapshot.DecodeErrors)
	var unschedulable, orphaned, overdue, quarantined, stuck, incomplete, pastDeadline, failing, waiting, misconfigured []string
	var unresolvedCount int64
	samples := nodeSamples{}
	for _, name := range snapshot.ListJobNames() {
		v := newJobView(snapshot, name)
		summary := v.summarize()
		decodeErrors = append(decodeErrors, v.DecodeErrors...)
		appendIf := func(names *[]string, condition bool) {
			if condition {
				*names = append(*names, name)
			}
		}
		appendIf(&unschedulable, summary.State == status.NoNode || summary.State == status.Overdue && !v.hasEligibleNode)
		appendIf(&orphaned, summary.State == status.NoUpstream)
		appendIf(&overdue, !summary.OverdueSince.IsZero())
		appendIf(&quarantined, len(summary.Quarantined) > 0)
		appendIf(&stuck, summary.Stuck > 0)
		appendIf(&failing, summary.State == status.Failing && summary.Unresolved == 0)
		appendIf(&waiting, v.isWaitingForFormat())
		appendIf(&misconfigured, summary.Problem != "" && !v.isWaitingForFormat() && summary.State != status.NoUpstream)
		if summary.State != status.Deleting {
			appendIf(&incomplete, summary.Unresolved > 0)
			appendIf(&pastDeadline, summary.PastDeadline)
			unresolvedCount += summary.Unresolved
		}
		samples.addJob(v)
	}
	initialCount := len(*f)
	samples.reportFailingNodes(f, snapshot, "")
	reportJobs := func(severity status.Severity, condition string, names []string) {
		if len(names) > 0 {
			f.add(severity, "jobs", "Run `shardcron why JOB` for each.", "%s %s: %s.", textfmt.FormatCount(len(names), "job"), condition, formatList(names))
		}
	}
	reportJobs(status.Fault, "without a node", unschedulable)
	reportJobs(status.Fault, "whose upstream job does not exist", orphaned)
	reportJobs(status.Fault, "overdue", overdue)
	reportJobs(status.Fault, "quarantined", quarantined)
	reportJobs(status.Fault, "stuck", stuck)
	reportJobs(status.Fault, "with "+textfmt.FormatCount(unresolvedCount, "unresolved run"), incomplete)
	reportJobs(status.Fault, "past the deadline", pastDeadline)
	reportJobs(status.Warning, "failing", failing)
	reportJobs(status.Warning, "waiting for a format upgrade", waiting)
	reportJobs(status.Warning, "not running just as defined", misconfigured)
	if len(decodeErrors) > 0 {
		f.add(status.Fault, "records", repairAdvice, "%s: %s.", textfmt.FormatCount(len(decodeErrors), "damaged record"), formatList(decodeErrors))
	}
	if len(*f) == initialCount {
		f.add(status.Fine, "jobs", "", "%s; none is overdue, stuck, failing, incomplete, damaged or without a node.", textfmt.FormatCount(len(snapshot.Jobs), "job"))
	}
}
