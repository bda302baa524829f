package inspect

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding/status"
)

// listWarnings returns the faults of the cluster that belong to no job.
func listWarnings(snapshot *state.Snapshot) (f findings) {
	const rewindReportDuration = 24 * time.Hour
	if rewoundAt := toTime(snapshot.RewoundAt); snapshot.RewoundAt != 0 && snapshot.Now.Sub(rewoundAt) < rewindReportDuration {
		f.add(status.Fault, "rewind", "Repeat the operators' changes since the snapshot, and verify each job from then on. This finding ends after a day.",
			"etcd went back to an earlier state, which nodes noticed at %s. Ticks up to then ran again as Recovered or, under AtMostOnce, were skipped.",
			formatTime(rewoundAt))
	}
	firstNodes, disputed := map[string]*state.Node{}, map[string]string{}
	for _, node := range snapshot.ListNodes() {
		for key, digest := range node.ZoneDigests {
			if first := firstNodes[key]; first == nil {
				firstNodes[key] = node
			} else if first.ZoneDigests[key] != digest {
				disputed[key] = fmt.Sprintf("%s (%s and %s)", key, first.Name, node.Name)
			}
		}
	}
	if len(disputed) > 0 {
		f.add(status.Fault, "zones", "Install the same time zone data on all nodes, and restart them.",
			"Nodes have different time zone data, so they disagree about ticks: %s.", formatList(slices.Sorted(maps.Values(disputed))))
	}
	return f
}

// explainCrashes reports the shards that are quarantined or wait out a takeover delay.
func (v *jobView) explainCrashes(f *findings, summary *status.Job) {
	if len(summary.Quarantined) > 0 {
		f.add(status.Fault, "quarantine", "Fix the handler and deploy it, or resume the job. Then rerun its failures.",
			"The runs of %s kept dying with their node, so its ticks are skipped and recorded as unresolved.", formatShards(summary.Quarantined))
	}
	for i, shardState := range v.states {
		if resumeAt := shardState.InFlight.ResumeAt; resumeAt > v.now {
			f.add(status.Warning, "takeover", "Interrupt the run if that node is surely dead.",
				"The node of a long run was lost, so %s waits until %s in case it is still running.", formatShards([]int{v.slots[i].Shard}), formatTime(toTime(resumeAt)))
			return
		}
	}
}
