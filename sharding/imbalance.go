package sharding

import (
	"math"

	"github.com/shardcron/shardcron/internal/state"
)

// imbalanceDivisor sets two thresholds to 5%: the fraction of all shards that must have gone, and a node's excess load.
const imbalanceDivisor = 20

// TakeImbalance reports whether deleted or finished jobs have left the nodes' loads uneven. A rebalance replans every job, so it
// is true at most once for each 5% of the shards that go, which keeps the amortized cost of a deletion constant.
func (c *Cluster) TakeImbalance() bool {
	if c.displacedShardCount == 0 {
		return false
	}
	totalCount, highestLoad, lowestLoad := 0, 0.0, math.Inf(1)
	for id, node := range c.Nodes {
		count := c.shardCounts[id]
		totalCount += count
		if node.State == state.NodeActive && !node.Drained && node.Manifest != nil {
			highestLoad = max(highestLoad, float64(count-max(1, count/imbalanceDivisor))/float64(node.Weight))
			lowestLoad = min(lowestLoad, float64(count)/float64(node.Weight))
		}
	}
	if c.displacedShardCount*imbalanceDivisor < totalCount || highestLoad <= lowestLoad {
		return false
	}
	c.displacedShardCount = 0
	return true
}
