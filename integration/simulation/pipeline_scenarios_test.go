package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func newChain() release {
	return release{{Name: "alpha", Cron: everySecond, Misfire: job.MisfireAll}, {Name: "child", DependsOn: "alpha", Misfire: job.MisfireAll}}
}

// listStartSeconds returns the scheduled second of each of a job's starts before limit, sorted.
func listStartSeconds(starts []check.Observation, name string, limit int) (seconds []int) {
	for _, o := range starts {
		if o.Run.Job == name && o.Run.Scheduled.Second() < limit {
			seconds = append(seconds, o.Run.Scheduled.Second())
		}
	}
	slices.Sort(seconds)
	return seconds
}

// schedulePause pauses alpha for duration, after delay.
func (s *simulator) schedulePause(delay, duration time.Duration) {
	scope := shardcron.Scope{Job: "alpha"}
	s.scheduleAfter(delay, func() { assert.NoError(s.t, discardValue(s.adminClient.Pause(s.adminCtx, scope))) })
	s.scheduleAfter(delay+duration, func() { assert.NoError(s.t, discardValue(s.adminClient.Resume(s.adminCtx, scope))) })
}

// getDelayUntil returns the time until a second of the current minute.
func (s *simulator) getDelayUntil(second float64) time.Duration {
	return time.Until(time.Now().Truncate(time.Minute).Add(time.Duration(second * float64(time.Second))))
}

func TestJoin_QueuesTickOnceAfterLostResponse(t *testing.T) {
	starts := runScenario(t, newChain()[0], func(s *simulator) {
		s.releases = []release{newChain()}
		p := s.startProcess(0)
		s.scheduleAfter(s.getDelayUntil(4.5), func() { p.link.stallAtNextWrite(joinAdvanced, time.Microsecond, 2*time.Second) })
		s.scheduleAfter(10*time.Second, func() {})
	})
	require.Equal(t, listStartSeconds(starts, "alpha", 10), listStartSeconds(starts, "child", 10))
}

// The plan that drops a trigger version is in the leader's cache at once, and the ledger's copy of it only after the watch.
func TestJoin_KeepsTicksOfTriggerThatLeaderJustDropped(t *testing.T) {
	starts := runScenario(t, newChain()[0], func(s *simulator) {
		original, rescheduled, placed := newChain(), newChain(), newChain()
		original[1].Selector = map[string]string{"zone": "none"}
		rescheduled[0].Cron, rescheduled[1], placed[0].Cron = "0/1 * * * * ?", original[1], "0/1 * * * * ?"
		s.releases = []release{original}
		leader := s.startProcess(0)
		leader.scheduler.Standby()
		s.scheduleAfter(time.Second, s.addProcess)
		deploy := func(next release) {
			s.releases = append(s.releases, next)
			for _, p := range s.liveProcesses {
				p.registerJobs(next)
			}
		}
		s.schedulePause(s.getDelayUntil(5.5), 8*time.Second)
		s.scheduleAfter(s.getDelayUntil(6.5), func() {
			leader.link.stallAtNextWrite(`"retired":`, 0, 4*time.Second)
			deploy(rescheduled)
		})
		s.scheduleAfter(s.getDelayUntil(15), func() { deploy(placed) })
	})
	require.Equal(t, listStartSeconds(starts, "alpha", 6), listStartSeconds(starts, "child", 6))
}

func TestJoin_RunsSkippedTickOnceItsShardsAreRerun(t *testing.T) {
	starts := runScenario(t, newChain()[0], func(s *simulator) {
		s.releases = []release{newChain()}
		s.startProcess(0)
		s.schedulePause(s.getDelayUntil(3.5), time.Second)
		options := shardcron.RerunOptions{At: time.Now().Add(s.getDelayUntil(4)), Shards: []int{0}}
		s.scheduleAfter(s.getDelayUntil(7), func() { assert.NoError(t, discardValue(s.adminClient.Rerun(s.adminCtx, "alpha", options))) })
	})
	require.Contains(t, listStartSeconds(starts, "child", 5), 4)
}

func TestJoin_PassesOnTicksQueuedUnderFormat1(t *testing.T) {
	starts := runScenario(t, newChain()[0], func(s *simulator) {
		placed := append(newChain(), state.Definition{Name: "grandchild", DependsOn: "child"})
		unplaced := slices.Clone(placed)
		unplaced[1].Selector = map[string]string{"zone": "none"}
		s.releases = []release{unplaced}
		s.startAtFormat1()
		p := s.startProcess(0)
		s.scheduleAfter(s.getDelayUntil(5.5), func() { assert.NoError(t, discardValue(s.adminClient.UpgradeFormat(s.adminCtx))) })
		s.scheduleAfter(s.getDelayUntil(8.5), func() {
			s.releases = append(s.releases, placed)
			p.registerJobs(placed)
		})
	})
	require.Equal(t, listStartSeconds(starts, "alpha", 10), listStartSeconds(starts, "grandchild", 10))
}

func TestPool_KeepsPermitThroughTakeoverDelay(t *testing.T) {
	pool := job.Pool{Name: "database", Limit: 1}
	runScenario(t, state.Definition{}, func(s *simulator) {
		s.faultsEnded.Store(false)
		s.handlerProfile, s.leaseTTL = handlerProfile{slowRate: 1}, 2*time.Second
		s.releases = []release{{{Name: "alpha", Cron: everySecond, Shards: 2, Pool: pool, TakeoverDelay: maxRunDuration}}}
		processes := []*process{s.startProcess(0), s.startProcess(0)}
		for i := range 8 { // in some rounds the lease ends during a run
			s.scheduleAfter(time.Duration(3+12*i)*time.Second, func() { s.blockTraffic(processes[i%2], 8*time.Second, "requests and replies") })
		}
		s.scheduleAfter(100*time.Second, func() {})
	})
}

func TestRequestClaim_MarksRepeatsAfterCrash(t *testing.T) {
	const requestCount = 8
	starts := runScenario(t, state.Definition{Name: "alpha"}, func(s *simulator) {
		p := s.startProcess(0)
		s.scheduleAfter(time.Second, p.scheduler.Standby)
		s.scheduleAfter(2*time.Second, func() {
			for range requestCount {
				assert.NoError(t, discardValue(s.adminClient.Trigger(s.adminCtx, "alpha", shardcron.TriggerOptions{})))
			}
			s.awaitPatterns(requestClaimed)
			p.scheduler.Resume()
			<-s.patternsMatched
			s.crashProcess(p)
			s.addProcess()
		})
	})
	require.Greater(t, len(starts), requestCount+1, "the crash must lose the outcomes of several runs")
}
