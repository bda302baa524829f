//go:build unix

package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const nodeVariable = "KINDS_TEST_NODE"

// nodeSpec configures a node process to run JobsFile or, if that is empty, the ledger job.
type nodeSpec struct {
	Endpoints []string
	JobsFile  string
	Ledger    ledgerSpec
}

func TestMain(m *testing.M) {
	if spec := os.Getenv(nodeVariable); spec == "" {
		os.Exit(m.Run())
	} else if err := runNode(spec); err != nil {
		log.Fatal(err)
	}
}

// runNode is the main function of a node process. It prints each finished run, and drains on SIGTERM.
func runNode(encoded string) error {
	var spec nodeSpec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return err
	}
	s, err := shardcron.New(shardcron.Config{
		Endpoints: spec.Endpoints, Namespace: "kinds", LeaseTTL: 3 * time.Second,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Listeners: []shardcron.Listener{func(e shardcron.Event) {
			if e.Kind == shardcron.RunFinished {
				fmt.Printf("%s/%d %s recovered=%v reason=%q output=%q\n",
					e.Run.Job, e.Run.Shard, e.Outcome, e.Run.Recovered, e.Reason, e.Output)
			}
		}},
	})
	if err != nil {
		return err
	}
	if spec.JobsFile == "" {
		err = spec.Ledger.register(s)
	} else {
		var file *jobsfile.File
		if file, err = jobsfile.Load(spec.JobsFile); err == nil {
			err = jobsfile.NewApplier(s).Apply(file)
		}
	}
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { // stdin closes when the test process exits, so no node outlives it
		_, _ = os.Stdin.Read(make([]byte, 1))
		os.Exit(1)
	}()
	return s.Run(ctx)
}

type node struct {
	t   *testing.T
	cmd *exec.Cmd
	log *testutil.LogBuffer
}

func startNode(t *testing.T, spec nodeSpec, env ...string) *node {
	t.Helper()
	encoded, _ := json.Marshal(spec)
	n := &node{t: t, cmd: exec.Command(os.Args[0]), log: testutil.NewLogBuffer(t, "node")}
	n.cmd.Env = append(append(os.Environ(), env...), nodeVariable+"="+string(encoded))
	n.cmd.Stdout, n.cmd.Stderr = n.log, n.log
	_, err := n.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, n.cmd.Start())
	t.Cleanup(n.kill)
	return n
}

func (n *node) waitForOutput(text string) {
	n.t.Helper()
	testutil.WaitUntil(n.t, "a node to print "+text, func() bool { return strings.Contains(n.log.String(), text) })
}

func (n *node) signal(signal syscall.Signal) {
	n.t.Helper()
	require.NoError(n.t, n.cmd.Process.Signal(signal))
}

// kill sends SIGKILL. It ignores errors, which only mean that the process has exited.
func (n *node) kill() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

func (n *node) drain() {
	n.t.Helper()
	n.signal(syscall.SIGTERM)
	require.NoError(n.t, n.cmd.Wait())
}
