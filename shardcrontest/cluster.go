package shardcrontest

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/inprocess"
	"github.com/shardcron/shardcron/internal/inprocess/memetcd"
)

const (
	namespace = "test"
	// cleanupDelay lets handlers that sleep return at the end of the test. synctest panics if a goroutine outlives it.
	cleanupDelay = 24 * time.Hour
)

// Cluster is a namespace on the fake clock of a [synctest.Test]. Call its methods, and those of its nodes, from the test's goroutine.
type Cluster struct {
	t      testing.TB
	etcd   *memetcd.Server
	client *shardcron.Client
	nodes  []*Node

	// mu guards events, attempts and each node's activeAttempts.
	mu       sync.Mutex
	events   []shardcron.Event
	attempts []*Attempt
}

// NewCluster returns a cluster with no node. t must be the one that [synctest.Test] passes to its function.
// The nodes that are still running at the end of the test are crashed.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	synctest.Wait() // panics outside a bubble, where Advance would sleep in real time
	c := &Cluster{t: t, etcd: memetcd.NewServer()}
	var err error
	if c.client, err = shardcron.NewClient(shardcron.Config{Etcd: inprocess.NewClient(c.etcd.Connect()), Namespace: namespace}); err != nil {
		t.Fatalf("shardcrontest: %v", err)
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			n.Crash()
		}
		time.Sleep(cleanupDelay)
	})
	return c
}

// Client returns a client of the cluster, which outlives every node. As in production, it sees an outcome up to 250 ms
// after the run has ended, and the clock advances while one of its calls waits.
func (c *Cluster) Client() *shardcron.Client { return c.client }

// Nodes returns the nodes that have been neither stopped nor crashed, oldest first.
func (c *Cluster) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(c.nodes), (*Node).hasExited)
}

// Advance moves the clock forward by duration. It returns when the work that is due up to and including the new time has
// finished or is blocked.
func (c *Cluster) Advance(duration time.Duration) {
	c.t.Helper()
	if duration < 0 {
		c.t.Fatalf("shardcrontest: cannot move the clock back by %s; it is %s", -duration, time.Now().UTC().Format(time.RFC3339Nano))
	}
	synctest.Sleep(duration)
}

// AdvanceTo is like [Cluster.Advance], up to target. The fake clock starts at 2000-01-01 00:00 UTC; to start a test on
// another date, call AdvanceTo before adding a node.
func (c *Cluster) AdvanceTo(target time.Time) {
	c.t.Helper()
	c.Advance(time.Until(target))
}
