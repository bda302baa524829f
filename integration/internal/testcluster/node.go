package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/util/clock"
)

// Node is a scheduler of a [Cluster]. Methods that return the node do so for chaining.
type Node struct {
	*shardcron.Scheduler
	Name string
	// Proxy carries the node's etcd traffic. It is nil unless Config.Endpoints is a plain loopback address.
	Proxy *testutil.Proxy
	// Cancel starts the drain and does not wait for it. Start sets it.
	Cancel context.CancelFunc

	cluster     *Cluster
	observer    *check.Observer
	clockOffset atomic.Int64
	hasCrashed  atomic.Bool
	done        chan struct{} // closed when runErr is set
	runErr      error
}

// NewNode returns a node that is not started. An empty name stands for n1, n2 and so on. The configure
// functions edit a copy of c.Config, whose Listeners already end with the journal's.
func (c *Cluster) NewNode(name string, configure ...func(*shardcron.Config)) *Node {
	c.t.Helper()
	c.nodeCount++
	n := &Node{Name: cmp.Or(name, fmt.Sprint("n", c.nodeCount)), cluster: c, done: make(chan struct{})}
	n.observer = &check.Observer{Process: n.Name, Record: c.Record}
	config := c.Config
	config.NodeName = cmp.Or(config.NodeName, n.Name)
	config.Listeners = append(slices.Clip(config.Listeners), n.observer.Listen)
	for _, apply := range configure {
		apply(&config)
	}
	if len(config.Endpoints) > 0 && strings.HasPrefix(config.Endpoints[0], "127.0.0.1:") {
		n.Proxy = testutil.NewProxy(c.t, config.Endpoints[0])
		config.Endpoints = n.Proxy.Endpoints()
	}
	var err error
	n.Scheduler, err = shardcron.New(config)
	require.NoError(c.t, err)
	return n
}

// DeclareJobs registers or replaces jobs, and records the calls of handler and of their hooks. A nil
// handler succeeds immediately. For a job with a Handler name, it only offers handler under that name.
func (n *Node) DeclareJobs(handler shardcron.Handler, jobs ...shardcron.Job) *Node {
	n.cluster.t.Helper()
	for _, j := range jobs {
		if j.Handler != "" {
			n.OfferHandler(j.Handler, handler)
			continue
		}
		if j.Before != nil {
			j.Before = n.wrapHandler(j.Before)
		}
		if j.After != nil {
			j.After = n.observer.WrapAfterHook(j.After)
		}
		require.NoError(n.cluster.t, n.Replace(j, n.wrapHandler(handler)))
	}
	return n
}

// OfferHandler offers handler to stored jobs, and records its calls. A nil handler succeeds immediately.
func (n *Node) OfferHandler(name string, handler shardcron.Handler) *Node {
	n.cluster.t.Helper()
	require.NoError(n.cluster.t, n.Handle(name, n.wrapHandler(handler)))
	return n
}

func (n *Node) wrapHandler(handler shardcron.Handler) shardcron.Handler {
	return n.observer.WrapHandler(func(ctx context.Context, run shardcron.Run) error {
		switch {
		case n.hasCrashed.Load():
			return shardcron.ErrYield
		case handler == nil:
			return nil
		}
		return handler(ctx, run)
	})
}

// SetClockOffset sets how far the node's wall clock is ahead of the real one.
func (n *Node) SetClockOffset(offset time.Duration) { n.clockOffset.Store(int64(offset)) }

// Start calls Run in the background. The node is stopped when the test ends.
func (n *Node) Start() *Node {
	ctx := clock.WithShift(context.Background(), func() time.Duration { return time.Duration(n.clockOffset.Load()) })
	ctx, n.Cancel = context.WithCancel(ctx)
	go func() {
		defer close(n.done)
		n.runErr = n.Run(ctx)
	}()
	n.cluster.t.Cleanup(func() {
		if n.Proxy != nil {
			n.Proxy.Reconnect() // otherwise the drain takes the whole DrainTimeout
		}
		_ = n.Stop() // a test that checks the error calls Stop itself
	})
	return n
}

// WaitUntilReady waits until Status reports Ready.
func (n *Node) WaitUntilReady() *Node {
	n.cluster.t.Helper()
	testutil.WaitUntil(n.cluster.t, n.Name+" to be ready", func() bool { return n.Status().Ready })
	return n
}

// Stop drains the node and returns the result of Run. It can be called repeatedly, on any goroutine.
func (n *Node) Stop() error {
	n.Cancel()
	<-n.done
	return n.runErr
}

// Disconnect partitions the node from etcd permanently, so that its lease expires. It needs Proxy.
func (n *Node) Disconnect() {
	n.cluster.RecordFault(check.Disrupted, n.Name, "partitioned from etcd")
	n.Proxy.Disconnect()
	n.Cancel()
}

// Crash simulates the death of the node's process: its open calls end in the journal, and no more are
// recorded. The lease is revoked, so that the test need not wait for LeaseTTL. It needs Proxy.
func (n *Node) Crash() {
	n.cluster.t.Helper()
	nodeID := n.Status().NodeID
	n.Proxy.Disconnect()
	n.hasCrashed.Store(true)
	n.cluster.RecordCrash(n.Name)
	n.cluster.RevokeLease(nodeID)
	n.Cancel()
}
