package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// addJob adds an hourly job. Each word of shards is an owner, a colon, and the outcomes of the shard's ticks up to noon: + for
// a success and x for a failure. Those before a | precede the grant.
func (s *fixture) addJob(name, shards string) {
	words, startTime := strings.Fields(shards), noon-100*hour
	definition := state.NewDefinition(job.Job{Name: name, Cron: "0 * * * *", Shards: len(words)})
	plan := &state.Plan{Definition: definition, TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: startTime}}
	reports := map[string]*state.Report{"a": {}, "b": {}}
	for shard, word := range words {
		owner, outcomes, _ := strings.Cut(word, ":")
		slot, tick := state.Slot{Shard: shard, Owner: owner}, noon-int64(len(strings.ReplaceAll(outcomes, "|", "")))*hour
		current := state.ShardState{Progress: []state.TriggerProgress{{Trigger: job.DefaultTrigger, TriggerVersion: startTime, Cursor: tick}}}
		for _, symbol := range outcomes {
			if symbol == '|' {
				slot.State = current.Clone()
				continue
			}
			tick += hour
			current.InFlight = state.InFlightTick{Trigger: job.DefaultTrigger, Position: tick}
			current.FinalizeTick(state.LastRun{Scheduled: tick, Outcome: map[rune]job.Outcome{'+': job.Succeeded, 'x': job.Failed}[symbol]})
		}
		plan.Slots = append(plan.Slots, slot)
		reports[owner].AddEntry(shard, 0, false, &current)
	}
	s.Jobs[name] = &state.Records{Name: name, Plan: plan, Reports: reports}
}

func TestBuildOverview_NamesFailingNode(t *testing.T) {
	for _, c := range []struct {
		name     string
		jobs     []string
		expected string
	}{
		{"all of its shards fail", []string{"a:xxx a:xxx b:+++"}, "6/6 [j0]"},
		{"it fails after many successes", []string{"a:++++++++xxx a:++++++++xxx b:+++"}, "6/6 [j0]"},
		{"one run succeeds", []string{"a:xxx a:xxx a:xxx a:xx+ b:+++"}, "9/10 [j0]"},
		{"one shard of each of two jobs", []string{"a:xxx b:+++", "a:xxx b:+++"}, "6/6 [j0 j1]"},
		{"three jobs of one shard", []string{"a:xx", "a:xx", "a:xx", "b:++"}, "6/6 [j0 j1 j2]"},
		{"besides a job that fails everywhere", []string{"a:xxx a:xxx b:+++", "a:xxx b:xxx b:xxx"}, "6/6 [j0]"},
		{"too few runs", []string{"a:xx a:xx b:++"}, ""},
		{"one bad shard", []string{"a:xxxxxx b:++++++"}, ""},
		{"one bad job", []string{"a:xxx a:xxx", "b:+++"}, ""},
		{"jobs that fail everywhere", []string{"a:xxx b:xxx", "a:xxx b:xxx", "a:xxx b:xxx", "b:+++"}, ""},
		{"it succeeds at other jobs", []string{"a:xxx a:xxx b:+++", "a:+++"}, ""},
		{"the shards failed before their grant", []string{"a:x|xxx a:x|xxx b:+++"}, ""},
		{"no other node has run anything", []string{"a:xx", "a:xx", "a:xx"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newFixture()
			s.Nodes["b"] = &state.Node{ID: "b", Name: "b"}
			for i, shards := range c.jobs {
				s.addJob(fmt.Sprint("j", i), shards)
			}
			nodes, actual := BuildOverview(s.Snapshot).Nodes, ""
			if failures := nodes[0].Failing; failures != nil {
				actual = fmt.Sprintf("%d/%d %s", failures.Failed, failures.Runs, failures.Jobs)
			}
			require.Equal(t, c.expected, actual)
			require.Nil(t, nodes[1].Failing)
			require.Equal(t, c.expected != "", strings.Contains(fmt.Sprint(ExplainJob(s.Snapshot, "j0").Findings), "fault node Node a"))
			require.Equal(t, c.expected != "", strings.Contains(fmt.Sprint(CheckHealth(s.Snapshot, nil, true).Findings), "fault node Node a"))
		})
	}
}
