package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// maxClockPeers is how many nodes, the oldest, respond to a clock request. With the requester they make five
// samples.
const maxClockPeers = 4

// clockRecord holds a node's wall clock, read after the node observed ObservedRevision.
type clockRecord struct {
	Time             job.Millis `json:"time"`
	ObservedRevision int64      `json:"seen"`
	// IsRequest asks the responders to write their own records.
	IsRequest bool `json:"ask,omitempty"`
	// OffsetMillis is how far the clock was ahead of the responders' median at its last request.
	OffsetMillis int64 `json:"ahead_ms,omitempty"`
}

// clockSampler measures the offsets of peers' clocks through etcd. A peer reads its clock between the request
// and the response, so the error is at most half the round-trip time. Latency can cause a timeout, not a false
// offset.
type clockSampler struct {
	session        *Session
	recordsChanged retryutil.Notifier

	mu sync.Mutex
	// createRevisions holds the create revision of each node's clock record, which orders nodes by age.
	createRevisions  map[string]int64
	observedRevision int64
	offset           time.Duration

	// These describe the open request. samples is nil if there is none.
	requestTime     time.Time
	requestRevision int64 // zero until the watch delivers it
	// requestTimestamp is the Time in the request's record. It distinguishes the request from an earlier one
	// that the watch delivers late.
	requestTimestamp job.Millis
	samples          map[string]clockSample
}

// clockSample is a peer's wall clock at requestTime, plus or minus uncertainty.
type clockSample struct {
	time        time.Time
	uncertainty time.Duration
}

// computeOffsets returns, sorted, the smallest offset that each sample allows from this node's current wall
// clock, which may have been set since the sample arrived.
func (c *clockSampler) computeOffsets() []time.Duration {
	monotonic, wall := c.session.clock.Read()
	var offsets []time.Duration
	for _, sample := range c.samples {
		offset := sample.time.Add(monotonic.Sub(c.requestTime)).Sub(wall)
		offsets = append(offsets, offset-min(max(offset, -sample.uncertainty), sample.uncertainty))
	}
	slices.Sort(offsets)
	return offsets
}

func newClockSampler(s *Session) *clockSampler {
	return &clockSampler{session: s, recordsChanged: retryutil.NewNotifier(), createRevisions: map[string]int64{}}
}

// SamplePeerClocks returns how far the clocks of some peers are ahead of this node's wall clock. ok is false if
// there are peers and none responded within timeout.
func (s *Session) SamplePeerClocks(ctx context.Context, timeout time.Duration) (peers []time.Duration, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := s.clockSampler
	c.mu.Lock()
	c.requestTime = time.Now()
	c.requestRevision = 0
	c.requestTimestamp = 0
	c.samples = map[string]clockSample{}
	c.mu.Unlock()
	s.writer.enqueueUrgent(&write{key: clocksDir, build: c.buildRecordPut})

	for complete := false; !complete && ctx.Err() == nil; {
		select {
		case <-c.recordsChanged:
		case <-ctx.Done():
		}
		c.mu.Lock()
		complete = c.requestRevision != 0 && len(c.samples) >= len(c.listResponders(s.id))
		peers = c.computeOffsets()
		ok = complete || len(c.samples) > 0
		if complete || ctx.Err() != nil {
			c.finishRequest(peers)
		}
		c.mu.Unlock()
	}
	return peers, ok
}

// finishRequest closes the request, and publishes the offset for operators if it changed by more than 100 ms.
func (c *clockSampler) finishRequest(peers []time.Duration) {
	var offset time.Duration
	if len(peers) > 0 {
		offset = -peers[len(peers)/2]
	}
	c.samples = nil
	if (offset - c.offset).Abs() > 100*time.Millisecond {
		c.offset = offset
		c.session.writer.enqueueDeferred(&write{key: clocksDir, build: c.buildRecordPut})
	}
}

func (c *clockSampler) buildRecordPut() []clientv3.Op {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, wall := c.session.clock.Read()
	record := clockRecord{Time: wall.UnixMilli(), ObservedRevision: c.observedRevision, IsRequest: c.samples != nil && c.requestRevision == 0, OffsetMillis: c.offset.Milliseconds()}
	c.requestTimestamp = record.Time
	return []clientv3.Op{c.session.newLeasedPut(clocksDir, encode(record))}
}

func (c *clockSampler) listResponders(requesterID string) []string {
	others := slices.DeleteFunc(slices.Collect(maps.Keys(c.createRevisions)), func(id string) bool { return id == requesterID })
	slices.SortFunc(others, func(a, b string) int { return cmp.Compare(c.createRevisions[a], c.createRevisions[b]) })
	return others[:min(maxClockPeers, len(others))]
}

func (c *clockSampler) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.createRevisions)
}

// observe applies a change to a node's clock record. revision is that of the event's batch.
func (c *clockSampler) observe(node string, event keyEvent, revision int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observedRevision = revision
	record, err := decode[clockRecord](event.KeyValue)
	if event.deleted || err != nil {
		delete(c.createRevisions, node)
		return
	}
	c.createRevisions[node] = event.CreateRevision
	s := c.session
	if node == s.id {
		if record.IsRequest && c.requestRevision == 0 && record.Time == c.requestTimestamp {
			c.requestRevision = event.ModRevision
		}
		return
	}
	if record.IsRequest && c.countOlderNodes(node) < maxClockPeers {
		s.writer.enqueueUrgent(&write{key: clocksDir, build: c.buildRecordPut})
	}
	if c.samples != nil && c.requestRevision != 0 && record.ObservedRevision >= c.requestRevision {
		uncertainty := time.Since(c.requestTime) / 2
		c.samples[node] = clockSample{time.UnixMilli(record.Time).Add(-uncertainty), uncertainty}
	}
}

// countOlderNodes counts the nodes, other than the requester, that joined before this one.
func (c *clockSampler) countOlderNodes(requesterID string) int {
	own, known := c.createRevisions[c.session.id]
	if !known {
		return maxClockPeers
	}
	count := 0
	for id, revision := range c.createRevisions {
		if id != requesterID && revision < own {
			count++
		}
	}
	return count
}

// notifyBatchApplied is called after each batch, so that the requester never evaluates a partial listing.
func (c *clockSampler) notifyBatchApplied() { c.recordsChanged.Notify() }
