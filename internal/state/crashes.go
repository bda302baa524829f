package state

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// ReasonQuarantined is the reason of a tick that a quarantined shard skipped. Such a run is unresolved.
const ReasonQuarantined = "the shard is quarantined, since its runs kept dying with their node"

// Crashes counts the consecutive owners that died during a shard's persisted start. Any attempt that ends resets it.
type Crashes struct {
	Count int `json:"count"`
	// Nodes holds the [HashNodeID] of the latest of those owners, separated by spaces.
	Nodes string `json:"nodes,omitempty"`
}

// HashNodeID returns a short digest of a node's ID.
func HashNodeID(id string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(id))) }

// Add counts the loss of owner, and then calls Discount.
func (c *Crashes) Add(owner string, survivors []string) {
	c.Count, c.Nodes = c.Count+1, c.Nodes+" "+HashNodeID(owner)
	c.Discount(survivors)
}

// Discount removes every lost owner that is in survivors: its process outlived its lease.
func (c *Crashes) Discount(survivors []string) {
	const maxNodeCount = 3
	nodes := strings.Fields(c.Nodes)
	dead := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(survivors, node) })
	c.Count -= len(nodes) - len(dead)
	c.Nodes = strings.Join(dead[max(0, len(dead)-maxNodeCount):], " ")
}

// CountRecoveries returns how many of the crashes came after the first, which may have been another shard's fault. Under
// AtLeastOnce the first is not counted anyway, since its start need not be persisted.
func (c Crashes) CountRecoveries(definition *Definition) int {
	if definition.Delivery == job.AtMostOnce {
		return c.Count - 1
	}
	return c.Count
}

// HasReachedLimit reports whether the shard must be quarantined.
func (c Crashes) HasReachedLimit(definition *Definition) bool {
	return c.CountRecoveries(definition) >= definition.EffectiveMaxRecoveries()
}

// Quarantine stops a shard whose handler appears to end its process. It is zero if the shard runs.
type Quarantine struct {
	Since job.Millis `json:"since"`
	// Build identifies the executable and the definition under which it began. An owner with another ends it.
	Build string `json:"build"`
}
