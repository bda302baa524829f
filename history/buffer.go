package history

import (
	"time"

	"github.com/shardcron/shardcron/job"
)

// batch holds the rows of one write.
type batch struct {
	runs  []*runRow
	moves []*moveRow
	nodes map[nodeKey]nodeRow
	// watermarks holds the watermark row of each node, by the node's own key.
	watermarks map[nodeKey]nodeRow
	byteCount  int
	// rejectedRows holds the runs and moves that the database refused in the latest write.
	rejectedRows []rejectedRow
}

func newBatch() batch { return batch{nodes: map[nodeKey]nodeRow{}, watermarks: map[nodeKey]nodeRow{}} }

func (b *batch) rowCount() int { return len(b.runs) + len(b.moves) }

// shardKey identifies what runs at most one attempt at a time on a node: a job's shard, or one task of a queue's shard.
type shardKey struct {
	nodeKey
	job    string
	shard  int64
	taskID string
}

// openAttempt is an attempt whose RunStarted event is recorded and whose RunFinished event has not arrived.
type openAttempt struct {
	row *runRow
	// batchIndex is the batch that holds row. While that batch is pending, row may be updated in place.
	batchIndex int64
}

// buffer converts events into batches. It does no I/O and is not safe for concurrent use.
type buffer struct {
	maxBytes int
	// usedBytes covers the pending batch and the batch in flight.
	usedBytes       int
	pending         batch
	takenBatchCount int64
	lastID          int64
	openAttempts    map[shardKey]openAttempt
	// joinedNodes holds the nodes between their NodeJoined and NodeLeft events.
	joinedNodes map[nodeKey]bool
	// dropTotals holds the cumulative drop count of each node that has dropped a record.
	dropTotals   map[nodeKey]nodeRow
	droppedCount int64
}

func newBuffer(maxBytes int, firstID int64) *buffer {
	return &buffer{
		maxBytes: maxBytes, lastID: firstID, pending: newBatch(), joinedNodes: map[nodeKey]bool{},
		openAttempts: map[shardKey]openAttempt{}, dropTotals: map[nodeKey]nodeRow{},
	}
}

func (b *buffer) addEvent(e *job.Event) {
	sourceNode := nodeKey{sanitizeName(e.Namespace), sanitizeName(e.Node)}
	watermark := nodeRow{lastDropMicros: toMicros(e.Time)}
	switch e.Kind {
	case job.RunStarted, job.RunFinished:
		b.addAttempt(sourceNode, newRunRow(e), e.Time)
	case job.RunOutput:
		b.updateOutput(sourceNode, e)
	case job.TicksPassed:
		if !b.tryAddRun(newRunRow(e)) {
			b.recordDrops(sourceNode, 1, e.Time)
		}
	case job.ShardMoved:
		if row := newMoveRow(e); b.hasCapacity(row.estimateBytes(), true) {
			row.id = b.allocateID()
			b.pending.moves = append(b.pending.moves, row)
			b.addBytes(row.estimateBytes())
		} else {
			b.recordDrops(sourceNode, 1, e.Time)
		}
	case job.NodeGone:
		b.markGone(nodeKey{sourceNode.namespace, sanitizeName(e.From)})
	case job.NodeLeft:
		b.markGone(sourceNode)
		delete(b.joinedNodes, sourceNode)
		watermark.gone = 1
	case job.EventsDropped:
		b.recordDrops(sourceNode, e.Count, e.Time)
		b.recordDrops(sourceNode, 0, time.Now()) // e.Time is that of the first dropped event only
	case job.NodeJoined:
		b.joinedNodes[sourceNode] = true
	default:
		return
	}
	b.mergeNodeRow(sourceNode, nodeRow{})
	b.pending.watermarks[sourceNode] = b.pending.watermarks[sourceNode].merge(watermark)
}

func (b *buffer) addAttempt(node nodeKey, row *runRow, now time.Time) {
	key, isStart := shardKey{node, row.job, row.shard, row.getTaskID()}, row.outcome == string(outcomeStarted)
	if previous, found := b.openAttempts[key]; found {
		delete(b.openAttempts, key)
		if !isStart && previous.row.tick == row.tick && previous.row.attempt == row.attempt {
			b.finishAttempt(previous, row)
			return
		}
		unknown := *previous.row
		unknown.outcome = string(job.Unknown)
		unknown.reason = "its node dropped the event that held its outcome"
		b.finishAttempt(previous, &unknown)
	}
	// A rejected start is not counted as a drop, since the RunFinished event holds the complete record.
	if added := b.tryAddRun(row); added && isStart {
		b.openAttempts[key] = openAttempt{row, b.takenBatchCount}
	} else if !added && !isStart {
		b.recordDrops(node, 1, now)
	}
}

// updateOutput stores the output of an open attempt. Each attempt has at most one row in the pending batch, so an outage does not
// accumulate updates. One that does not fit is not counted as a drop, since the RunFinished event holds the output too.
func (b *buffer) updateOutput(node nodeKey, e *job.Event) {
	key := shardKey{node, sanitizeName(e.Run.Job), int64(e.Run.Shard), e.Run.TaskID}
	open, found := b.openAttempts[key]
	if !found || open.row.tick != sanitizeText(getLastTickName(e), maxTickBytes) || open.row.fence != e.Run.Fence {
		return
	}
	updated := *open.row
	updated.output = encodeOutput(e.Output, e.OutputOffset)
	if b.hasCapacity(updated.estimateBytes(), true) {
		b.openAttempts[key] = b.replaceRow(open, &updated)
	}
}

// replaceRow queues row as the new version of open.row. A row of a batch that has been taken is never modified.
func (b *buffer) replaceRow(open openAttempt, row *runRow) openAttempt {
	if open.batchIndex == b.takenBatchCount {
		b.addBytes(row.estimateBytes() - open.row.estimateBytes())
		*open.row = *row
		return open
	}
	b.pending.runs = append(b.pending.runs, row)
	b.addBytes(row.estimateBytes())
	return openAttempt{row, b.takenBatchCount}
}

// finishAttempt records end even if the buffer is full, or the attempt would read as [Running] forever. That exceeds maxBytes by
// at most one row per open attempt, since a full buffer accepts no starts.
func (b *buffer) finishAttempt(start openAttempt, end *runRow) {
	end.rowKey = start.row.rowKey
	if !b.hasCapacity(end.estimateBytes(), false) {
		end.output = ""
	}
	b.replaceRow(start, end)
}

func (b *buffer) tryAddRun(row *runRow) bool {
	outcome := job.Outcome(row.outcome)
	if !b.hasCapacity(row.estimateBytes(), outcome == outcomeStarted || outcome == job.Succeeded) {
		return false
	}
	row.id = b.allocateID()
	b.pending.runs = append(b.pending.runs, row)
	b.addBytes(row.estimateBytes())
	return true
}

// hasCapacity reserves the last eighth of maxBytes for high-priority rows: unsuccessful attempts and spans.
func (b *buffer) hasCapacity(bytes int, isLowPriority bool) bool {
	if isLowPriority {
		bytes += b.maxBytes / 8
	}
	return b.usedBytes+bytes <= b.maxBytes
}

func (b *buffer) addBytes(bytes int) {
	b.usedBytes += bytes
	b.pending.byteCount += bytes
}

func (b *buffer) allocateID() int64 {
	b.lastID++
	return b.lastID
}

func (b *buffer) markGone(node nodeKey) {
	// Beyond this limit, readers detect the node's departure by livenessTimeout.
	const maxPendingNodes = 10_000
	if len(b.pending.nodes) < maxPendingNodes {
		b.mergeNodeRow(node, nodeRow{gone: 1})
	}
}

func (b *buffer) recordDrops(node nodeKey, count int64, now time.Time) {
	if _, hasDropped := b.dropTotals[node]; !hasDropped {
		b.mergeNodeRow(nodeKey{node.namespace, formatMarkerName(node.node, firstDropSuffix)}, nodeRow{lastDropMicros: toMicros(now)})
	}
	b.droppedCount += count
	b.dropTotals[node] = nodeRow{droppedCount: b.dropTotals[node].droppedCount + count, lastDropMicros: toMicros(now)}
	b.mergeNodeRow(node, b.dropTotals[node])
}

func (b *buffer) mergeNodeRow(node nodeKey, update nodeRow) {
	b.pending.nodes[node] = b.pending.nodes[node].merge(update)
}

// markHeartbeat makes the next batch update seen_s and the watermark of each node that has joined or has an open attempt.
func (b *buffer) markHeartbeat(now time.Time) {
	markNode := func(node nodeKey) {
		b.mergeNodeRow(node, nodeRow{})
		// A node with pending events may have more in its listener queue, so its watermark stays at the last one received.
		if _, hasEvents := b.pending.watermarks[node]; !hasEvents {
			b.pending.watermarks[node] = nodeRow{lastDropMicros: toMicros(now)}
		}
	}
	for node := range b.joinedNodes {
		markNode(node)
	}
	for key := range b.openAttempts {
		markNode(key.nodeKey)
	}
}

// takeBatch returns the pending batch, or nil if it is empty. Its size counts in usedBytes until it is written.
func (b *buffer) takeBatch() *batch {
	if len(b.pending.nodes) == 0 {
		return nil
	}
	pending := b.pending
	b.pending = newBatch()
	b.takenBatchCount++
	return &pending
}
