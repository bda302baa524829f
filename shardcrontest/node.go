package shardcrontest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing/synctest"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/inprocess"
	"github.com/shardcron/shardcron/internal/inprocess/memetcd"
	"github.com/shardcron/shardcron/internal/node"
)

const (
	defaultLeaseTTL = 10 * time.Second
	// grantedLeaseTTL is what a scheduler requests, since a renewal every 2 s would take most of a test's real time.
	// The lease expires after Config.LeaseTTL instead once its node has exited.
	grantedLeaseTTL = 24 * time.Hour
)

// Node is one running scheduler of a [Cluster].
type Node struct {
	// Scheduler is the node's own. Its Run has been called.
	Scheduler *shardcron.Scheduler
	// Name is Config.NodeName.
	Name string

	cluster    *Cluster
	connection *memetcd.Connection
	leaseTTL   time.Duration
	logLevel   slog.LevelVar
	cancelRun  context.CancelCauseFunc
	// exited is closed when Run has returned runErr.
	exited chan struct{}
	runErr error
	// activeAttempts is indexed by run key. It is nil after a crash.
	activeAttempts map[string]*Attempt
}

// AddNode creates a scheduler, passes it to setup to register jobs, and runs it. It takes no time on the fake clock. An invalid
// config, or an error from setup, fails the test. setup may be nil.
//
// The cluster replaces config's namespace and connection settings. NodeName defaults to node-1, node-2 and so on, and
// Logger to the test's output.
func (c *Cluster) AddNode(config shardcron.Config, setup func(*shardcron.Scheduler) error) *Node {
	c.t.Helper()
	n := &Node{
		Name: cmp.Or(config.NodeName, fmt.Sprint("node-", len(c.nodes)+1)), cluster: c, connection: c.etcd.Connect(),
		leaseTTL: cmp.Or(config.LeaseTTL, defaultLeaseTTL), exited: make(chan struct{}), activeAttempts: map[string]*Attempt{},
	}
	var err error
	if n.Scheduler, err = n.newScheduler(config); err == nil && setup != nil {
		err = setup(n.Scheduler)
	}
	if err != nil {
		c.t.Fatalf("shardcrontest: setting up %s: %v", n.Name, err)
	}
	var ctx context.Context
	ctx, n.cancelRun = context.WithCancelCause(node.WithFakeClock(context.Background()))
	c.nodes = append(c.nodes, n)
	go func() {
		defer close(n.exited)
		if n.runErr = n.Scheduler.Run(ctx); ctx.Err() == nil {
			c.t.Errorf("shardcrontest: Run of %s returned early: %v", n.Name, n.runErr)
		}
	}()
	synctest.Wait()
	return n
}

func (n *Node) newScheduler(config shardcron.Config) (*shardcron.Scheduler, error) {
	config.Endpoints, config.TLS, config.Username, config.Password = nil, nil, "", ""
	config.Etcd, config.Namespace, config.NodeName = inprocess.NewClient(n.connection), namespace, n.Name
	config.Listeners = append(slices.Clip(config.Listeners), n.recordEvent)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.NewTextHandler(n.cluster.t.Output(), &slog.HandlerOptions{Level: &n.logLevel})))
	if _, err := shardcron.NewClient(config); err != nil { // validates LeaseTTL before it is replaced
		return nil, err
	}
	config.LeaseTTL = grantedLeaseTTL
	return shardcron.New(config)
}

// Stop shuts the node down gracefully, and returns the error of [shardcron.Scheduler.Run]. The clock advances while runs
// finish, by at most Config.DrainTimeout. It does nothing more if the node has exited.
func (n *Node) Stop() error {
	if !n.hasExited() {
		n.cancelRun(nil)
		<-n.exited
		n.connection.Disconnect(n.leaseTTL)
		synctest.Wait()
	}
	return n.runErr
}

// Crash disconnects the node from etcd and cancels its handlers, so that it stores nothing more. Its shards move to other
// nodes after Config.LeaseTTL and any takeover delay. A handler that ignores its context continues, but its outcome is lost.
func (n *Node) Crash() {
	synctest.Wait()
	n.logLevel.Set(math.MaxInt32)
	n.abortAttempts()
	if !n.hasExited() {
		n.connection.Disconnect(n.leaseTTL)
		n.cancelRun(node.ErrKilled)
		<-n.exited
		synctest.Wait()
	}
}

func (n *Node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}
