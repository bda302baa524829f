package registry

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func validateJob(j job.Job) error { return j.Validate() }

func formatDump(jobs string) string { return `{"shardcron_dump":2,"jobs":[` + jobs + `]}` }

func TestParseDump_RejectsInvalidInput(t *testing.T) {
	for text, expected := range map[string]string{
		`{"jobs":[{"name":1}],"shardcron_dump":99}`: "has format 99",
		`{"shardcron_dump":2,"jobs":{}}`:            `must be arrays`,
		formatDump(``) + `{}`:                       "not a whole shardcron dump",
		formatDump(`{"name":"a"},{"name":1}`):       "the job at index 1",
		formatDump(`{"name":"a","ledger":{"runs":[{"outcome":"Failed","shards":"0"}]}}`):                       `"Failed" is not the outcome`,
		formatDump(`{"name":"a","ledger":{"runs":[{"outcome":"failed","merged":-1,"shards":"0"}]}}`):           "a merged range of -1 runs",
		formatDump(`{"name":"a","ledger":{"runs":[{"outcome":"failed","merged":2}]}}`):                         "without shards",
		formatDump(`{"name":"a"},{"name":"a"}`):                                                                `has job "a" twice`,
		formatDump(`{"name":"a","requests":[{"shards":[-9]}]}`):                                                "has a shard outside 0 to 1023",
		formatDump(`{"name":"a","requests":[` + strings.Repeat("{},", maxDumpedJobElements) + `{}]}`):          "more array elements than the limit",
		formatDump(`{"name":"a","requests":[` + strings.Repeat("0,", maxDumpedJobElements) + `0]}`):            "more array elements than the limit",
		formatDump(`{"name":"a","requests":[{"shards":[` + strings.Repeat("0,", maxDumpedJobTokens) + `0]}]}`): "more JSON tokens",
		formatDump(`{"name":"a","plan":{"slots":[{"shards":[` + strings.Repeat("0,", 2000) + `0]}]}}`):         "more shards than the limit",
	} {
		_, err := parseDump(strings.NewReader(text), validateJob)
		require.ErrorContains(t, err, expected, "%.80s", text)
	}
}

func TestParseDump_AcceptsFullQueueOfRequestsForEveryShard(t *testing.T) {
	request := dumpedRequest{Shards: state.NewFullShardSet(job.MaxShards).List()}
	requests := strings.Repeat(","+encode(request), job.MaxPendingRequests)[1:]
	dump, err := parseDump(strings.NewReader(formatDump(`{"name":"a","requests":[`+requests+`]}`)), validateJob)
	require.NoError(t, err)
	require.Len(t, dump.Jobs[0].Requests, job.MaxPendingRequests)
}

// An accepted dump must yield records that nodes can read, and ledgers whose unresolved runs survive a compaction.
func FuzzParseDump(f *testing.F) {
	sample, err := os.ReadFile("../integration/format/testdata/format2-dump.json")
	require.NoError(f, err)
	dump, err := parseDump(bytes.NewReader(sample), validateJob)
	require.NoError(f, err)
	for _, j := range dump.Jobs {
		f.Add(formatDump(encode(j)))
	}
	f.Add(formatDump(`{"name":"a","requests":[{"shards":[0],"position":1}],"ledger":{"runs":[` +
		`{"outcome":"failed","from":1,"to":9,"step":2,"shards":"after,0-3","merged":2},{"outcome":"failed","from":11,"to":11,"shards":"1"}]}}`))
	f.Fuzz(func(t *testing.T, text string) {
		dump, err := parseDump(strings.NewReader(text), validateJob)
		if err != nil {
			return
		}
		dump.buildRounds(newKeyspace("test"), 1)
		_, err = parseDump(strings.NewReader(encode(dump)), validateJob)
		require.NoError(t, err)
		for _, j := range dump.Jobs {
			if j.Ledger == nil {
				continue
			}
			expected, _ := j.Ledger.CountUnresolved()
			require.GreaterOrEqual(t, expected, int64(0))
			ledger := j.Ledger.Fold(0, nil)
			ledger.Compact()
			require.NoError(t, ledger.Validate())
			actual, _ := ledger.CountUnresolved()
			require.Equal(t, expected, actual)
		}
	})
}
