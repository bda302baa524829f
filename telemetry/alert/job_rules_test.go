package alert

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

// succeedNextTick leaves the job's failures unresolved.
func (f *fixture) succeedNextTick() {
	f.editJob(func(j *shardcron.JobStatus) { j.State, j.Last.Outcome = shardcron.StateIncomplete, job.Succeeded })
}

func TestWatcher_RecoversOnlyWhenNothingIsUnresolved(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.failJob()
		f.requireMessagesAfter(time.Minute, "settle failing")
		f.succeedNextTick()
		f.requireMessagesAfter(3 * time.Hour)
		require.Contains(f.t, f.requireMessagesAfter(2*time.Hour, "settle incomplete")[0].formatText(1000, escapeNothing),
			"[incomplete, reminder] settle: 1 unresolved run")
		f.failJob()
		require.False(f.t, f.requireMessagesAfter(time.Minute, "settle failing")[0].Alerts[0].Reminder)
		f.succeedNextTick()
		f.editJob(func(j *shardcron.JobStatus) { j.State = shardcron.StatePaused })
		f.requireMessagesAfter(24 * time.Hour)
		f.setJobState(shardcron.StateOK)
		f.requireMessagesAfter(time.Hour, "settle recovered")
	})
}

func TestWatcher_AlertsStatesThatNoCountShows(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.editJob(func(j *shardcron.JobStatus) { j.State, j.Unresolved = shardcron.StateIncomplete, 16 }) // a Before hook failed
		f.requireMessagesAfter(time.Hour, "settle incomplete")
		f.editJob(func(j *shardcron.JobStatus) { j.State, j.Stuck = shardcron.StateStuck, 1 })
		f.requireMessagesAfter(time.Hour, "settle stuck")
		f.editJob(func(j *shardcron.JobStatus) { j.State, j.Quarantined = shardcron.StateQuarantined, []int{2} })
		require.Contains(f.t, f.requireMessagesAfter(time.Hour, "settle quarantined")[0].Alerts[0].Detail, "shards [2]")
	})
}

func TestWatcher_AlertsOnceForEachLateTick(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		setMiss := func(seconds int64, isPast bool) {
			f.editJob(func(j *shardcron.JobStatus) { j.DeadlineMissed, j.PastDeadline = time.Unix(seconds, 0), isPast })
		}
		setMiss(100, true)
		f.requireDetailSuffix(f.requireMessagesAfter(15*time.Second, "settle late"), "was not complete at its deadline")
		setMiss(200, true)
		f.requireMessagesAfter(15 * time.Second)
		setMiss(300, true)
		require.Len(f.t, f.requireMessagesAfter(24*time.Hour, "settle late")[0].Alerts, 2, "both ticks within Gap")
		setMiss(100, false) // the later ticks were repaired
		f.replaceWatcher(func() {})
		f.requireMessagesAfter(time.Hour, "settle recovered")
		f.replaceWatcher(func() { setMiss(400, false) })
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "settle late", "settle recovered"), "ended after its deadline")
	})
}

func TestWatcher_AlertsOverrunOnce(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.editJob(func(j *shardcron.JobStatus) { j.Last.Scheduled, j.Last.Overran = time.Now(), true })
		f.requireMessagesAfter(24*time.Hour, "settle overrunning", "settle recovered")
	})
}

func TestWatcher_AlertsFailureOfRecreatedJob(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.editJob(func(j *shardcron.JobStatus) { j.Created = time.Unix(1, 0) })
		f.requireMessagesAfter(time.Minute)
		f.editJob(func(j *shardcron.JobStatus) { j.Created, j.Counts.Failed = time.Unix(2, 0), 1 })
		f.requireMessagesAfter(time.Minute, "settle failing")
	})
}

func TestWatcher_AlertsBlockedJobsTogether(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		addBlockedJobs := func(prefix string, count int) {
			f.withLock(func() {
				for i := range count {
					f.jobs = append(f.jobs, shardcron.JobStatus{Name: fmt.Sprint(prefix, i), State: shardcron.StateIncomplete, Unresolved: 4, Blocked: 4})
				}
			})
		}
		f.failJob()
		addBlockedJobs("invoices-", 100)
		alerts := f.requireMessagesAfter(time.Minute, "settle failing, pipelines blocked")[0].Alerts
		require.Len(f.t, alerts, 2)
		require.Contains(f.t, alerts[1].Detail, "100 jobs (invoices-0, invoices-1, ")
		f.replaceWatcher(func() {})
		f.requireMessagesAfter(time.Hour)
		addBlockedJobs("report-", 1)
		require.Contains(f.t, f.requireMessagesAfter(time.Minute, "pipelines blocked")[0].Alerts[0].Detail, "101 jobs (report-0, ")
		f.withLock(func() {
			for i := 1; i < len(f.jobs); i++ {
				f.jobs[i].State, f.jobs[i].Unresolved, f.jobs[i].Blocked = shardcron.StateOnRequest, 0, 0
			}
		})
		require.Len(f.t, f.requireMessagesAfter(time.Hour, "pipelines recovered")[0].Alerts, 1)
	})
}

func TestWatcher_AlertsMissingUpstreamAfterGrace(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.setJobState(shardcron.StateNoUpstream)
		f.requireMessagesAfter(20 * time.Second)
		f.requireMessagesAfter(time.Hour, "settle no_upstream")
		f.setJobState(shardcron.StateOnRequest)
		f.requireMessagesAfter(time.Hour, "settle recovered")
	})
}
