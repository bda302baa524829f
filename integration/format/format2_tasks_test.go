package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

var sampleQueue = shardcron.Queue{Name: "mail", Shards: 2, MaxConcurrent: 1}

func startQueueNode(t *testing.T, c *testcluster.Cluster, handler shardcron.Handler) *testcluster.Node {
	t.Helper()
	node := c.NewNode("")
	require.NoError(t, node.RegisterQueue(sampleQueue, handler))
	return node.Start()
}

func listTasks(t *testing.T, client *shardcron.Client) (lines []string) {
	t.Helper()
	page, err := client.ListTasks(t.Context(), sampleQueue.Name, shardcron.ListTasksOptions{})
	require.NoError(t, err)
	for _, task := range page.Tasks {
		line := fmt.Sprintf("%s %s %q", task.ID, task.State, task.Payload)
		if task.Failure != nil {
			line += " " + task.Failure.Reason
		} else if task.Scheduled.Year() > 2090 {
			line += fmt.Sprintf(" %s %q %q", task.Scheduled.UTC().Format(time.RFC3339), task.Cron, task.TimeZone)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestSample_RegenerateTasks(t *testing.T) { //nolint:paralleltest // the other tests read the files that it writes
	if !*regenerate {
		t.Skip("needs -regenerate")
	}
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: time.Hour, DrainTimeout: time.Second})
	ctx, client, release := t.Context(), c.NewClient(), make(chan struct{})
	defer close(release)
	node := startQueueNode(t, c, func(_ context.Context, run shardcron.Run) error {
		if run.TaskID == "bounced" {
			return errors.New("no such mailbox")
		}
		<-release
		return nil
	}).WaitUntilReady()
	enqueueAndWait := func(isReached func(shardcron.QueueStatus) bool, tasks ...shardcron.Task) {
		require.NoError(t, getError(client.EnqueueTasks(ctx, sampleQueue.Name, tasks...)))
		testutil.WaitUntil(t, "the status after the task "+tasks[0].ID, func() bool {
			queues, err := client.ListQueues(ctx)
			return err == nil && isReached(queues[0])
		})
	}
	enqueueAndWait(func(q shardcron.QueueStatus) bool { return q.Failed == 1 }, shardcron.Task{ID: "bounced", Payload: []byte("a")},
		shardcron.Task{ID: "later/1", RunAt: time.Date(2099, 1, 2, 3, 4, 5, 0, time.UTC), Payload: []byte{0, 0xff}},
		shardcron.Task{ID: "recurring", Cron: "0 0 9 1 1 ? 2098-2099", TimeZone: "Asia/Tokyo"})
	enqueueAndWait(func(q shardcron.QueueStatus) bool { return q.Running == 1 }, shardcron.Task{ID: "running"})
	enqueueAndWait(func(q shardcron.QueueStatus) bool { return q.Backlog == 1 && q.Lateness > time.Second }, shardcron.Task{ID: "waiting"})
	node.Disconnect()

	var dump bytes.Buffer
	require.NoError(t, getError(client.Dump(ctx, &dump)))
	require.NoError(t, os.WriteFile(format2TasksDumpPath, dump.Bytes(), 0o600))
	response, err := c.Etcd.Client().Get(ctx, testcluster.KeyPrefix, clientv3.WithPrefix())
	require.NoError(t, err)
	var entries []sampleEntry
	for _, kv := range response.Kvs {
		entries = append(entries, newSampleEntry(kv))
	}
	writeEntries(t, format2TasksPath, entries)
}

func TestScheduler_ResumesTasksOfFormat2(t *testing.T) {
	t.Parallel()
	entries, _ := readSample(t, format2TasksPath)
	requireTasksResume(t, startSampleCluster(t, entries, nil))
}

func TestRestore_ReadsTasksOfFormat2Dump(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile(format2TasksDumpPath)
	require.NoError(t, err)
	c := testcluster.NewWithEtcd(t, shardcron.Config{})
	require.NoError(t, getError(c.NewClient().Restore(t.Context(), bytes.NewReader(dump))))
	requireTasksResume(t, c)
}

// requireTasksResume requires that a new node repeats the claimed tasks as Recovered, and keeps the others.
func requireTasksResume(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	client, isRecovered := c.NewClient(), sync.Map{}
	expected := []string{
		`bounced failed "a" no such mailbox`, `later/1 pending "\x00\xff" 2099-01-02T03:04:05Z "" ""`,
		`recurring pending "" 2098-01-01T00:00:00Z "0 0 9 1 1 ? 2098-2099" "Asia/Tokyo"`,
	}
	require.Equal(t, append(expected, `running pending ""`, `waiting pending ""`), listTasks(t, client))
	startQueueNode(t, c, func(_ context.Context, run shardcron.Run) error {
		isRecovered.Store(run.TaskID, run.Recovered)
		return nil
	})
	testutil.WaitUntil(t, "the claimed tasks to end", func() bool { return slices.Equal(expected, listTasks(t, client)) })
	for _, id := range []string{"running", "waiting"} {
		actual, _ := isRecovered.Load(id)
		require.Equal(t, true, actual, id)
	}
}
