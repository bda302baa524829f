package alert

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/clientstore"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/registry"
)

// clusterReader is the subset of [shardcron.Client] that a watcher uses.
type clusterReader interface {
	Overview(ctx context.Context) (shardcron.Overview, error)
	Space(ctx context.Context) (shardcron.EtcdSpace, error)
	RecentTicks(ctx context.Context, name string, limit int) ([]shardcron.TickStatus, error)
	ListTasks(ctx context.Context, queue string, options shardcron.ListTasksOptions) (shardcron.TaskPage, error)
}

// stateStore is the subset of [registry.AdminStore] that a watcher uses.
type stateStore interface {
	ReadAlertState(ctx context.Context, name string) ([]byte, error)
	WriteAlertState(ctx context.Context, name string, term int64, value []byte) error
	HasForeignKeys(ctx context.Context) (bool, error)
}

// Watcher polls a cluster's status and sends alerts.
type Watcher struct {
	config    *Config
	cluster   clusterReader
	store     stateStore
	getStatus func() shardcron.Status
	// getTerm returns the term under which this process may write to store, or zero if it is not the sender.
	getTerm func(context.Context) (int64, error)
}

// New returns a watcher that sends alerts while scheduler is the leader. Run one on every node, with the same config.
func New(scheduler *shardcron.Scheduler, config Config) (*Watcher, error) {
	if scheduler == nil {
		return nil, errors.New("alert: the scheduler is nil")
	}
	client := scheduler.Client()
	store := clientstore.GetStore(client)
	config.Name = cmp.Or(config.Name, "leader")
	return newWatcher(Watcher{
		cluster: client, store: store, getStatus: scheduler.Status,
		getTerm: func(ctx context.Context) (int64, error) { return store.GetLeaderTerm(ctx, scheduler.Status().NodeID) },
	}, config)
}

// NewForClient returns a watcher that always sends alerts, even when no node is running. Run only one, instead of watchers on the
// nodes.
func NewForClient(client *shardcron.Client, config Config) (*Watcher, error) {
	if client == nil {
		return nil, errors.New("alert: the client is nil")
	}
	config.Name = cmp.Or(config.Name, "client")
	return newWatcher(Watcher{
		cluster: client, store: clientstore.GetStore(client),
		getStatus: func() shardcron.Status { return shardcron.Status{Leader: true} },
		getTerm:   func(context.Context) (int64, error) { return registry.UnfencedTerm, nil },
	}, config)
}

func newWatcher(w Watcher, config Config) (_ *Watcher, err error) {
	if w.config, err = config.normalize(); err != nil {
		return nil, err
	}
	return &w, nil
}

// Run polls until ctx ends, and then takes up to five seconds to send the pending alerts.
func (w *Watcher) Run(ctx context.Context) {
	sendCtx, cancelSend := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelSend()
	var senders sync.WaitGroup
	var outboxes []*outbox
	done := make(chan struct{})
	p := &poller{Watcher: w, tracker: newTracker(w.config)}
	for i := range w.config.Channels {
		o := &outbox{config: w.config, poller: p, channelIndex: i, wake: retryutil.NewNotifier()}
		outboxes = append(outboxes, o)
		senders.Go(func() { o.run(sendCtx, done) })
	}
	for isSender := false; ctx.Err() == nil; {
		delay := w.config.Poll
		status := w.getStatus()
		wasSender := isSender
		if isSender = (isSender || status.Leader) && !status.Draining && p.pollCluster(ctx); !isSender {
			p.flushConnectionRecovery()
			delay = min(delay, time.Second) // detects leadership promptly; getStatus does no I/O
		}
		if isSender || wasSender {
			for _, o := range outboxes {
				o.wake.Notify()
			}
		}
		retryutil.Sleep(ctx, delay)
	}
	p.flushConnectionRecovery()
	close(done)
	defer time.AfterFunc(shutdownTimeout, cancelSend).Stop()
	senders.Wait()
}
