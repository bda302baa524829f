package telemetry

import (
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/job"
)

// childVariable names the environment variable that holds a child process's role.
const childVariable = "TELEMETRY_TEST_CHILD"

var targetJob = shardcron.Job{Name: "settle", Cron: "* * * * * ?", Shards: 2}

// TestMain is also the entry point of the child process.
func TestMain(m *testing.M) {
	runChild := map[string]func(endpoint, argument string) error{"history": runChildNode, "alerts": runAlertingChild}[os.Getenv(childVariable)]
	if runChild == nil {
		os.Exit(m.Run())
	}
	if err := runChild(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

// startChild starts the child process of that role, and returns a function that kills it.
func (f *fixture) startChild(role, argument string) (killChild func()) {
	executable, err := os.Executable()
	require.NoError(f.t, err)
	child := exec.Command(executable, f.Etcd.Endpoints()[0], argument)
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+role), testutil.NewLogBuffer(f.t, "child")
	_, err = child.StdinPipe() // Wait closes it
	require.NoError(f.t, err)
	require.NoError(f.t, child.Start())
	killChild = sync.OnceFunc(func() {
		require.NoError(f.t, child.Process.Kill())
		_ = child.Wait() // the error reports the kill signal
	})
	f.t.Cleanup(killChild)
	return killChild
}

// runChildNode runs a node that records history and whose handler never returns. It returns when standard input is closed.
func runChildNode(endpoint, databasePath string) error {
	db, dialect, err := historydb.Open(databasePath)
	if err != nil {
		return err
	}
	recorder, err := history.Start(db, dialect, history.Config{})
	if err != nil {
		return err
	}
	scheduler, err := shardcron.New(shardcron.Config{
		Endpoints: []string{endpoint}, Namespace: testcluster.Namespace, LeaseTTL: 4 * time.Second,
		Listeners: []shardcron.Listener{recorder.Listen},
	})
	if err != nil {
		return err
	}
	if err := scheduler.Register(targetJob, func(context.Context, shardcron.Run) error { select {} }); err != nil {
		return err
	}
	go func() { log.Fatal(scheduler.Run(context.Background())) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// The killed node is the leader and the only node, so its successor must detect the departure after it joins.
func TestHistory_MarksRunsOfKilledNodeLost(t *testing.T) {
	f := newFixture(t)
	killChild := f.startChild("history", f.databasePath)
	var killedRuns []history.Record
	testutil.WaitUntil(t, "both shards to be running", func() bool {
		killedRuns = f.listRunsByOutcome(history.Running)
		return len(killedRuns) == 2
	})
	killTime := time.Now()
	killChild()

	successor, killedNodeID := f.startMonitoredNode(targetJob, nil), killedRuns[0].Node
	for _, killed := range killedRuns {
		var attempts []history.Record
		testutil.WaitUntil(t, killed.Key+" to be lost and recovered", func() bool {
			attempts = f.listRuns(history.Filter{Job: killed.Job, Tick: killed.Tick, Shard: &killed.Shard})
			return len(attempts) == 2 && attempts[1].Outcome == history.Lost && attempts[0].Outcome == job.Succeeded
		})
		recovery := attempts[0]
		require.True(t, recovery.Recovered)
		require.Equal(t, killed.Key, recovery.Key)
		require.Greater(t, recovery.Fence, killed.Fence)
	}
	testutil.WaitUntil(t, "the change of owner", func() bool {
		moves, err := f.reader.Moves(t.Context(), history.Filter{Job: "settle", Node: killedNodeID})
		require.NoError(t, err)
		return slices.ContainsFunc(moves.Items, func(m history.Move) bool {
			return m.From == killedNodeID && m.To == successor.Status().NodeID
		})
	})
	// A minute without a heartbeat also makes runs lost, so check that the leader's NodeGone event was stored.
	var gone int
	require.NoError(t, f.db.QueryRow("SELECT gone FROM shardcron_nodes WHERE node = ?", killedNodeID).Scan(&gone))
	require.Equal(t, 1, gone)

	ranges, err := f.reader.MissingRanges(t.Context())
	require.NoError(t, err)
	require.Len(t, ranges, 1)
	require.Equal(t, killedNodeID, ranges[0].Node)
	require.WithinRange(t, killTime, ranges[0].From, ranges[0].To)
}
