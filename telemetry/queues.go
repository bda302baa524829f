package telemetry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/shardcron/shardcron"
)

// readQueues returns at most maxCount queues: those that need attention first, then the deepest. If the read fails it returns
// none, so that their series are absent and not zero.
func readQueues(ctx context.Context, reader clusterReader, jobs []shardcron.JobStatus, maxCount int) []shardcron.QueueStatus {
	if !slices.ContainsFunc(jobs, func(j shardcron.JobStatus) bool { return j.Queue }) {
		return nil
	}
	queues, err := reader.ListQueues(ctx)
	if err != nil {
		return nil
	}
	slices.SortStableFunc(queues, func(a, b shardcron.QueueStatus) int {
		return cmp.Or(getSeriesPriority(&b.Job)-getSeriesPriority(&a.Job), cmp.Compare(b.Depth, a.Depth))
	})
	return queues[:min(len(queues), maxCount)]
}

func (out metricWriter) writeQueueStatus(q *shardcron.QueueStatus) {
	writeQueueGauge := func(name, help string, value float64) {
		out.writeLabeledGauge(name, help, value, "queue", strings.ToValidUTF8(q.Name, "\uFFFD"))
	}
	writeQueueGauge("shardcron_queue_pending_tasks", "Tasks that have a run to come or under way.", float64(q.Depth))
	writeQueueGauge("shardcron_queue_failed_tasks", "Tasks that need a retry or a cancellation.", float64(q.Failed))
	writeQueueGauge("shardcron_queue_max_tasks", "Pending and failed tasks at which the queue is full.", float64(q.MaxTasks))
	writeQueueGauge("shardcron_queue_backlog_tasks", "Due tasks that have not started.", float64(q.Backlog))
	writeQueueGauge("shardcron_queue_lateness_seconds", "How long the oldest waiting task has been due, or 0.", q.Lateness.Seconds())
}
