package registry

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/timequeue"
	"github.com/shardcron/shardcron/sharding"
)

// clusterCache is the leader's watch cache. It builds a [sharding.Cluster] from the keys under clusterDir.
type clusterCache struct {
	keys    keyspace
	cluster *sharding.Cluster

	nodes     map[string]*nodeRecord
	drains    map[string]bool
	manifests map[string]*state.Manifest
	// invalidDefinitions holds validation errors, by manifest hash and job.
	invalidDefinitions map[string]map[string]error
	// planRevisions holds the revision of each plan that this leader has committed and the watch has not
	// delivered yet.
	planRevisions map[string]int64
	// departed holds the nodes that have left and may still have records. The value is true until the departure
	// is emitted.
	departed map[string]bool
	// reportedJobs holds the jobs for which a departed node has a report, once garbage collection has had to list them.
	reportedJobs map[string][]string
	// hasCorruptReport holds the departed nodes with an unreadable report.
	hasCorruptReport map[string]bool
	// replyCounts counts each job's replies since they were last trimmed, and repliesToTrim holds the jobs for
	// which that is due.
	replyCounts   map[string]int
	repliesToTrim map[string]bool

	ledgers       ledgerCache
	joins         joinCache
	resultIndexes map[string]*state.ResultIndex
	// permits holds the entries of the pools' queues, by node and key.
	permits map[string]map[string]*mvccpb.KeyValue
	// expiries holds the jobs whose TTLAfterFinished is running, by its end. unresolvedExpiries holds those that their ledger retains past it.
	expiries           timequeue.Queue[struct{}]
	unresolvedExpiries map[string]bool
	// hasLegacyReplies means that [Term.LoadLegacyReplies] has run.
	hasLegacyReplies bool

	syncResult SyncResult
}

// SyncResult holds what a sync found besides dirty jobs.
type SyncResult struct {
	// NeedsRebalance means that the shards may now be unbalanced.
	NeedsRebalance bool
	// CorruptRecords holds the records that were newly found unreadable.
	CorruptRecords []CorruptRecord
}

// CorruptRecord is an unreadable record. Job is empty if it does not stop a job.
type CorruptRecord struct {
	Job string
	Err error
}

func newClusterCache(keys keyspace) *clusterCache {
	return &clusterCache{
		reportedJobs: map[string][]string{}, joins: newJoinCache(), unresolvedExpiries: map[string]bool{},
		resultIndexes: map[string]*state.ResultIndex{}, permits: map[string]map[string]*mvccpb.KeyValue{},
		ledgers: ledgerCache{ledgers: map[string]*cachedLedger{}, rerunning: map[string]bool{}},
		keys:    keys, cluster: sharding.NewCluster(),
		nodes: map[string]*nodeRecord{}, drains: map[string]bool{},
		manifests: map[string]*state.Manifest{}, invalidDefinitions: map[string]map[string]error{},
		planRevisions: map[string]int64{}, departed: map[string]bool{}, hasCorruptReport: map[string]bool{},
		replyCounts: map[string]int{}, repliesToTrim: map[string]bool{},
	}
}

func (c *clusterCache) apply(batch eventBatch) {
	nodesChanged := false
	// In a listing each plan waits for its job's settings, so that the job is packed before the next one is decoded.
	listedPlans := map[string]keyEvent{}
	for i, event := range batch.events {
		batch.events[i] = keyEvent{} // frees a large listing as it is applied
		dir, first, second := c.keys.parseKey(string(event.Key))
		switch dir {
		case settingsDir, plansDir, requestsDir, ledgersDir, outboxDir, joinsDir, announcementsDir:
			if !batch.isListing || dir != settingsDir && dir != plansDir { // a listed plan is marked below, unless it is packed
				c.joins.markChanged(first, state.Never)
			}
		case reportsDir:
			c.joins.markChanged(second, state.Never)
		}
		switch dir {
		case nodesDir:
			c.setNode(first, event)
			nodesChanged = true
		case drainsDir:
			c.drains[first] = true
			if event.deleted {
				delete(c.drains, first)
			}
			nodesChanged = true
		case manifestsDir:
			c.setManifestPart(first, event)
		case settingsDir:
			records := c.cluster.MarkDirty(first)
			records.Settings = decodeJobRecord(c, first, event, decodeSettings)
			if plan, found := listedPlans[first]; found {
				delete(listedPlans, first)
				c.setPlan(first, plan)
			}
			if c.cluster.DeferIfBusy(first); !c.cluster.IsPacked(first) {
				c.joins.markChanged(first, state.Never)
			}
		case plansDir:
			if batch.isListing {
				listedPlans[first] = event
			} else {
				c.setPlan(first, event)
			}
		case requestsDir:
			c.setRequest(first, second, event)
			c.ledgers.markQueueChanged(first)
		case ledgersDir, outboxDir:
			c.ledgers.apply(first, event, dir == outboxDir)
			c.recheckExpiry(first)
		case joinsDir:
			c.setJoin(first, event)
		case announcementsDir:
			c.setAnnouncement(first, second, event)
		case resultIndexDir:
			c.setResultIndex(first, second, event)
		case permitsDir:
			c.setPermit(event)
		case holdsDir:
			if records := c.cluster.MarkDirty(first); event.deleted {
				records.HoldRevision = 0
			} else {
				records.HoldRevision = event.ModRevision
			}
		case survivorsKey:
			c.cluster.Survivors = strings.Fields(string(event.Value))
		case deletedFenceKey:
			fence, _ := strconv.ParseInt(string(event.Value), 10, 64) // without it, fences still follow the time
			c.cluster.DeletedFence = max(c.cluster.DeletedFence, fence)
		case watchedFormatKey:
			if format, err := strconv.Atoi(string(event.Value)); err == nil && format > c.cluster.Format {
				c.cluster.Format = min(format, Format)
				c.cluster.MarkAllDirty()
			}
		case reportsDir:
			c.setReport(second, first, event)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listedPlans)) {
		c.setPlan(name, listedPlans[name])
		c.joins.markChanged(name, state.Never)
	}
	c.cluster.Revision = batch.revision
	if batch.isListing {
		c.cluster.ListedRevision = batch.revision
	}
	if nodesChanged {
		c.rebuildNodes()
	}
}

// decodeJobRecord decodes one of a job's records. It returns nil if the record is deleted or corrupt; a corrupt
// one excludes the job from replans until it changes.
func decodeJobRecord[T any](c *clusterCache, name string, event keyEvent, decoder func(*mvccpb.KeyValue) (*T, error)) *T {
	var record *T
	var err error
	if !event.deleted {
		record, err = decoder(event.KeyValue)
	}
	c.setDecodeError(name, string(event.Key), err)
	return record
}

func (c *clusterCache) setDecodeError(name, key string, err error) {
	records := c.cluster.MarkDirty(name)
	if err == nil {
		delete(records.CorruptRecords, key)
		return
	}
	if records.CorruptRecords == nil {
		records.CorruptRecords = map[string]error{}
	}
	if records.CorruptRecords[key] == nil {
		c.syncResult.CorruptRecords = append(c.syncResult.CorruptRecords, CorruptRecord{name, err})
	}
	records.CorruptRecords[key] = err
}

func (c *clusterCache) setPlan(name string, event keyEvent) {
	knownRevision := c.planRevisions[name]
	if event.ModRevision >= knownRevision {
		delete(c.planRevisions, name)
	}
	if event.ModRevision > knownRevision { // else this leader wrote it, or has written a later one
		c.storePlan(name, decodeJobRecord(c, name, event, decodePlan))
	}
}

func (c *clusterCache) setReport(name, node string, event keyEvent) {
	records := c.cluster.GetJob(name)
	if records.Reports == nil {
		records.Reports = map[string]*state.Report{}
	}
	records.Reports[node] = decodeJobRecord(c, name, event, decode[state.Report])
	if records.Reports[node] == nil {
		delete(records.Reports, node)
		if len(records.Reports) == 0 {
			records.Reports = nil
		}
	}
}

// setRequest reports an unreadable request, but does not exclude its job from replans.
func (c *clusterCache) setRequest(name, id string, event keyEvent) {
	records := c.cluster.MarkDirty(name)
	// The leader has removed the request already, unless its write got no response.
	if event.deleted && len(records.Requests) > 0 && records.Requests[0].ID == id {
		c.joins.markChanged(name, records.Requests[0].Scheduled)
	}
	var err error
	if records.Requests, err = applyRequestEvent(records.Requests, event, id); err != nil {
		c.syncResult.CorruptRecords = append(c.syncResult.CorruptRecords, CorruptRecord{Err: fmt.Errorf("a request is skipped: %w", err)})
	}
}

func (c *clusterCache) setNode(id string, event keyEvent) {
	if event.deleted {
		delete(c.nodes, id)
		c.departed[id] = true
		return
	}
	record, err := decodeNode(event.KeyValue, id)
	if err != nil {
		// The node is alive, so its shards must be revoked, not reclaimed. An ineligible record does that.
		c.syncResult.CorruptRecords = append(c.syncResult.CorruptRecords, CorruptRecord{Err: err})
		record = &nodeRecord{Node: state.Node{ID: id, Weight: 1}}
	}
	c.nodes[id] = record
}

func (c *clusterCache) setManifestPart(hash string, event keyEvent) {
	if event.deleted {
		for name := range c.invalidDefinitions[hash] {
			c.setDecodeError(name, hash, nil)
		}
		delete(c.manifests, hash)
		delete(c.invalidDefinitions, hash)
		return
	}
	if c.manifests[hash] == nil {
		c.manifests[hash] = &state.Manifest{}
		c.invalidDefinitions[hash] = map[string]error{}
	}
	invalid, err := addManifestPart(c.manifests[hash], event.KeyValue)
	if err != nil {
		c.syncResult.CorruptRecords = append(c.syncResult.CorruptRecords, CorruptRecord{Err: err})
	}
	if event.Version > 1 { // the part may have been repaired, which changes no node record
		c.syncResult.NeedsRebalance = true
		for name := range c.invalidDefinitions[hash] {
			if c.manifests[hash].Jobs[name] != nil {
				delete(c.invalidDefinitions[hash], name)
				c.setDecodeError(name, hash, nil)
			}
		}
	}
	for name, err := range invalid {
		c.invalidDefinitions[hash][name] = err
		c.setDecodeError(name, hash, err)
	}
}

// rebuildNodes refreshes the cluster's nodes, and marks every job dirty if that changes their eligibility.
func (c *clusterCache) rebuildNodes() {
	nodes := make(map[string]*state.Node, len(c.nodes))
	for id, record := range c.nodes {
		node := record.Node
		node.Drained = c.drains[id]
		node.Manifest = c.manifests[record.Manifest]
		nodes[id] = &node
	}
	affectsAllocation := func(from, to map[string]*state.Node) bool {
		for id, a := range from {
			b := to[id]
			if b == nil && (a.Manifest != nil || c.cluster.IsOwner(id)) ||
				b != nil && (a.Manifest != b.Manifest || a.State != b.State || a.Drained != b.Drained) {
				return true
			}
		}
		return false
	}
	changed := affectsAllocation(nodes, c.cluster.Nodes) || affectsAllocation(c.cluster.Nodes, nodes)
	c.cluster.Nodes = nodes
	if changed {
		c.syncResult.NeedsRebalance = true
		c.cluster.MarkAllDirty()
		for name := range c.joins.dependents {
			c.joins.dirty[name] = true
		}
	}
}

// listUnusedManifests returns the hashes that no node's record refers to.
func (c *clusterCache) listUnusedManifests() []string {
	unused := maps.Clone(c.manifests)
	for _, record := range c.nodes {
		delete(unused, record.Manifest)
		delete(unused, record.Uploading)
	}
	return slices.Sorted(maps.Keys(unused))
}
