package shardcron

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/internal/node"
	"github.com/shardcron/shardcron/registry"
)

// Scheduler is one node of a cluster. Its methods are safe for concurrent use, and any number of
// schedulers can share a process.
type Scheduler struct {
	config   Config
	registry *registry.Registry
	catalog  *node.Catalog
	node     *node.Node
	started  atomic.Bool
}

// New validates config and returns a scheduler. It does no I/O; [Scheduler.Run] connects.
func New(config Config) (*Scheduler, error) {
	c, err := normalizeConfig(config)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{config: c, registry: c.newRegistry(), catalog: node.NewCatalog(c.Middleware)}
	s.node = node.New(node.Config{
		Registry: s.registry, Catalog: s.catalog, Namespace: c.Namespace,
		Name: c.NodeName, Labels: c.Labels, Weight: c.Weight,
		LeaseTTL: c.LeaseTTL, DrainTimeout: c.DrainTimeout, MaxClockSkew: c.MaxClockSkew, StartDelay: c.StartDelay,
		MaxConcurrent: c.MaxConcurrent, Strategies: c.Strategies, NoCompaction: c.NoCompaction,
		Listeners: c.Listeners, Logger: c.Logger,
	})
	return s, nil
}

// Register declares a job and its handler, before or during Run. A job that is not valid is
// rejected with a [*FieldError] for each problem, and nothing is stored.
func (s *Scheduler) Register(job Job, handler Handler) error {
	return s.catalog.DeclareJob(job, handler, false)
}

// Replace is like Register, but also swaps a job of the same name. That has the effect of a
// deploy. Runs in flight finish with the old handler.
func (s *Scheduler) Replace(job Job, handler Handler) error {
	return s.catalog.DeclareJob(job, handler, true)
}

// RegisterQueue declares a task queue and the handler of its tasks, in the manner of [Scheduler.Register].
func (s *Scheduler) RegisterQueue(queue Queue, handler Handler) error {
	return s.catalog.DeclareQueue(queue, handler, false)
}

// ReplaceQueue is like RegisterQueue, but also swaps a queue of the same name. Its tasks are kept.
func (s *Scheduler) ReplaceQueue(queue Queue, handler Handler) error {
	return s.catalog.DeclareQueue(queue, handler, true)
}

// Unregister stops this node from taking a job or a queue. The job and its cursors stay in etcd until it is
// deleted through a [Client].
func (s *Scheduler) Unregister(name string) error { return s.catalog.RemoveJob(name) }

// Handle offers a handler to the jobs that are stored through a [Client] with this name in Job.Handler.
func (s *Scheduler) Handle(name string, handler Handler) error {
	return s.catalog.AddHandler(name, handler)
}

// Unhandle withdraws a handler. The stored jobs that name it move to the nodes that still offer it.
func (s *Scheduler) Unhandle(name string) error { return s.catalog.RemoveHandler(name) }

// Run takes part in the cluster until ctx ends. It waits for etcd if necessary, and rejoins
// automatically after losing its lease. Handlers see the values of ctx.
//
// When ctx ends, Run starts nothing more, lets the runs in flight finish and hands each shard
// over. It returns within Config.DrainTimeout, with nil unless it had to cancel runs or could not
// reach etcd. It returns early only if etcd rejects the login or holds a newer format. It can be
// called once.
func (s *Scheduler) Run(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("shardcron: Run was already called on this Scheduler; create another with New")
	}
	defer s.registry.Close()
	return s.node.Run(ctx)
}

// Standby has the leader move this node's shards away, and give it none until [Scheduler.Resume].
func (s *Scheduler) Standby() { s.node.SetStandby(true) }

// Resume ends a [Scheduler.Standby].
func (s *Scheduler) Resume() { s.node.SetStandby(false) }

// Status is a node's view of itself.
type Status struct {
	// NodeID is new with every lease, and empty while the node has none.
	NodeID string
	// Ready means that the node has joined, has declared its jobs, has a confirmed lease and is not draining.
	Ready bool
	// Leader, Standby and Draining say what else it is doing.
	Leader, Standby, Draining bool
	// Shards counts the shards and hooks that it holds, and Running the runs in flight.
	// Stuck counts those of the runs that are stuck.
	Shards, Running, Stuck int
	// LeaseLeft is how long it may continue without a renewal. WriterLag is the age of the oldest
	// outcome that is not in etcd yet. ClockOffset is how far its machine's clock is ahead of the
	// cluster's time, once that is more than MaxClockSkew.
	LeaseLeft, WriterLag, ClockOffset time.Duration
	// EventsDropped counts the events that listeners were too slow for.
	EventsDropped int64
}

// Status does not block, even while etcd is unreachable.
func (s *Scheduler) Status() Status { return Status(s.node.Status()) }
