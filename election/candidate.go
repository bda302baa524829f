package election

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding"
)

// Config holds a candidate's dependencies.
type Config struct {
	Space SpaceManager
	// Now returns the cluster's time.
	Now          func() time.Time
	MaxClockSkew time.Duration
	Strategies   map[string]sharding.Strategy
	// NoCompaction forbids compacting etcd as a last resort.
	NoCompaction bool
	Logger       *slog.Logger
	Emit         func(job.Event)
}

// Candidate campaigns for one session.
type Candidate struct {
	config  Config
	leading atomic.Bool
	resync  retryutil.Notifier
}

// NewCandidate returns a candidate that is not campaigning yet.
func NewCandidate(config Config) *Candidate {
	return &Candidate{config: config, resync: retryutil.NewNotifier()}
}

// IsLeader reports whether this node is the leader.
func (c *Candidate) IsLeader() bool { return c.leading.Load() }

// RequestResync makes a leader replan every job, as after its clock was corrected.
func (c *Candidate) RequestResync() { c.resync.Notify() }

// Run campaigns, leads when it wins and campaigns again when it is deposed, until campaign fails.
func (c *Candidate) Run(campaign func() (*registry.Term, error)) {
	for {
		term, err := campaign()
		if err != nil {
			return
		}
		c.leading.Store(true)
		c.config.Logger.Debug("leading")
		c.config.Emit(job.Event{Kind: job.LeadingStarted})

		var monitor sync.WaitGroup
		monitor.Go(func() { monitorQuota(term.Context(), c.config) })
		(&leader{Candidate: c, term: term}).run()
		term.Close()
		monitor.Wait()

		c.leading.Store(false)
		c.config.Emit(job.Event{Kind: job.LeadingStopped})
	}
}
