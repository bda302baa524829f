package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
)

func TestRecord_RoundTripsEveryField(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		start := newStartEvent("a", "结算/😀 'x'?", 1, job.AfterHook)
		start.Run.ShardParam = "北京"
		start.Run.Attempt = 2
		start.Run.Missed = 4
		start.Run.Recovered = true
		start.Run.Fence = 1 << 40
		finish := newFinishEvent(start, job.Failed)
		finish.Reason = "nul\x00 bad\xff '); --"
		finish.Output = strings.Repeat("\x00", job.MaxOutputBytes-3) + "end"
		recorder := s.startRecorder(history.Config{})
		recordAndFlush(t, recorder, start)
		id := s.listRuns(history.Filter{})[0].ID
		recordAndFlush(t, recorder, finish)

		expected := history.Record{
			ID: id, Key: start.Run.Key, Job: start.Run.Job, Tick: job.FormatTickName("default", timeAt(1).UnixMilli()),
			Trigger: "default", Cause: job.CauseSchedule, Shard: job.AfterHook, Shards: 3, ShardParam: "北京", Node: "a",
			Attempt: 2, Fence: 1 << 40, Missed: 4, Recovered: true, Scheduled: timeAt(1), Due: timeAt(1),
			Started: start.Time, Finished: finish.Time, Outcome: job.Failed, Reason: `nul␀ bad\xff '); --`,
		}
		require.Equal(t, []history.Record{expected}, s.listRuns(history.Filter{Job: expected.Job}))
		expected.Output = strings.Repeat("␀", job.MaxOutputBytes-3) + "end"
		require.Equal(t, expected, s.getRun(id))
	})
}

func TestRecorder_TruncatesOversizedText(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		var events []job.Event
		for tick := range 300 {
			e := newFinishEvent(newStartEvent("a", "big", tick, 0), job.Failed)
			e.Reason = strings.Repeat("错", 30_000)
			e.Output = strings.Repeat("x", 70_000)
			e.Run.ShardParam = strings.Repeat("é", 999)
			events = append(events, e)
		}
		s.recordEvents(events...)
		records := s.listRuns(history.Filter{})
		require.Len(t, records, 300)
		require.Regexp(t, "错…$", records[0].Reason, "the reason must be truncated at a rune boundary")
	})
}

func TestRuns_MatchLinearScan(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		random := rand.New(rand.NewPCG(1, 2))
		pickRandom := func(from ...string) string { return from[random.IntN(len(from))] }
		names := []string{"settle", "Settle", "séttle", "😀", "😁", "%"}
		outcomes := []job.Outcome{job.Succeeded, job.Failed, job.Skipped}
		var events []job.Event
		for range 400 {
			// Few distinct times, so that page boundaries fall between records with equal times.
			start := newStartEvent(pickRandom("a", "A", "b"), pickRandom(names...), random.IntN(12), random.IntN(5)-2)
			e := newFinishEvent(start, outcomes[random.IntN(3)])
			e.Namespace = pickRandom(namespace, namespace, "Billing")
			events = append(events, e)
		}
		s.recordEvents(events...)
		for range 60 {
			f := history.Filter{Job: pickRandom("", pickRandom(names...)), Node: pickRandom("", "", "a", "A"), Limit: 5 + random.IntN(40)}
			f.Outcomes = outcomes[:random.IntN(3)]
			if random.IntN(3) == 0 {
				f.Shard = new(random.IntN(5) - 2)
			}
			if random.IntN(3) == 0 {
				f.Since = timeAt(2).Add(5 * time.Millisecond)
				f.Until = timeAt(9).Add(5 * time.Millisecond)
			}
			if f.Job != "" && random.IntN(4) == 0 {
				f.Tick = job.FormatTickName("default", timeAt(3).UnixMilli())
			}
			var expected, actual []string
			for _, e := range slices.Backward(events) {
				if matchesFilter(&f, &e) {
					expected = append(expected, fmt.Sprint(e.Started.UnixMilli(), e.Run.Key, e.Node, e.Outcome))
				}
			}
			slices.SortStableFunc(expected, func(a, b string) int { return strings.Compare(b[:13], a[:13]) })
			for _, r := range s.listRuns(f) {
				actual = append(actual, fmt.Sprint(r.Started.UnixMilli(), r.Key, r.Node, r.Outcome))
			}
			require.Equal(t, expected, actual, "%+v", f)
		}
	})
}

func matchesFilter(f *history.Filter, e *job.Event) bool {
	return e.Namespace == namespace && (f.Job == "" || f.Job == e.Run.Job) && (f.Node == "" || f.Node == e.Node) &&
		(f.Shard == nil || *f.Shard == e.Run.Shard) && (len(f.Outcomes) == 0 || slices.Contains(f.Outcomes, e.Outcome)) &&
		(f.Since.IsZero() || !e.Started.Before(f.Since) && e.Started.Before(f.Until)) && strings.Contains(e.Run.Key, f.Tick)
}

func TestReader_RejectsInvalidQueries(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		s.recordEvents(newStartEvent("a", "settle", 1, 0))
		for expected, filter := range map[string]history.Filter{
			"limit -1": {Limit: -1}, "limit 1001": {Limit: 1001}, `"x y"`: {Cursor: "x y"}, "shard 5000": {Shard: new(5000)},
			`outcome "faild"`: {Outcomes: []job.Outcome{"faild"}}, "requires a job": {Tick: "t"},
			"is before Since": {Since: timeAt(2), Until: timeAt(1)},
		} {
			_, err := s.newReader().Runs(t.Context(), filter)
			require.ErrorIs(t, err, history.ErrBadQuery, expected)
			require.ErrorContains(t, err, expected)
		}
		s.requireOutcomes(history.Filter{Job: "nul\x00\xff", Node: "\x00"}, "")
		other, err := history.NewReader(s.db, s.dialect, "other")
		require.NoError(t, err)
		for _, id := range []string{"", "nonsense", "1.1", s.listRuns(history.Filter{})[0].ID} {
			_, err := other.Run(t.Context(), id)
			require.ErrorIs(t, err, history.ErrNotFound, id)
		}
	})
}

func TestReader_ReadsMissingTablesAsEmpty(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		runs, err := s.newReader().Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		require.Equal(t, history.Page[history.Record]{Items: []history.Record{}}, runs)
		require.Equal(t, history.Page[history.Move]{Items: []history.Move{}}, s.listMoves(history.Filter{}))
		require.Equal(t, history.Grid{Shards: []int{}, Ticks: []history.GridTick{}}, s.getGrid("j", 0))
		timings, err := s.newReader().Durations(t.Context(), "j", 0)
		require.NoError(t, err)
		require.Empty(t, timings)
		require.Zero(t, s.getDrops())
	})
}

func TestMoves_FiltersAndPaginates(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		s.recordEvents(newMoveEvent("settle", 1, 0, "", "a"), newMoveEvent("settle", 2, 0, "a", "b"),
			newMoveEvent("other", 3, 0, "a", ""), newMoveEvent("settle", 4, 1, "b", "c"))
		filter := history.Filter{Job: "settle", Node: "a", Limit: 1}
		first := s.listMoves(filter)
		expected := history.Move{ID: first.Next, Time: timeAt(2), Job: "settle", From: "a", To: "b", Fence: 2, Reason: "rebalance"}
		require.Equal(t, []history.Move{expected}, first.Items)
		filter.Cursor = first.Next
		last := s.listMoves(filter)
		require.Len(t, last.Items, 1)
		require.Equal(t, "a", last.Items[0].To)
		require.Empty(t, last.Next)
	})
}

func TestFilter_MatchesNodeByNameAndShortID(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		formatID := func(name string, restartIndex int) string {
			return fmt.Sprintf("%s-%08x-8a51-4f55-9d0b-7c3e2a9b41d7", name, restartIndex)
		}
		var events []job.Event
		// Some names have more ids than there are scans, and their runs are not ordered by ID.
		idCounts := map[string]int{"a2": 150, "A2": 2, "a2-b": 3, "a20": 1, "a": 1, "a_": 1, "结算": 2}
		for name, idCount := range idCounts {
			for restartIndex := range idCount {
				node := formatID(name, restartIndex)
				events = append(events,
					newFinishEvent(newStartEvent(node, "settle", restartIndex%7, 0), job.Succeeded),
					newFinishEvent(newStartEvent(node, "settle", restartIndex%11, 1), job.Failed),
					newMoveEvent("settle", restartIndex, 0, node, "x"), newMoveEvent("settle", restartIndex, 0, "x", node), newGoneEvent(node))
			}
		}
		s.recordEvents(events...)
		all := s.listRuns(history.Filter{})
		for nodeFilter, prefix := range map[string]string{
			"a2": "a2-0", "A2": "A2-0", "a2-b": "a2-b-0", "a_": "a_-0", "结算": "结算-0",
			"a2-00000001": "a2-00000001-", "结算-00000001": "结算-00000001-", formatID("a2", 2): formatID("a2", 2), "a2-0000": "none", "%": "none",
		} {
			expected := slices.DeleteFunc(slices.Clone(all), func(r history.Record) bool { return !strings.HasPrefix(r.Node, prefix) })
			for _, outcomes := range [][]job.Outcome{nil, {job.Succeeded, job.Failed}} {
				actual := s.listRuns(history.Filter{Node: nodeFilter, Outcomes: outcomes, Limit: 70})
				require.Empty(t, cmp.Diff(expected, actual, cmpopts.EquateEmpty()), "node %q, outcomes %v", nodeFilter, outcomes)
			}
			require.Len(t, s.listMoves(history.Filter{Node: nodeFilter, Limit: 1000}).Items, len(expected), nodeFilter)
		}
	})
}

func TestRuns_MarksRepairedFailures(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, s *testDatabase) {
		newRerunEvent := func(name string, tick, shard int, outcome job.Outcome) job.Event {
			start := newStartEvent("a", name, tick, shard)
			start.Time = start.Time.Add(time.Minute)
			return newFinishEvent(start, outcome)
		}
		events := []job.Event{
			newFinishEvent(newStartEvent("a", "settle", 0, 0), job.Succeeded),
			newRerunEvent("settle", 0, 0, job.Failed), // fails after its success
			newFinishEvent(newStartEvent("a", "settle", 0, 1), job.Failed), newRerunEvent("settle", 0, 1, job.Failed),
			newRerunEvent("other", 0, 1, job.Succeeded),
			newStartEvent("dead", "settle", 0, 2), newGoneEvent("dead"), newRerunEvent("settle", 0, 2, job.Succeeded),
		}
		for tick := 1; tick <= 600; tick++ {
			events = append(events, newFinishEvent(newStartEvent("a", "settle", tick, 1), job.Failed),
				newRerunEvent("settle", tick, 1, job.Succeeded))
		}
		s.recordEvents(events...)
		failures := s.listRuns(history.Filter{Outcomes: []job.Outcome{job.Failed, history.Lost}, Limit: history.MaxLimit})
		require.Len(t, failures, 604)
		for _, r := range failures {
			expected := r.Shard == 2 || r.Scheduled.After(timeAt(0))
			require.Equal(t, expected, r.Repaired, "%s, %s", r.Key, r.Outcome)
		}
	})
}
