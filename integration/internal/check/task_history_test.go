package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

// taskFixture is a queue in which task "a" was enqueued at 0 s, to run at 2 s.
type taskFixture struct {
	fixture
	tasks TaskHistory
}

func (f *taskFixture) addEdit(operation, payload string, at float64, result job.TaskResult) {
	task := job.Task{ID: "a", RunAt: makeTime(2), Payload: []byte(payload)}
	f.tasks.Edits = append(f.tasks.Edits, TaskEdit{Operation: operation, Task: task, Start: makeTime(at), End: makeTime(at + 0.1), Result: result})
}

func (f *taskFixture) addTaskCall(process, payload string, start, end float64, isRecovered bool) {
	f.addCall(process, 2, start, end, func(run *job.Run) {
		run.TaskID, run.Payload, run.Recovered, run.Fence = "a", []byte(payload), isRecovered, int64(start)
	})
}

// The mutants cover the rules that these cases do not.
func TestTaskHistory_ReportsViolatedRules(t *testing.T) {
	for name, test := range map[string]struct {
		build    func(*taskFixture)
		expected []Rule
	}{
		"on time":       {func(f *taskFixture) { f.addTaskCall("a", "first", 2, 3, false) }, nil},
		"early":         {func(f *taskFixture) { f.addTaskCall("a", "first", 1.999, 3, false) }, []Rule{NoEarlyTask}},
		"lost":          {func(*taskFixture) {}, []Rule{NoTaskLoss}},
		"failed":        {func(f *taskFixture) { f.tasks.Listed = []ListedTask{{Payload: "first"}} }, nil},
		"cancelled":     {func(f *taskFixture) { f.addEdit("cancel", "", 1, job.TaskResult{Status: job.TaskCancelled}) }, nil},
		"too late":      {func(f *taskFixture) { f.addEdit("cancel", "", 1, job.TaskResult{Status: job.TaskTooLate}) }, []Rule{NoTaskLoss}},
		"other payload": {func(f *taskFixture) { f.addTaskCall("a", "other", 2, 3, false) }, []Rule{TaskAsEnqueued, NoTaskLoss}},
		"overlaps its replacement": {func(f *taskFixture) {
			f.addEdit("replace", "second", 1, job.TaskResult{Status: job.TaskReplaced, MayHaveStarted: true})
			f.addTaskCall("a", "first", 2, 4, false)
			f.addTaskCall("b", "second", 3, 5, true)
		}, []Rule{NoTaskOverlap}},
	} {
		t.Run(name, func(t *testing.T) {
			f := &taskFixture{tasks: TaskHistory{Queue: job.Queue{Name: "j"}}}
			f.addEdit("enqueue", "first", 0, job.TaskResult{Status: job.TaskEnqueued})
			test.build(f)
			var actual []Rule
			for _, violation := range f.tasks.Check(&f.History) {
				actual = append(actual, violation.Rule)
			}
			require.Equal(t, test.expected, slices.Compact(actual))
		})
	}
}
