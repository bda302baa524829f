package shardcron

import (
	"context"

	"github.com/shardcron/shardcron/internal/admin"
)

// CreateJobs stores jobs, each of which names a [Job.Handler] that nodes offer. A name that is
// taken gives [ErrExists], or [ErrDeclared] if code declares it.
//
// Like the other bulk calls, it validates all jobs before it writes any, and then writes about a
// hundred to a transaction. After a partial failure, the error names the last job written.
func (c *Client) CreateJobs(ctx context.Context, jobs ...Job) error {
	return c.admin.StoreJobs(ctx, jobs, admin.Create, AnyVersion)
}

// PutJobs creates stored jobs or replaces them regardless of version, for a caller that owns
// their definitions. Progress and pauses are kept, and an unchanged job is not written.
func (c *Client) PutJobs(ctx context.Context, jobs ...Job) error {
	return c.admin.StoreJobs(ctx, jobs, admin.CreateOrReplace, AnyVersion)
}

// ReplaceJob replaces a stored job, keeping its progress and pauses. version is the
// [JobStatus.Version] that the caller read, or [AnyVersion]; a stale one gives [ErrConflict].
func (c *Client) ReplaceJob(ctx context.Context, j Job, version int64) error {
	return c.admin.StoreJobs(ctx, []Job{j}, admin.Replace, version)
}

// DeleteJobs has the leader remove jobs, with their progress, checkpoints and requests, once
// their runs in flight have ended. A job that a live node declares gives [ErrDeclared], and an
// unknown name [ErrNotFound]; nothing is deleted then.
func (c *Client) DeleteJobs(ctx context.Context, names ...string) error {
	_, err := c.admin.DeleteJobs(ctx, names, false)
	return err
}

// DeleteExistingJobs is [Client.DeleteJobs], but skips a name that no job has. It returns the sorted names of the jobs whose
// deletion this call began, also with an error.
func (c *Client) DeleteExistingJobs(ctx context.Context, names ...string) (deleted []string, err error) {
	return c.admin.DeleteJobs(ctx, names, true)
}

// Reschedule adds a trigger or replaces the one of the same name; with no name, the one that
// [Job.Cron] stands for. A declared job is changed through its override. version is as for
// [Client.ReplaceJob].
func (c *Client) Reschedule(ctx context.Context, name string, trigger Trigger, version int64) error {
	return c.admin.PutTrigger(ctx, name, trigger, version)
}

// Unschedule removes a trigger, in the manner of [Client.Reschedule]. A job that is left with
// none stays, and runs on request.
func (c *Client) Unschedule(ctx context.Context, name, trigger string, version int64) error {
	return c.admin.DeleteTrigger(ctx, name, trigger, version)
}

// Override replaces the whole override of a job that code declares. It outlives deploys, and
// [JobDetail.Differences] shows what it changes. version is as for [Client.ReplaceJob].
func (c *Client) Override(ctx context.Context, name string, override Override, version int64) error {
	return c.admin.SetOverride(ctx, name, override, version)
}

// ResetOverride returns a job to what code declares. version is as for [Client.ReplaceJob].
func (c *Client) ResetOverride(ctx context.Context, name string, version int64) error {
	return c.admin.SetOverride(ctx, name, Override{}, version)
}

// Pause has ticks counted as skipped until [Client.Resume], across restarts and deploys. Runs
// in flight finish, and manual runs and reruns still start. It returns the names of the jobs
// that were not already paused with this scope.
func (c *Client) Pause(ctx context.Context, scope Scope) (changed []string, err error) {
	return c.admin.SetPaused(ctx, scope, true)
}

// Resume ends the pause with the same scope, and returns the names of the jobs that had one.
// Resuming a job leaves the pauses of its single triggers and shards.
func (c *Client) Resume(ctx context.Context, scope Scope) (changed []string, err error) {
	return c.admin.SetPaused(ctx, scope, false)
}

// Drain has a node's shards moved away as their runs end, and keeps new ones off it, until
// [Client.Undrain] or until it rejoins. node is an id, whole or up to the first group of its
// UUID, or a name that only one node has. It returns the id.
func (c *Client) Drain(ctx context.Context, node string) (id string, err error) {
	return c.admin.SetDrained(ctx, node, true)
}

// Undrain lets a drained node take shards again.
func (c *Client) Undrain(ctx context.Context, node string) (id string, err error) {
	return c.admin.SetDrained(ctx, node, false)
}
