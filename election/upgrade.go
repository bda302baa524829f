package election

import (
	"cmp"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/sharding"
)

// upgradeDelay is how long all live nodes must have known the latest format before the leader raises it unasked. Until
// then a deploy can be rolled back.
const upgradeDelay = time.Hour

// evictOutdatedNode evicts one node that does not know the namespace's format, if there is one. No plan may be committed
// while the cluster has such a node, since it cannot read the plan that would grant it a shard.
func (l *leader) evictOutdatedNode(cluster *sharding.Cluster) (found bool, err error) {
	for _, id := range state.ListOutdatedNodes(cluster.Nodes, cluster.Format) {
		if cluster.Nodes[id].Name != "" && !cluster.IsOwner(id) { // a node with an unreadable record has no name
			l.config.Logger.Warn("a node of an older release joined during the format upgrade, and is evicted", "evicted", id)
			return true, l.term.EvictNode(id)
		}
	}
	return false, nil
}

// reconcileFormat raises the namespace's format when that is due, and returns the delay until it may be.
func (l *leader) reconcileFormat(cluster *sharding.Cluster) (time.Duration, error) {
	if cluster.Format >= state.LatestFormat || len(state.ListOutdatedNodes(cluster.Nodes, state.LatestFormat)) > 0 {
		l.upgradableSince = time.Time{}
		return time.Hour, nil
	}
	// A new leader starts the delay again, since it cannot know when the last older node left.
	l.upgradableSince = cmp.Or(l.upgradableSince, time.Now())
	if remaining := upgradeDelay - time.Since(l.upgradableSince); remaining > 0 && cluster.ComputeRequiredFormat() <= cluster.Format {
		return remaining, nil
	}
	if err := l.term.UpgradeFormat(); err != nil {
		return 0, err
	}
	l.config.Logger.Info("the namespace's format is raised; older releases can no longer join", "format", state.LatestFormat)
	return time.Hour, nil
}
