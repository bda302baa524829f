package state

import (
	"math"
	"time"

	"github.com/shardcron/shardcron/job"
)

// NodeState says whether a node takes shards.
type NodeState string

// The states of a node.
const (
	NodeActive   NodeState = "active"
	NodeStandby  NodeState = "standby"  // it takes no shards for now
	NodeDraining NodeState = "draining" // it is shutting down, and releases its shards without a revocation
)

// Node is a live scheduler.
type Node struct {
	ID       string            `json:"-"`
	Name     string            `json:"name"`
	Labels   map[string]string `json:"labels,omitempty"`
	Weight   int               `json:"weight"`
	State    NodeState         `json:"state"`
	JoinedAt job.Millis        `json:"joined"`
	// MaxFormat is the newest format that the node knows. The release of format 1 leaves it zero.
	MaxFormat int `json:"max_format,omitempty"`
	// ZoneDigests holds a [ComputeZoneDigest] for each zone and year of the jobs that the node has owned.
	ZoneDigests map[string]string `json:"zones,omitempty"`

	// Drained means that an operator has asked for the node's shards to be moved away.
	Drained bool `json:"-"`
	// Manifest is nil until the node has uploaded it.
	Manifest *Manifest `json:"-"`
}

// Manifest is what one build declares. Its replicas share it.
type Manifest struct {
	Jobs map[string]*Definition
	// Handlers are those that stored jobs can name.
	Handlers map[string]bool
	// Revision orders manifests by when they first appeared.
	Revision int64
	// RequiredFormat is the highest that one of Jobs requires.
	RequiredFormat int

	digestCache map[*Definition]string
}

// CanRun reports whether the build has the handler for a job.
func (m *Manifest) CanRun(definition *Definition) bool {
	if definition.Handler != "" {
		return m.Handlers[definition.Handler]
	}
	declared := m.Jobs[definition.Name]
	return declared != nil && (declared.Queue == nil) == (definition.Queue == nil)
}

// IsEligible reports whether the node can be granted shards of a job.
func (n *Node) IsEligible(definition *Definition) bool {
	if n.State != NodeActive || n.Drained || n.Manifest == nil || !n.Manifest.CanRun(definition) {
		return false
	}
	for key, expected := range definition.Selector {
		if value, found := n.Labels[key]; !found || value != expected {
			return false
		}
	}
	return true
}

// HasHook reports whether the node's own declaration of a job has the given hook.
func (n *Node) HasHook(name string, hook int) bool {
	declared := n.Manifest.Jobs[name]
	return declared != nil && (hook == job.BeforeHook && declared.HasBefore || hook == job.AfterHook && declared.HasAfter)
}

// GetDigest returns the cached digest of one of the manifest's definitions.
func (m *Manifest) GetDigest(definition *Definition) string {
	if m.digestCache == nil {
		m.digestCache = make(map[*Definition]string, len(m.Jobs))
	}
	digest, cached := m.digestCache[definition]
	if !cached {
		digest = definition.Digest()
		m.digestCache[definition] = digest
	}
	return digest
}

// ComputeZoneDigest identifies the UTC offsets that zone has during year, and when they change.
func ComputeZoneDigest(zone *time.Location, year int) string {
	var changes []int64
	previousOffset, end := math.MinInt, time.Date(year+1, 1, 1, 0, 0, 0, 0, time.UTC)
	for instant := end.AddDate(-1, 0, 0).In(zone); !instant.IsZero() && instant.Before(end); {
		if _, offset := instant.Zone(); offset != previousOffset {
			changes, previousOffset = append(changes, instant.Unix(), int64(offset)), offset
		}
		_, next := instant.ZoneBounds()
		if !next.IsZero() && !next.After(instant) {
			next = instant.Add(time.Hour)
		}
		instant = next
	}
	return computeDigest(changes)
}
