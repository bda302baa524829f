package simulation

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

const everySecond = "* * * * * ?"

// runScenario runs script for one job, with handlers that succeed immediately and no clock skew,
// and returns the Started observations.
func runScenario(t *testing.T, definition state.Definition, script func(*simulator)) (starts []check.Observation) {
	t.Helper()
	history, violations := runSeed(t, 0, func(s *simulator) {
		s.faultsEnded.Store(true)
		s.leaseTTL = 4 * time.Second
		s.maxClockSkew = time.Second
		s.hasClockOffsets = false
		s.latency = time.Millisecond
		s.releases = []release{{definition}}
		s.adminClient = s.newClient(s.newLink("operator")) // without faults
		script(s)
	})
	if len(violations) > 0 {
		reportViolations(t, 0, history, violations)
	}
	if *timelineFlag {
		t.Log(history.FormatTimeline(""))
	}
	for _, o := range history.Observations {
		if o.Kind == check.Started {
			starts = append(starts, o)
		}
	}
	require.NotEmpty(t, starts, "no run started:\n%s", history.FormatTimeline(""))
	return starts
}

func TestOneShotTrigger_DoesNotFireAgainAfterRollback(t *testing.T) {
	original := state.Definition{Name: "alpha", Delivery: job.AtMostOnce}
	starts := runScenario(t, original, func(s *simulator) {
		updated := original
		updated.Triggers = []job.Trigger{{Name: extraTrigger, At: time.Now().Add(2 * time.Second).Truncate(time.Second)}}
		s.releases = []release{{updated}}
		p := s.startProcess(0)
		s.scheduleAfter(4*time.Second, func() { p.registerJobs(release{original}) })
		s.scheduleAfter(8*time.Second, func() { p.registerJobs(release{updated}) })
	})
	require.Len(t, starts, 1)
}

func TestAfterHook_StaysAtMostOnceWithClockBehind(t *testing.T) {
	// The hook must move to the new node while a shard stays, and its placement depends on the job's name.
	for _, name := range []string{"a", "b", "c", "d"} {
		definition := state.Definition{HasAfter: true, Name: name, Cron: everySecond, Shards: 4, Delivery: job.AtMostOnce}
		runScenario(t, definition, func(s *simulator) {
			s.startProcess(0)
			s.scheduleAfter(8*time.Second, func() {
				p := s.startProcess(-5 * time.Second)
				s.recordFault(p, check.ClockSkewed, time.Minute, "behind")
				s.scheduleAfter(10*time.Second, func() { p.clockError.Store(0) })
			})
		})
	}
}

func TestClockSync_IgnoresStalledWatch(t *testing.T) {
	// The stall must end while the node is sampling clocks again.
	for stall := 3 * time.Second; stall < 4500*time.Millisecond; stall += 300 * time.Millisecond {
		runScenario(t, state.Definition{Name: "alpha", Cron: everySecond, Shards: 3, Misfire: job.MisfireSkip}, func(s *simulator) {
			s.startProcess(0)
			s.startProcess(0)
			s.scheduleAfter(2*time.Second, func() {
				p := s.startProcess(0)
				p.link.updateFaults(func(f *linkFaults) { f.watchesBlockedUntil = time.Now().Add(stall) })
				s.scheduleAfter(stall+time.Second, func() { s.blockTraffic(p, s.leaseTTL-time.Second, "requests") })
			})
		})
	}
}

func TestClockSync_CorrectsJumpDuringSampling(t *testing.T) {
	starts := runScenario(t, state.Definition{Name: "alpha", Cron: everySecond, Shards: 4}, func(s *simulator) {
		s.startProcess(0)
		s.startProcess(0)
		partitioned := s.startProcess(0)
		s.scheduleAfter(2*time.Second, func() {
			s.blockTraffic(partitioned, time.Second, "requests") // keeps the sampling round open
			p := s.startProcess(0)
			s.scheduleAfter(300*time.Millisecond, func() { p.clockError.Store(int64(time.Minute)) })
		})
	})
	for _, o := range starts {
		require.LessOrEqual(t, o.Run.Scheduled.Sub(o.At), time.Second, "%s starts %s early, at %v", o.Process, o.Run.Key, o.At)
	}
}

func TestDelayedPlan_DoesNotRecreateDeletedStoredJob(t *testing.T) {
	starts := runScenario(t, state.Definition{Name: "alpha"}, func(s *simulator) {
		p := s.startProcess(0)
		s.scheduleAfter(time.Second, func() {
			p.link.delayNextWrite(`"name":"`+storedJob, 6*time.Second)
			stored := job.Job{Name: storedJob, Handler: storedJob, Cron: everySecond}
			s.runAdminCommand("create", func(ctx context.Context) error { return s.adminClient.CreateJobs(ctx, stored) })
		})
		s.scheduleAfter(5*time.Second, func() {
			s.runAdminCommand("delete", func(ctx context.Context) error { return s.adminClient.DeleteJobs(ctx, storedJob) })
		})
	})
	require.LessOrEqual(t, len(starts), 4, "the last run started at %v", starts[len(starts)-1].At)
}

func TestDelayedPlan_DoesNotRecreateDeletedRegisteredJob(t *testing.T) {
	runScenario(t, state.Definition{Name: "alpha", Cron: everySecond}, func(s *simulator) {
		p := s.startProcess(0)
		s.scheduleAfter(time.Second, func() {
			p.link.delayNextWrite(`"definition":{"name":"beta"`, 6*time.Second)
			p.registerJobs(release{{Name: "beta"}})
		})
		s.scheduleAfter(3*time.Second, func() { assert.NoError(t, p.scheduler.Unregister("beta")) })
		s.scheduleAfter(4*time.Second, func() {
			s.runAdminCommand("delete", func(ctx context.Context) error { return s.adminClient.DeleteJobs(ctx, "beta") })
		})
		s.scheduleAfter(9*time.Second, func() {
			exists, err := s.adminClient.Exists(s.adminCtx, "beta")
			assert.NoError(t, err)
			assert.False(t, exists)
		})
	})
}

func TestPause_SkipsTicksOfUnassignedShard(t *testing.T) {
	var paused [][2]time.Time
	starts := runScenario(t, state.Definition{Name: "alpha", Cron: everySecond, Misfire: job.MisfireAll}, func(s *simulator) {
		p := s.startProcess(0)
		s.scheduleAfter(2*time.Second, p.scheduler.Standby)
		for _, at := range []time.Duration{3500 * time.Millisecond, 8500 * time.Millisecond} {
			paused = append(paused, [2]time.Time{time.Now().Add(at + 100*time.Millisecond), time.Now().Add(at + 3*time.Second)})
			s.scheduleAfter(at, func() {
				_, err := s.adminClient.Pause(s.adminCtx, shardcron.Scope{Job: "alpha"})
				assert.NoError(t, err)
			})
			s.scheduleAfter(at+3*time.Second, func() {
				_, err := s.adminClient.Resume(s.adminCtx, shardcron.Scope{Job: "alpha"})
				assert.NoError(t, err)
			})
		}
		s.scheduleAfter(13*time.Second, p.scheduler.Resume)
	})
	unpausedCount := 0
	for _, o := range starts {
		tick := o.Run.Scheduled
		for _, pause := range paused {
			require.False(t, tick.After(pause[0]) && tick.Before(pause[1]), "%s ran although it was paused", o.Run.Key)
		}
		if tick.After(paused[0][1]) && tick.Before(paused[1][0]) {
			unpausedCount++
		}
	}
	require.Equal(t, 2, unpausedCount, "runs of ticks between the pauses")
}

func TestHook_RemovedOnOneNodeRunsOnOthers(t *testing.T) {
	original := state.Definition{Name: "alpha", Cron: everySecond}
	runScenario(t, original, func(s *simulator) {
		updated := original
		updated.HasBefore, updated.HasAfter = true, true
		first := s.startProcess(0)
		s.scheduleAfter(time.Second, func() {
			s.releases = []release{{updated}}
			first.registerJobs(release{updated})
			s.startProcess(0).scheduler.Standby()
		})
		// The change is 1 ms before a tick, so the leader cannot observe it in time.
		tick := time.Now().Add(5 * time.Second).Truncate(time.Second)
		s.scheduleAfter(time.Until(tick)-time.Millisecond, func() { first.registerJobs(release{original}) })
		s.scheduleAfter(7*time.Second, func() { s.liveProcesses[1].scheduler.Resume() })
	})
}

func TestEtcdOutage_RunsStartOnTime(t *testing.T) {
	var from, to time.Time
	starts := runScenario(t, state.Definition{Name: "alpha", Cron: everySecond, Shards: 3}, func(s *simulator) {
		s.leaseTTL = 10 * time.Second
		p := s.startProcess(0)
		s.scheduleAfter(3500*time.Millisecond, func() {
			from = time.Now()
			to = time.Now().Add(6 * time.Second)
			s.blockTraffic(p, to.Sub(from), "requests and replies")
		})
	})
	onTimeCount := 0
	for _, o := range starts {
		if o.At.After(from) && !o.At.After(to) && o.At.Equal(o.Run.Scheduled) {
			onTimeCount++
		}
	}
	require.Equal(t, 6*3, onTimeCount, "runs started on time during the outage")
}
