package registry

import (
	"fmt"
	"strings"

	"github.com/shardcron/shardcron/job"
)

// The keys of a namespace, after its prefix. Every node watches feedDir, and the leader all of clusterDir, so
// that one watch delivers all that each needs, in revision order.
const (
	formatKey      = "format"
	sessionsKey    = "joins"        // its version counts the joins, so that a node can tell when its own is missing
	syncedDir      = "synced/"      // <node>, leased: the last syncKey revision that it has applied
	enqueuedKey    = "enqueued"     // empty; its version counts the requests that clients have enqueued
	alertsDir      = "alerts/"      // <watcher>: the state of its alerts. It sorts before every other key.
	writersDir     = "writers/"     // <node>, leased: the sequence number of its last write
	progressDir    = "progress/"    // <node>/<job>: an unwatched report; <node>/: the node exited cleanly
	checkpointsDir = "checkpoints/" // <job>/<split>/<shard>
	announcedDir   = "announced/"   // <job>: the last tick for which its dependents were enqueued under format 1
	resultsDir     = "results/"     // <job>/<scheduled>/<tick>/<shard>, with "after-" before the shard if the tick is inherited
	repliesDir     = "replies/"     // <job>/<revision of the request>

	tasksDir        = "tasks/"      // <queue>/<id>: where a pending task is in the index
	taskIndexDir    = "due/"        // <queue>/<shard>/<time>/<id>: a pending task
	failedTasksDir  = "failed/"     // <queue>/<id>
	claimsDir       = "claims/"     // <queue>/<shard>/
	completionsDir  = "completed/"  // <queue>/<shard>/<name>: tasks that have succeeded and are not deleted yet
	taskCountersDir = "taskcounts/" // <queue>/: empty; its version counts the transactions that added tasks

	clusterDir       = "cluster/"
	nodesDir         = clusterDir + "nodes/"         // <node>, leased
	drainsDir        = clusterDir + "drains/"        // <node>, under the node's lease: an operator's drain
	manifestsDir     = clusterDir + "manifests/"     // <hash>/<part>
	settingsDir      = clusterDir + "jobs/"          // <job>
	ledgersDir       = clusterDir + "ledgers/"       // <job>
	outboxDir        = clusterDir + "outbox/"        // <job>/<source>/<sequence>
	joinsDir         = clusterDir + "joins/"         // <job>: its position in the ticks of its upstream
	announcementsDir = clusterDir + "announcements/" // <job>/<id>: an upstream tick that no cursor covers
	resultIndexDir   = clusterDir + "results/"       // <job>/<scheduled>/<tick>: when its results were written; <job>/: the last tick whose results were deleted
	dependenciesKey  = clusterDir + "dependencies"   // empty; put with each edit that may add a dependent, so that its upstream does not expire
	deletedFenceKey  = clusterDir + "fence"          // the highest fence of any deleted job
	watchedFormatKey = clusterDir + "format"         // a copy of formatKey from format 2 on, for the leader's watch

	feedDir         = clusterDir + "feed/"
	leaderKey       = feedDir + "leader"      // leased
	plansDir        = feedDir + "plans/"      // <job>
	reportsDir      = feedDir + "reports/"    // <node>/<job>: a watched report
	requestsDir     = feedDir + "requests/"   // <job>/<id>
	permitsDir      = feedDir + "permits/"    // <pool>/<node>/<sequence>
	interruptsDir   = feedDir + "interrupts/" // <job>
	survivorsKey    = feedDir + "survivors"   // the nodes whose process outlived their lease
	holdsDir        = feedDir + "holds/"      // <job>: its plan does not reflect a change that stops ticks
	syncKey         = feedDir + "sync"        // an operator asks each node to write syncedDir
	rewindKey       = feedDir + "rewind"      // etcd has lost acknowledged writes
	drainNoticesDir = feedDir + "drains/"     // <node>, under its lease: tells it of drainsDir, to keep it in its next session
	clocksDir       = feedDir + "clocks/"     // <node>, leased
)

// rootPrefix is the prefix of all namespaces.
const rootPrefix = "/shardcron/"

// keyspace is a namespace's prefix.
type keyspace string

func newKeyspace(namespace string) keyspace { return keyspace(rootPrefix + escape(namespace) + "/") }

// key returns the key of the given names in a directory. With an empty last name it is a prefix.
func (k keyspace) key(dir string, names ...string) string {
	key := string(k) + dir
	for i, name := range names {
		if i > 0 {
			key += "/"
		}
		key += escape(name)
	}
	return key
}

func (k keyspace) checkpointKey(name string, shardEpoch int64, shard int) string {
	return k.key(checkpointsDir, name, formatSortable(shardEpoch), job.FormatShard(shard))
}

// parseKey returns a key's directory, or the whole key if it is in none, and the names within it.
func (k keyspace) parseKey(key string) (dir, first, second string) {
	rest := strings.TrimPrefix(key, string(k))
	skip := 0
	for _, parent := range []string{clusterDir, feedDir} {
		if strings.HasPrefix(rest, parent) {
			skip = len(parent)
		}
	}
	slash := strings.IndexByte(rest[skip:], '/')
	if slash < 0 {
		return rest, "", ""
	}
	first, second, _ = strings.Cut(rest[skip+slash+1:], "/")
	return rest[:skip+slash+1], unescape(first), unescape(second)
}

// escape keeps a name within one level of a key, and leaves the rest readable.
func escape(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "%", "%25"), "/", "%2F")
}

// unescape returns a copy, so that a cached name does not keep its whole key in memory.
func unescape(name string) string {
	return strings.Clone(strings.ReplaceAll(strings.ReplaceAll(name, "%2F", "/"), "%25", "%"))
}

// formatSortable pads a number so that etcd, which compares bytes, sorts it by value.
func formatSortable(n int64) string { return fmt.Sprintf("%016d", n) }
