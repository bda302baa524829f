package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	second = job.Millis(1000)
	hour   = 3600 * second
	// noon is the latest tick of the fixture's hourly job.
	noon = job.Millis(1_800_014_400_000)
)

// fixture is a job of two shards on node a, which ran the tick before noon. Now is one minute after noon.
type fixture struct {
	*state.Snapshot
	*state.Records
	shard0, shard1 *state.ShardState
}

func newFixture() *fixture {
	d := state.NewDefinition(job.Job{Name: "settle", Cron: "0 * * * *", Shards: 2})
	startTime := noon - 5*hour - 1
	plan := &state.Plan{Definition: d, TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: startTime}}
	for shard := range 2 {
		progress := []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: startTime, Cursor: noon - hour}}
		plan.Slots = append(plan.Slots, state.Slot{Shard: shard, Owner: "a", Fence: 7, State: state.ShardState{Progress: progress}})
	}
	records := &state.Records{Name: "settle", Plan: plan, Declared: d}
	node := &state.Node{ID: "a", Name: "a", State: state.NodeActive, Manifest: &state.Manifest{Jobs: map[string]*state.Definition{"settle": d}}}
	return &fixture{Records: records, shard0: &plan.Slots[0].State, shard1: &plan.Slots[1].State, Snapshot: &state.Snapshot{
		Now: toTime(noon + 60*second), MaxClockSkew: 2 * time.Second, Leader: "a",
		Nodes: map[string]*state.Node{"a": node}, Jobs: map[string]*state.Records{"settle": records},
	}}
}

func startTick(states ...*state.ShardState) {
	for _, s := range states {
		s.InFlight = state.InFlightTick{Trigger: job.DefaultTrigger, Position: noon}
	}
}

func finalizeTick(outcome job.Outcome, states ...*state.ShardState) {
	startTick(states...)
	for _, s := range states {
		s.FinalizeTick(state.LastRun{Outcome: outcome, Reason: "boom", Scheduled: noon})
	}
}

func (s *fixture) succeedOnAllShards() { finalizeTick(job.Succeeded, s.shard0, s.shard1) }

func (s *fixture) reportSuccess(fence int64) {
	shardState := s.shard0.Clone()
	finalizeTick(job.Succeeded, &shardState)
	s.Reports = map[string]*state.Report{"a": {Entries: []state.ReportEntry{{Shards: []int{0, 1}, Fence: fence, State: shardState}}}}
}

func TestExplainJob_SummarizesEachState(t *testing.T) {
	for _, c := range []struct {
		name, expectedSummary, expectedFinding string
		setup                                  func(*fixture)
	}{
		{"the tick has run", "ok", "next tick is at", (*fixture).succeedOnAllShards},
		{"the owner has reported it", "ok", "", func(s *fixture) { s.reportSuccess(7) }},
		{"a report under an old fence", "overdue by 1m0s", "", func(s *fixture) { s.reportSuccess(6) }},
		{"its report may be delayed", "ok", "", func(s *fixture) { s.Now = toTime(noon + 3*second) }},
		{"the owner reports no start", "overdue by 1m0s: shard 1", "Node a owns shard 1", func(s *fixture) { finalizeTick(job.Succeeded, s.shard0) }},
		{"within its spread", "ok", "its spread starts", func(s *fixture) { s.Plan.Definition.Spread = 59 * time.Minute }},
		{"a run exceeds its period", "running", "with 3 ticks behind it", func(s *fixture) {
			startTick(s.shard0, s.shard1)
			s.Now = s.Now.Add(3 * time.Hour)
		}},
		{"a run exceeds the deadline", "past its deadline", "deadline", func(s *fixture) {
			startTick(s.shard0, s.shard1)
			s.Plan.Format, s.Plan.Definition.Deadline = state.Format2, time.Second
		}},
		{"waiting for its own limit", "running: shard 0", "", func(s *fixture) {
			startTick(s.shard0)
			s.Plan.Definition.MaxConcurrent = 1
		}},
		{"waiting for the before hook", "running: the before hook", "", func(s *fixture) {
			s.Plan.Definition.HasBefore = true
			s.Plan.Slots = append(s.Plan.Slots, state.Slot{Shard: job.BeforeHook, Owner: "a"})
			startTick(&s.Plan.Slots[2].State)
		}},
		{"waiting for a retry", "failing: shard 1", "1 failed attempt", func(s *fixture) {
			startTick(s.shard0, s.shard1)
			s.shard1.InFlight.FailureCount, s.shard1.InFlight.Suspended = 1, true
		}},
		{"failed", "failing", "boom", func(s *fixture) { finalizeTick(job.Failed, s.shard0, s.shard1) }},
		{"failed before a cutover", "failing", "boom", func(s *fixture) {
			s.succeedOnAllShards()
			s.shard0.LastRun = state.LastRun{}
			s.shard1.LastRun = state.LastRun{}
			s.Plan.PriorLastRun = state.LastRun{Scheduled: noon, Outcome: job.Failed, Reason: "boom"}
		}},
		{"the owner died in a run", "overdue by 1m0s: no node has it", "no node is up", func(s *fixture) {
			startTick(s.shard0, s.shard1)
			clear(s.Nodes)
		}},
		{"the owner died and has a successor", "waiting to be placed: shard 1", "has yet to place shard 1", func(s *fixture) {
			s.succeedOnAllShards()
			s.Plan.Slots[1].Owner = "dead"
		}},
		{"no label fits", "no node has it", "labels zone=eu", func(s *fixture) {
			s.succeedOnAllShards()
			s.Plan.Slots[0].Owner, s.Plan.Slots[1].Owner, s.Plan.Definition.Selector = "", "", map[string]string{"zone": "eu"}
		}},
		{"paused with no node", "paused", "paused the job", func(s *fixture) {
			clear(s.Nodes)
			s.Settings.StartPause(state.Pause{From: noon - 1})
		}},
		{"its only trigger is paused", "paused", `trigger "default"`, func(s *fixture) {
			s.Settings.StartPause(state.Pause{Trigger: job.DefaultTrigger, From: 1})
		}},
		{"resumed after the tick", "no node has it", "", func(s *fixture) {
			clear(s.Nodes)
			s.Settings.Pauses = []state.Pause{{From: noon - 1, Until: noon}}
		}},
		{"a pause began after the tick", "overdue by 1m0s", "", func(s *fixture) { s.Settings.Pauses = []state.Pause{{From: noon, Until: noon + 9}} }},
		{"a request waits", "overdue by 30s: shard 1", "1 request", func(s *fixture) {
			s.succeedOnAllShards()
			s.Requests = []state.Request{{Revision: 9, Created: noon + 30*second, Shards: []int{1}}}
		}},
		{"rescheduled with no leader", "no node has it", "2099-01-01", func(s *fixture) {
			clear(s.Nodes)
			s.Settings = state.Settings{Override: &job.Override{Cron: new("0 0 0 1 1 ? 2099")}, ChangedAt: noon - 1}
		}},
		{"stored, due once, and never planned", "overdue by 1h1m0s: no node has it", `handler "work"`, func(s *fixture) {
			s.Plan, s.Declared = nil, nil
			s.Settings = state.Settings{ChangedAt: noon, Stored: &job.Job{Name: "settle", Handler: "work"}}
			s.Settings.Stored.Triggers = []job.Trigger{{Name: "t", At: toTime(noon - hour)}}
		}},
		{"a cutover", "cutover waiting for shard 1", "waits for shard 1", func(s *fixture) {
			startTick(s.shard1)
			s.Plan.CutoverStartedAt, s.Plan.Slots[0].Owner = noon, ""
		}},
		{"deleted with no leader", "being deleted", "takes a leader", func(s *fixture) { s.Settings.Deleted, s.Leader = true, "" }},
		{"its upstream job is missing", `its upstream job "gone" does not exist`, "does not exist", func(s *fixture) {
			s.succeedOnAllShards()
			s.Plan.Definition.DependsOn = "gone"
			s.Plan.Problem = `it depends on the job "gone", which does not exist`
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newFixture()
			c.setup(s)
			explanation := ExplainJob(s.Snapshot, "settle")
			require.Equal(t, c.expectedSummary, BuildOverview(s.Snapshot).Jobs[0].Summary)
			require.Equal(t, c.expectedSummary, explanation.Summary)
			require.NotEmpty(t, explanation.Findings)
			require.Contains(t, fmt.Sprint(explanation.Findings), c.expectedFinding)
		})
	}
}

func TestListRecentTicks_ReportsOutcomesNewestFirst(t *testing.T) {
	s := newFixture()
	startTick(s.shard0)
	s.shard1.Progress[0].CompactedThrough = noon - 4*hour
	s.shard1.Progress[0].OutcomeRanges = []state.OutcomeRange{{After: noon - 3*hour, Through: noon - 2*hour, Outcome: job.Failed}}
	s.Requests = []state.Request{{Tick: "request-1", Revision: 9, Created: noon + 1, Shards: []int{1}}}
	var actual []string
	for _, tick := range ListRecentTicks(s.Snapshot, "settle", 6) {
		actual = append(actual, tick.Tick+strings.ReplaceAll(fmt.Sprint(tick.Results), " []", ""))
	}
	expected := `request-1[{1 pending }]
2027-01-15T12:00:00Z[{0 running } {1 pending }]
2027-01-15T11:00:00Z[{0 succeeded } {1 succeeded }]
2027-01-15T10:00:00Z[{0 succeeded } {1 failed }]
2027-01-15T09:00:00Z[{0 succeeded } {1 succeeded }]
2027-01-15T08:00:00Z[{0 succeeded } {1 unknown }]`
	require.Equal(t, expected, strings.Join(actual, "\n"))
	require.Len(t, ListRecentTicks(s.Snapshot, "settle", 100), 7, "the request and the 6 ticks since the job was created")
	s.shard0.Progress[0].CompactedThrough, s.Plan.ReshardedThrough = noon-4*hour, noon-4*hour
	require.Len(t, ListRecentTicks(s.Snapshot, "settle", 100), 5, "the request and the 4 ticks since the shards changed")
}

func TestExplainJob_ListsLatestRangesAndCountsTheRest(t *testing.T) {
	s := newFixture()
	s.succeedOnAllShards()
	s.Ledger = &state.Ledger{}
	for i := range int64(7) {
		tick := noon - (7-i)*hour
		s.Ledger.Runs = append(s.Ledger.Runs, state.RunRange{
			Trigger: job.DefaultTrigger, Outcome: job.Failed, From: tick, To: tick, Shards: state.NewShardSet(0, 1), Reason: fmt.Sprint("error ", i),
		})
	}
	findings := ExplainJob(s.Snapshot, "settle").Findings
	require.Equal(t, status.Finding{
		Severity: status.Fault, Topic: "failures", Text: "It has 14 unresolved runs, the oldest scheduled for 2027-01-15T05:00:00Z.",
		Advice: "Fix the cause, then run `shardcron rerun settle --failed`. If the work is not needed, run `shardcron ack settle`.",
	}, findings[0])
	require.Equal(t, "2 runs of shards 0, 1 at 2027-01-15T11:00:00Z ended as failed: error 6", findings[1].Text)
	require.Equal(t, "It has 4 more unresolved runs.", findings[6].Text)
	require.False(t, CheckHealth(s.Snapshot, nil, true).Healthy)
}

func TestExplainJob_RecommendsTimeoutOnlyWithoutOne(t *testing.T) {
	for _, timeout := range []time.Duration{0, 24 * time.Hour} {
		for _, stuckSince := range []job.Millis{0, noon + hour} {
			s := newFixture()
			startTick(s.shard0, s.shard1)
			s.Now, s.Plan.Definition.Timeout, s.shard0.InFlight.StuckSince = s.Now.Add(3*time.Hour), timeout, stuckSince
			actual := fmt.Sprint(ExplainJob(s.Snapshot, "settle").Findings)
			require.Contains(t, actual, "`shardcron interrupt settle settle/2027-01-15T12:00:00Z/0`")
			require.Equal(t, timeout == 0, strings.Contains(actual, "give the job a timeout"), actual)
			require.Equal(t, stuckSince == 0, CheckHealth(s.Snapshot, nil, true).Healthy)
		}
	}
}

func TestExplainJob_NamesNodesThatDelayFormat(t *testing.T) {
	s := newFixture()
	s.Format, s.Plan, s.Declared.Deadline = state.Format1, nil, time.Hour
	require.Contains(t, ExplainJob(s.Snapshot, "settle").Findings[0].Text, "1 older node to be upgraded or stopped: a")
	require.Contains(t, fmt.Sprint(CheckHealth(s.Snapshot, nil, true).Findings), "These nodes have an older release: a.")
}

func TestFormatCommand_QuotesOperand(t *testing.T) {
	require.Equal(t, "`shardcron rerun 'a b' --failed`", formatCommand("rerun", "a b", "--failed"))
	require.Equal(t, "`shardcron rerun --failed -- -a`", formatCommand("rerun", "-a", "--failed"))
	require.Equal(t, "`shardcron interrupt -- -a -a/t/0`", formatCommand("interrupt", "-a", "-a/t/0"))
}

func TestCheckHealth_ReportsFaults(t *testing.T) {
	s := newFixture()
	s.succeedOnAllShards()
	checkup := CheckHealth(s.Snapshot, []status.Member{{Space: status.Space{Size: 1, Quota: 100}}}, false)
	require.True(t, checkup.Healthy, checkup.Findings)
	require.Equal(t, status.Fine, checkup.Findings[0].Severity, checkup.Findings)

	s.Revision = 1e6
	s.ClockOffsets = map[string]time.Duration{"a": -3 * time.Second}
	members := []status.Member{{Space: status.Space{Size: 95, Quota: 100}}, {Endpoint: "b:2379", Error: "timeout"}}
	checkup = CheckHealth(s.Snapshot, members, false)
	require.False(t, checkup.Healthy)
	for _, expected := range []string{"fault space", "95% of its quota", "b:2379 does not answer", "a is 3s behind", "never been compacted"} {
		require.Contains(t, fmt.Sprint(checkup.Findings), expected)
	}
}
