package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// checkpointFormat encodes the fence, a sequence number and the shard, so that a shard's checkpoints sort in write order.
const checkpointFormat = "checkpoint %019d %019d %d"

// SaveCheckpoint saves a checkpoint that identifies its writer, and records it.
func (o *Observer) SaveCheckpoint(ctx context.Context, run job.Run) error {
	checkpoint := fmt.Sprintf(checkpointFormat, run.Fence, o.saveCount.Add(1), run.Shard)
	err := run.SaveCheckpoint(ctx, []byte(checkpoint))
	if err == nil {
		o.Record(Observation{Kind: CheckpointSaved, Process: o.Process, At: time.Now(), Run: &run, Text: checkpoint})
	}
	return err
}

// LoadCheckpoint reads and records the checkpoint of a job that saves only through [Observer.SaveCheckpoint].
func (o *Observer) LoadCheckpoint(ctx context.Context, run job.Run) error {
	requestTime := time.Now()
	checkpoint, err := run.Checkpoint(ctx)
	if err == nil {
		o.Record(Observation{Kind: CheckpointLoaded, Process: o.Process, At: requestTime, Run: &run, Text: string(checkpoint)})
	}
	return err
}

// checkCheckpointReads checks that an owner reads nothing older than the last acknowledged save, and nothing of another shard epoch.
func (c *checker) checkCheckpointReads(j *jobHistory) {
	if c.Records.Partial || j.wasDeleted {
		return
	}
	type epochShard struct {
		epoch int64
		shard int
	}
	makeKey := func(fence int64, shard int) epochShard {
		return epochShard{j.plans[max(0, j.findGrantingPlan(fence))].ShardEpoch, shard}
	}
	lastSaved := map[epochShard]string{}
	for _, o := range j.checkpointOps {
		fence, shard := o.Run.Fence, o.Run.Shard
		key := makeKey(fence, shard)
		if o.Kind == CheckpointSaved {
			lastSaved[key] = max(lastSaved[key], o.Text)
			continue
		}
		// A stale owner may read any value, because its writes are rejected.
		if _, isStale := c.findStaleLeaseEnd(o.Process, o.At); isStale || j.wasCancelled(o.Process, o.Run) {
			continue
		}
		_, _ = fmt.Sscanf(o.Text, checkpointFormat, &fence, new(int64), &shard) // an empty checkpoint leaves both unchanged
		if o.Text < lastSaved[key] || makeKey(fence, shard) != key {
			c.addViolation(Checkpoints, j.name, "%s on %s read %q after %q was saved", formatRun(o.Run), o.Process, o.Text, lastSaved[key])
		}
	}
}

func (j *jobHistory) wasCancelled(process string, run *job.Run) bool {
	return slices.ContainsFunc(j.callsByTick[parseTickName(run)], func(c *call) bool {
		return c.process == process && c.Shard == run.Shard && c.Fence == run.Fence && c.activeUntil.Before(c.end)
	})
}

// checkCheckpointWrite checks that the shard's live owner wrote a checkpoint, and did not overwrite a newer one.
func (c *checker) checkCheckpointWrite(w Write, liveKeys map[string]Write) {
	name, _, found := parseKey(w.Key, checkpointsDir)
	if !found || c.Records.Partial || !strings.HasPrefix(w.Value, "checkpoint ") {
		return
	}
	var fence int64
	var shard int
	_, err := fmt.Sscanf(w.Value, checkpointFormat, &fence, new(int64), &shard)
	plan := c.ensureJob(name).lastPlan
	if err != nil || w.Value < liveKeys[w.Key].Value || plan == nil || !slices.ContainsFunc(plan.Slots, func(slot state.Slot) bool {
		_, isOwnerLive := liveKeys[nodesDir+slot.Owner]
		return slot.Shard == shard && slot.Fence == fence && isOwnerLive
	}) {
		c.addViolation(FencedWrites, name, "revision %d stores a stale checkpoint of shard %d, fence %d", w.Revision, shard, fence)
	}
}
