package alert

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
	"github.com/shardcron/shardcron/sharding/status"
)

const (
	pollTimeout = 30 * time.Second
	saveTimeout = 5 * time.Second
	// maxLookupsPerPoll limits the reads for failure reasons: a chat message is too short for more.
	maxLookupsPerPoll = 10
)

// poller feeds a tracker from the cluster, and keeps its state in etcd. There is one for each call of [Watcher.Run].
type poller struct {
	*Watcher
	// mu is held from a poll's evaluation through the write of its result, so no outbox sends an alert before that write.
	mu      sync.Mutex
	tracker *tracker
	// term is the leader term in which the tracker's state was loaded, or zero.
	term int64
	// compactionBlocker is cached while space is low, since finding it counts the other applications' keys.
	compactionBlocker string
}

// pollCluster reports whether this process is still the sender. A leader that is partitioned from etcd loses leadership, but no
// other node may be able to report the outage, so it remains the sender until a poll succeeds.
func (p *poller) pollCluster(parent context.Context) (isSender bool) {
	ctx, cancel := context.WithTimeout(parent, pollTimeout)
	defer cancel()
	now := time.Now()
	isSender, err := p.loadState(ctx)
	var overview shardcron.Overview
	if isSender {
		overview, err = p.cluster.Overview(ctx)
	}
	var findings []status.Finding
	isSpaceKnown := false
	if isSender && err == nil {
		if space, err := p.cluster.Space(ctx); err == nil {
			findings, isSpaceKnown = p.listSpaceFindings(ctx, space), true
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		if parent.Err() == nil {
			p.tracker.recordReadError(now, err)
		}
		return true
	}
	p.tracker.recordReadSuccess(now)
	if p.term == 0 {
		return false
	}
	lookupCount := 0
	p.tracker.observeJobs(now, overview.Jobs, func(j *shardcron.JobStatus) string {
		if lookupCount++; lookupCount > maxLookupsPerPoll {
			return ""
		}
		if j.Queue {
			return p.describeFailedTask(ctx, j.Name)
		}
		return p.describeLastFailure(ctx, j.Name)
	})
	p.tracker.observeFindings(now, append(findings, overview.Warnings...), isSpaceKnown)
	p.saveStateLocked(context.WithoutCancel(ctx))
	return true
}

// listSpaceFindings is checkSpace with the reason, if any, why the leader will not free the space itself.
func (p *poller) listSpaceFindings(ctx context.Context, space shardcron.EtcdSpace) []status.Finding {
	findings := checkSpace(space, p.config.EtcdQuota)
	if len(findings) == 0 {
		p.compactionBlocker = ""
		return nil
	}
	if p.compactionBlocker == "" {
		p.compactionBlocker, _ = registry.FindCompactionBlocker(ctx, space, p.store.HasForeignKeys) // on error, the alert omits it
	}
	if p.compactionBlocker != "" {
		findings[0].Text += ", and shardcron will not compact it because " + p.compactionBlocker
	}
	return findings
}

// loadState reads the stored state at the first poll of each term, and reports whether this process holds the term.
func (p *poller) loadState(ctx context.Context) (isSender bool, err error) {
	term, err := p.getTerm(ctx)
	if err != nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if term != p.term {
		var value []byte
		if term != 0 {
			if value, err = p.store.ReadAlertState(ctx, p.config.Name); err != nil {
				return false, err
			}
		}
		if err := p.tracker.decodeState(value); err != nil {
			p.config.Logger.Error("the stored alert state is damaged, so active alerts are announced again", "error", err)
		}
		p.term = term
	}
	return term != 0, nil
}

// saveStateLocked writes the tracker's state if it has changed. If a later leader exists, that one sends the alerts instead. After
// any other error they are sent regardless, since a full or unreachable etcd must not suppress them.
func (p *poller) saveStateLocked(ctx context.Context) {
	if !p.tracker.isDirty {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	value, omittedCount, err := p.tracker.encodeState(registry.MaxAlertStateBytes)
	if omittedCount > 0 {
		p.config.Logger.Warn("the alert state exceeds its size limit, so a new leader may repeat or miss some alerts", "omitted_jobs", omittedCount)
	}
	if err == nil {
		err = p.store.WriteAlertState(ctx, p.config.Name, p.term, value)
	}
	switch {
	case err == nil:
		p.tracker.isDirty = false
	case errors.Is(err, registry.ErrStaleRead):
		p.tracker.discardStoredSubjects()
		p.term = 0
	default:
		p.config.Logger.Warn("cannot store the alert state, so a new leader may repeat some alerts", "error", err)
	}
}

func (p *poller) listPending(channelIndex int) []*pendingAlert {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tracker.listPending(channelIndex)
}

func (p *poller) markDelivered(ctx context.Context, channelIndex int, delivered []*pendingAlert) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tracker.markDelivered(channelIndex, delivered)
	p.saveStateLocked(ctx)
}

func (p *poller) flushConnectionRecovery() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tracker.flushConnectionRecovery()
}

func (p *poller) describeLastFailure(ctx context.Context, name string) string {
	ticks, _ := p.cluster.RecentTicks(ctx, name, 100) // on error, the alert omits the failure's reason
	for _, tick := range ticks {
		for _, result := range tick.Results {
			if result.Outcome.IsFailure() {
				return ", shard " + job.FormatShard(result.Shard) + formatFailure(tick.Scheduled, result.Reason)
			}
		}
	}
	return ""
}
