package format

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const (
	format1Path = "testdata/format1.jsonl"
	format2Path = "testdata/format2.jsonl"
	// format2RecordsPath holds records with the fields that no key of format2Path has. They do not form a namespace.
	format2RecordsPath   = "testdata/format2-records.jsonl"
	format2DumpPath      = "testdata/format2-dump.json"
	format2TasksPath     = "testdata/format2-tasks.jsonl"
	format2TasksDumpPath = "testdata/format2-tasks-dump.json"
)

// sampleEntry is one line of the sample. Revisions are part of the format: they order requests and manifests.
type sampleEntry struct {
	Key      string `json:"key"`
	Created  int64  `json:"created"`
	Modified int64  `json:"modified"`
	Leased   bool   `json:"leased,omitempty"`
	// Record is the value if that is a JSON object, and Text if it is not.
	Record json.RawMessage `json:"record,omitempty"`
	Text   string          `json:"text,omitempty"`
}

// readSample also returns the time of the first tick of the job "plain", if the sample has it.
func readSample(t *testing.T, path string) (entries []sampleEntry, start time.Time) {
	t.Helper()
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(file) {
		var e sampleEntry
		require.NoError(t, json.Unmarshal(line, &e))
		entries = append(entries, e)
		if e.Key == "cluster/feed/plans/plain" {
			var plan struct {
				Definition shardcron.Job `json:"definition"`
			}
			require.NoError(t, json.Unmarshal(e.Record, &plan))
			start = plan.Definition.Triggers[0].Start
		}
	}
	return entries, start
}

// loadSample writes entries into a new etcd, each at its original revisions, and returns the lease of the leased ones.
func loadSample(t *testing.T, etcd *clientv3.Client, entries []sampleEntry) clientv3.LeaseID {
	t.Helper()
	lease, err := etcd.Grant(t.Context(), 600)
	require.NoError(t, err)
	writes, last := map[int64][]clientv3.Op{}, int64(0)
	for _, e := range entries {
		var options []clientv3.OpOption
		if e.Leased {
			options = append(options, clientv3.WithLease(lease.ID))
		}
		put := clientv3.OpPut(testcluster.KeyPrefix+e.Key, string(e.Record)+e.Text, options...)
		writes[e.Created] = append(writes[e.Created], put)
		last = max(last, e.Modified)
		if e.Modified != e.Created {
			writes[e.Modified] = append(writes[e.Modified], put)
		}
	}
	for revision := int64(2); revision <= last; revision++ {
		response, err := etcd.Txn(t.Context()).Then(append(writes[revision], clientv3.OpPut("/other", ""))...).Commit()
		require.NoError(t, err)
		require.Equal(t, revision, response.Header.Revision)
	}
	return lease.ID
}

// startSampleCluster loads a sample into a new etcd, in which its nodes have crashed, and returns a cluster without nodes.
func startSampleCluster(t *testing.T, entries []sampleEntry, jobs []shardcron.Job) *testcluster.Cluster {
	t.Helper()
	c := testcluster.NewWithEtcd(t, shardcron.Config{Labels: newMainTierLabels()}, jobs...)
	_, err := c.Etcd.Client().Revoke(t.Context(), loadSample(t, c.Etcd.Client(), entries))
	require.NoError(t, err)
	return c
}

// listFailures returns one sorted line for each range that options selects. A number after the cause is a tick index.
func listFailures(t require.TestingT, client *shardcron.Client, options shardcron.ListFailuresOptions, start time.Time) (lines []string) {
	page, err := client.ListFailures(context.Background(), options)
	require.NoError(t, err)
	require.Empty(t, page.Damaged)
	for _, f := range page.Failures {
		ticks := fmt.Sprintf(" %d-%d", f.From.Sub(start)/time.Second, f.To.Sub(start)/time.Second)
		if f.Cause == shardcron.CauseManual {
			ticks = ""
		}
		line := fmt.Sprintf("%s %s%s %v: %d %s %s %s", f.Job, f.Cause, ticks, f.Shards, f.Count, f.Outcome, f.Resolution, f.Note)
		lines = append(lines, strings.TrimSpace(line))
	}
	slices.Sort(lines)
	return lines
}

// waitForFailures waits until listFailures returns expected.
func waitForFailures(t *testing.T, client *shardcron.Client, options shardcron.ListFailuresOptions, start time.Time, expected []string) {
	t.Helper()
	var actual []string
	defer func() { require.Equal(t, expected, actual) }() // shows the difference after a timeout
	testutil.WaitUntil(t, "the expected failures", func() bool {
		actual = listFailures(t, client, options, start)
		return slices.Equal(expected, actual)
	})
}
