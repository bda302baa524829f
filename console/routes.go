package console

// listRoutes returns every operation of the API.
func (s *apiServer) listRoutes() []route {
	client := s.client
	return []route{
		newReadRoute("GET session", "session", s.getSession, "The authenticated user and this console's configuration."),
		newReadRoute("GET openapi.json", "openAPI", s.getOpenAPIDocument, "This document."),
		newReadRoute("GET overview", "overview", s.getOverview, "Counts, the jobs that need attention, and the next to fire."),
		newReadRoute("GET skipped", "skipped", wrapGetter(s.skipsCache.getValue), "The last day's skipped and coalesced runs, by job."),
		newReadRoute("GET health", "health", s.checkHealth, "Whether etcd and the history database respond."),
		newReadRoute("GET running", "listRunning", s.listRunning, "The runs in flight: stuck ones first, then by oldest tick."),

		newReadRoute("GET jobs", "listJobs", s.listJobs, "A page of jobs, sorted by name."),
		newWriteRoute("POST jobs", "createJobs", wrapBatchWrite(client.CreateJobs), "Create stored jobs with new names.").
			withBulkLimits(jobsBodyLimits),
		newWriteRoute("PUT jobs", "putJobs", wrapBatchWrite(client.PutJobs), "Create stored jobs, or replace any version.").
			withBulkLimits(jobsBodyLimits),
		newWriteRoute("DELETE jobs", "deleteJobs", s.deleteJobs, "Delete several jobs.").withBulkLimits(jobsBodyLimits),
		newReadRoute("POST preview", "preview", previewJob, "Validate a job and return its next ticks, storing nothing."),

		newReadRoute("GET jobs/{name}", "describeJob", s.describeJob, "A job's definition, triggers, shards and requests."),
		newWriteRoute("PUT jobs/{name}", "replaceJob", s.replaceJob, "Replace a stored job."),
		newWriteRoute("DELETE jobs/{name}", "deleteJob", s.deleteJob, "Delete a job that no live node declares."),
		newReadRoute("GET jobs/{name}/why", "why", s.explainJob, "Why a job is or is not running, and what to do."),
		newReadRoute("GET jobs/{name}/ticks", "recentTicks", s.listRecentTicks, "The latest ticks' outcomes in etcd, newest first."),
		newReadRoute("GET jobs/{name}/grid", "grid", s.getGrid, "A page of shards by ticks, from etcd and the history together."),
		newReadRoute("GET jobs/{name}/tick", "describeTick", s.describeTick, "One tick or run, by its name or key."),
		newWriteRoute("PUT jobs/{name}/override", "override", s.putOverride, "Replace the whole override of a job that code declares."),
		newWriteRoute("DELETE jobs/{name}/override", "resetOverride", s.resetOverride, "Return a job to what code declares."),
		newWriteRoute("PUT jobs/{name}/triggers", "reschedule", s.putTrigger, "Add a trigger, or replace the one of the same name."),
		newWriteRoute("DELETE jobs/{name}/triggers", "unschedule", s.deleteTrigger, "Remove a trigger."),

		newWriteRoute("POST jobs/{name}/trigger", "trigger", wrapEnqueue(client.Trigger), "Queue a run now."),
		newWriteRoute("POST jobs/{name}/rerun", "rerun", wrapEnqueue(client.Rerun), "Queue a past tick again."),
		newWriteRoute("POST jobs/{name}/backfill", "backfill", s.backfillJob, "Queue each tick of a time range."),
		newReadRoute("GET jobs/{name}/replies", "wait", s.waitForReplies, "Wait for every shard's outcome of requests."),
		newWriteRoute("POST jobs/{name}/withdraw", "withdraw", s.withdrawRequests, "Make shards skip pending requests."),
		newWriteRoute("POST jobs/{name}/interrupt", "interrupt", s.interruptRuns, "Cancel runs in flight."),
		newWriteRoute("POST jobs/{name}/pause", "pauseJob", wrapJobPause(client.Pause), "Pause a job, or one trigger or shard of it."),
		newWriteRoute("POST jobs/{name}/resume", "resumeJob", wrapJobPause(client.Resume), "End the pause with the same scope."),
		newWriteRoute("POST groups/{name}/pause", "pauseGroup", wrapGroupPause(client.Pause), "Pause the jobs of a group."),
		newWriteRoute("POST groups/{name}/resume", "resumeGroup", wrapGroupPause(client.Resume), "Resume the jobs of a group."),

		newReadRoute("GET failures", "listFailures", s.listFailures, "A page of unresolved runs, as ranges of ticks and shards."),
		newWriteRoute("POST jobs/{name}/failures/rerun", "rerunFailures", s.rerunFailures, "Rerun the selected unresolved runs."),
		newWriteRoute("POST jobs/{name}/failures/acknowledge", "acknowledgeFailures", s.acknowledgeFailures, "Resolve runs without a rerun."),
		newReadRoute("GET jobs/{name}/verify", "verifyTicks", s.verifyTicks, "Whether every shard succeeded at every tick of a time range."),

		newReadRoute("GET pipeline", "getPipeline", s.getPipeline, "The jobs that depend on each other, with the state of each at one tick."),
		newReadRoute("GET jobs/{name}/results", "getResults", s.getResults, "The results that a job stored at one tick."),
		newReadRoute("GET pools", "listPools", wrapGetter(s.poolsCache.getValue), "The pools, with the runs that hold or wait for a permit."),

		newReadRoute("GET queues", "listQueues", wrapGetter(s.queuesCache.getValue), "The task queues, with their depth, lateness and failures."),
		newReadRoute("GET queues/{name}/tasks", "listTasks", s.listTasks, "A page of pending and failed tasks, sorted by id."),
		newReadRoute("GET queues/{name}/task", "getTask", s.getTask, "One pending or failed task."),
		newWriteRoute("POST queues/{name}/tasks", "enqueueTasks", s.enqueueTasks, "Enqueue tasks.").withBulkLimits(jobsBodyLimits),
		newWriteRoute("POST queues/{name}/tasks/cancel", "cancelTasks", wrapTaskEdit(client.CancelTasks), "Delete pending or failed tasks.").
			withBulkLimits(jobsBodyLimits),
		newWriteRoute("POST queues/{name}/tasks/retry", "retryTasks", wrapTaskEdit(client.RetryTasks), "Make failed tasks due now.").
			withBulkLimits(jobsBodyLimits),

		newReadRoute("GET nodes", "listNodes", s.listNodes, "The live nodes with their shards."),
		newWriteRoute("POST nodes/{name}/drain", "drain", wrapDrain(client.Drain), "Move a node's shards away, by its id or unique name."),
		newWriteRoute("POST nodes/{name}/undrain", "undrain", wrapDrain(client.Undrain), "Let a drained node own shards again."),

		newReadRoute("GET doctor", "doctor", wrapGetter(client.Doctor), "Check etcd, the nodes' clocks and the jobs."),
		newReadRoute("GET space", "space", wrapGetter(client.Space), "The size and quota of etcd's database."),
		newWriteRoute("POST upgrade", "upgradeFormat", s.upgradeFormat, "Raise the stored format, after which older releases cannot join."),
		// A dump contains the handlers' checkpoints, which read-only users must not see, so it is a write route.
		newWriteRoute("GET dump", "dump", s.dumpNamespace, "The whole namespace, to restore from.").withBulkLimits(dumpBodyLimits),
		newWriteRoute("POST restore", "restore", s.restoreNamespace, "Write a dump into an empty namespace.").withBulkLimits(dumpBodyLimits),

		s.requireHistory(newReadRoute("GET history/runs", "listRuns", s.listRuns, "A page of attempts and passed ticks, latest first.")),
		s.requireHistory(newReadRoute("GET history/runs/{name}", "getRun", wrapGetterByName(s.history.Run), "One record and its output, by id.")),
		s.requireHistory(newReadRoute("GET history/moves", "listMoves", s.listMoves, "A page of changes of owner, latest first.")),
		s.requireHistory(newReadRoute("GET history/dropped", "dropped", wrapGetter(s.getDrops), "Where records may be missing.")),
		s.requireHistory(newReadRoute("GET jobs/{name}/durations", "durations", s.listDurations, "Run durations by tick, in nanoseconds.")),
	}
}
