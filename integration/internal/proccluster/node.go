//go:build unix

package proccluster

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// Node controls one scheduler process, and records each fault in the cluster's journal.
type Node struct {
	*process
	Name string
	Log  *testutil.LogBuffer

	journal   *testutil.Journal
	endFreeze func()

	mu          sync.Mutex
	status      NodeStatus
	blockedKeys map[string]bool
}

// StartNode starts a node and does not wait for it to join.
func (c *Cluster) StartNode() *Node {
	c.t.Helper()
	spec := c.Spec
	spec.Name = fmt.Sprint("n", len(c.Nodes)+1)
	n := &Node{Name: spec.Name, Log: testutil.NewLogBuffer(c.t, "log of "+spec.Name), journal: c.Journal, blockedKeys: map[string]bool{}}
	n.process = processConfig[Spec, report]{
		name: spec.Name, binary: spec.Binary, envName: nodeEnvName, spec: spec, log: n.Log, onReport: n.handleReport,
		onExit: func(state *os.ProcessState) {
			kind := check.Crashed
			if state.Success() {
				kind = check.Annotation
			}
			c.RecordFault(kind, n.Name, state.String())
		},
	}.start(c.t)
	c.Nodes = append(c.Nodes, n)
	return n
}

func (n *Node) handleReport(r report) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case r.Status != nil:
		n.status = *r.Status
	case r.Observation != nil:
		n.journal.Record(*r.Observation)
	default:
		n.blockedKeys[r.BlockedKey] = true
	}
}

// Status returns the status that the node last reported.
func (n *Node) Status() NodeStatus {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.status
}

// BlockNewRuns makes new runs of jobName block until cancelled. It replaces the previous name; "" blocks none.
func (n *Node) BlockNewRuns(jobName string) {
	n.t.Helper()
	_, err := fmt.Fprintln(n.stdin, jobName)
	require.NoError(n.t, err)
}

// IsBlocked reports whether a call is blocked on this node.
func (n *Node) IsBlocked(c testutil.Call) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return c.Process == n.Name && c.End.IsZero() && n.blockedKeys[c.Key] && n.IsAlive()
}

// BlockNextRun blocks the next run of jobName until it is cancelled, and returns its call.
func (n *Node) BlockNextRun(jobName string) testutil.Call {
	n.t.Helper()
	n.BlockNewRuns(jobName)
	defer n.BlockNewRuns("")
	return n.journal.WaitForCall(n.Name+" to block in a run of "+jobName, func(c testutil.Call) bool {
		return c.Job == jobName && n.IsBlocked(c)
	})
}

// Terminate sends SIGTERM and does not wait.
func (n *Node) Terminate() {
	n.t.Helper()
	n.journal.RecordFault(check.Annotation, n.Name, "SIGTERM")
	n.sendSignal(syscall.SIGTERM)
}

// Drain terminates the node and requires a clean exit.
func (n *Node) Drain() {
	n.t.Helper()
	n.Terminate()
	testutil.WaitUntil(n.t, n.Name+" to exit", func() bool { return !n.IsAlive() })
	require.Zero(n.t, n.cmd.ProcessState.ExitCode(), "%s did not drain cleanly: %v", n.Name, n.cmd.ProcessState)
}

// Freeze sends SIGSTOP. It returns a time at which every thread has stopped.
func (n *Node) Freeze() time.Time {
	n.t.Helper()
	n.endFreeze = n.journal.RecordFault(check.Frozen, n.Name, "SIGSTOP")
	n.process.Freeze()
	return time.Now()
}

// Unfreeze sends SIGCONT.
func (n *Node) Unfreeze() {
	n.t.Helper()
	n.process.Unfreeze()
	n.endFreeze()
}
