package check

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
)

// The key layout is duplicated on purpose, so that the checker shares no bug with package registry.
const (
	leaderKey        = "cluster/feed/leader"
	nodesDir         = "cluster/nodes/"
	manifestsDir     = "cluster/manifests/"
	plansDir         = "cluster/feed/plans/"
	reportsDir       = "cluster/feed/reports/"
	requestsDir      = "cluster/feed/requests/"
	clocksDir        = "cluster/feed/clocks/"
	permitsDir       = "cluster/feed/permits/"
	drainsDir        = "cluster/drains/"
	announcementsDir = "cluster/announcements/"
	ledgersDir       = "cluster/ledgers/"
	outboxDir        = "cluster/outbox/"
	settingsDir      = "cluster/jobs/"
	writersDir       = "writers/"
	progressDir      = "progress/"
	repliesDir       = "replies/"
	checkpointsDir   = "checkpoints/"
)

// parseKey returns the first two path segments of key after one of prefixes.
func parseKey(key string, prefixes ...string) (first, second string, found bool) {
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(key, prefix); found {
			segments := append(strings.Split(rest, "/"), "")
			first, _ = url.PathUnescape(segments[0])
			second, _ = url.PathUnescape(segments[1])
			return first, second, true
		}
	}
	return "", "", false
}

// decodeValue returns nil for a deletion or an invalid value.
func (c *checker) decodeValue[T any](w Write) *T {
	if w.Deleted {
		return nil
	}
	record := new(T)
	if err := json.Unmarshal([]byte(w.Value), record); err != nil {
		c.addViolation(NoLeaks, "", "decode %s: %v", w.Key, err)
		return nil
	}
	return record
}

// replayWrites checks each write, builds each job's stored records, and returns the keys that exist at the end.
func (c *checker) replayWrites() map[string]Write {
	liveKeys := map[string]Write{}
	reports := map[string]map[string]*state.Report{} // by job and node
	for _, w := range c.Records.Writes {
		c.checkCheckpointWrite(w, liveKeys)
		liveKeys[w.Key] = w
		if w.Deleted {
			delete(liveKeys, w.Key)
		}
		if name, _, found := parseKey(w.Key, plansDir); found {
			leader, hasLeader := liveKeys[leaderKey]
			if !c.Records.Partial && (!hasLeader || w.WriterName != "" && !strings.HasPrefix(leader.Value, w.WriterName+"-")) {
				c.addViolation(SingleLeader, name, "a node other than the leader wrote the plan at revision %d", w.Revision)
			}
			c.replayPlan(c.ensureJob(name), w)
		}
		if nodeID, name, _ := parseKey(w.Key, progressDir, reportsDir); name != "" && !w.Deleted {
			if _, isLive := liveKeys[nodesDir+nodeID]; !isLive && !c.Records.Partial {
				c.addViolation(FencedWrites, name, "%s was written at revision %d, after its node's key was deleted", w.Key, w.Revision)
			}
			if report := c.decodeValue[state.Report](w); report != nil {
				if reports[name] == nil {
					reports[name] = map[string]*state.Report{}
				}
				c.replayReport(c.ensureJob(name), w, reports[name][nodeID], report)
				reports[name][nodeID] = report
			}
		}
		c.replayRequestOrReply(w)
	}
	for name, j := range c.jobs {
		if j.lastPlan != nil {
			j.finalStates = j.lastPlan.ResolveStates(reports[name])
		}
	}
	for key, w := range liveKeys {
		if name, _, found := parseKey(key, requestsDir); found {
			j := c.ensureJob(name)
			j.pendingRequests = append(j.pendingRequests, j.requests[w.CreateRevision])
		}
	}
	return liveKeys
}

func (c *checker) replayPlan(j *jobHistory, w Write) {
	if w.Deleted {
		j.markDeleted()
	}
	plan, previous := c.decodeValue[state.Plan](w), j.lastPlan
	if plan == nil {
		return
	}
	j.planWrites = append(j.planWrites, w)
	for _, slot := range plan.Slots {
		j.addShardState(slot.Shard, slot.Fence, slot.State)
		isSameGrant := func(old state.Slot) bool {
			return old.Shard == slot.Shard && old.Owner == slot.Owner && old.Fence == slot.Fence
		}
		if previous != nil && slot.Owner != "" && slot.Fence <= previous.Fence && !slices.ContainsFunc(previous.Slots, isSameGrant) {
			c.addViolation(MonotonicFences, j.name, "revision %d grants shard %d with fence %d, after fence %d",
				w.Revision, slot.Shard, slot.Fence, previous.Fence)
		}
	}
	j.plans, j.lastPlan = append(j.plans, plan), plan
}

func (c *checker) replayReport(j *jobHistory, w Write, previous, report *state.Report) {
	for _, entry := range report.Entries {
		for _, shard := range entry.Shards {
			j.addShardState(shard, entry.Fence, entry.State)
			if previous != nil && slices.ContainsFunc(previous.Entries, func(old state.ReportEntry) bool {
				return old.Fence == entry.Fence && slices.Contains(old.Shards, shard) &&
					(old.State.Counts.Total() > entry.State.Counts.Total() || old.Released && !entry.Released)
			}) {
				c.addViolation(FencedWrites, j.name, "revision %d reverts shard %d to an earlier state", w.Revision, shard)
			}
		}
	}
}

func (j *jobHistory) addShardState(shard int, fence int64, shardState state.ShardState) {
	j.storedStarts[tickStart{shardTrigger{shard, shardState.InFlight.Trigger}, shardState.InFlight.Position, fence}] = true
	for _, progress := range shardState.Progress {
		for _, outcomeRange := range progress.OutcomeRanges {
			j.knownRanges.add(shardTrigger{shard, progress.Trigger}, outcomeRange)
			j.storedRanges.add(shardTrigger{shard, progress.Trigger}, outcomeRange)
		}
	}
}

func (c *checker) replayRequestOrReply(w Write) {
	if name, _, found := parseKey(w.Key, requestsDir); found {
		if request := c.decodeValue[state.Request](w); request != nil {
			request.Revision = w.CreateRevision
			c.ensureJob(name).requests[w.CreateRevision] = *request
		}
	}
	if name, suffix, found := parseKey(w.Key, repliesDir); found {
		revision, _ := strconv.ParseInt(suffix, 10, 64) // checkReplies reports an invalid suffix as a missing reply
		if reply := c.decodeValue[state.Reply](w); reply != nil {
			j := c.ensureJob(name)
			j.replies[revision], j.requests[revision] = *reply, reply.Request
		}
	}
}

// checkLeaks checks that no key outlives its node, manifest, job or shard epoch.
func (c *checker) checkLeaks(liveKeys map[string]Write) {
	const maxReplyCount = 2 * 20 // the leader retains 20 per job, and trims only after it writes new ones
	if c.LeakedGoroutineCount > 0 {
		c.addViolation(NoLeaks, "", "%d goroutines leaked", c.LeakedGoroutineCount)
	}
	if _, hasLeader := liveKeys[leaderKey]; !hasLeader {
		return // only a leader collects garbage
	}
	var nodeRecords strings.Builder
	for key, w := range liveKeys {
		if strings.HasPrefix(key, nodesDir) {
			nodeRecords.WriteString(w.Value)
		}
	}
	replyCounts := map[string]int{}
	for _, key := range slices.Sorted(maps.Keys(liveKeys)) {
		isInUse := true
		if nodeID, _, found := parseKey(key, progressDir, reportsDir, writersDir, drainsDir, "cluster/feed/drains/", "synced/", clocksDir); found {
			_, isInUse = liveKeys[nodesDir+nodeID]
		} else if _, nodeID, found := parseKey(key, permitsDir); found {
			_, isLive := liveKeys[nodesDir+nodeID]
			isInUse = isLive && (liveKeys[key].At.IsZero() || liveKeys[key].At.After(c.Due))
		} else if hash, _, found := parseKey(key, manifestsDir); found {
			isInUse = strings.Contains(nodeRecords.String(), hash)
		} else if name, epoch, found := parseKey(key, checkpointsDir, repliesDir, ledgersDir, outboxDir,
			announcementsDir, "cluster/joins/", "cluster/results/", "results/", "announced/", "cluster/feed/interrupts/", "cluster/feed/holds/"); found {
			switch plan := c.ensureJob(name).lastPlan; {
			case plan == nil:
				isInUse = false
			case strings.HasPrefix(key, checkpointsDir):
				isInUse = strings.TrimLeft(epoch, "0") == strconv.FormatInt(plan.ShardEpoch, 10)
			case strings.HasPrefix(key, outboxDir), strings.HasPrefix(key, announcementsDir) && c.findJoinStart(c.jobs[name], "") != state.Never:
				isInUse = liveKeys[key].At.IsZero() || liveKeys[key].At.After(c.Due) // the leader has yet to consume it
			case strings.HasPrefix(key, repliesDir):
				replyCounts[name]++
				isInUse = replyCounts[name] <= maxReplyCount
			}
		}
		if !isInUse {
			c.addViolation(NoLeaks, "", "key %s leaked", key)
		}
	}
}
