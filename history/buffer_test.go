package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestBuffer_KeepsOneRowForEachConcurrentTaskOfShard(t *testing.T) {
	b := newBuffer(1<<20, 0)
	for _, kind := range []job.EventKind{job.RunStarted, job.RunOutput, job.RunFinished} {
		for _, id := range []string{"a", "b"} {
			run := job.Run{Job: "mail", Cause: job.CauseTask, TaskID: id, Key: job.FormatKey("mail", job.FormatTaskTickName(id, 1000), 0), Attempt: 1}
			b.addEvent(&job.Event{Kind: kind, Node: "alpha", Run: run, Outcome: job.Succeeded, Output: "output of " + id})
			if kind == job.RunOutput {
				require.Contains(t, b.openAttempts[shardKey{nodeKey{"", "alpha"}, "mail", 0, id}].row.output, "output of "+id)
			}
		}
	}
	var actual []string
	for _, row := range b.pending.runs {
		actual = append(actual, row.getTaskID()+" "+row.outcome)
	}
	require.Equal(t, []string{"a succeeded", "b succeeded"}, actual)
	require.Empty(t, b.openAttempts)
}
