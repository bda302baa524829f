package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestExportReplies_ResolvesAfterHookThatWasRerun(t *testing.T) {
	for outcome, expected := range map[job.Outcome]int64{job.Succeeded: 0, job.Skipped: 1} {
		reply := Reply{Request: NewRerunRequest(testSeries, 1000, nil), Shards: []job.Result{{Outcome: outcome}}}
		failure := demoteAttempts([]OutboxEntry{newAttempt(1000, job.Failed, "boom", job.AfterHook)})
		actual, _ := foldEntries(t, nil, append(ExportReplies([]Reply{reply}), failure...)...).CountUnresolved()
		require.Equal(t, expected, actual, "the shard's rerun was %s", outcome)
	}
}
