package shardcron

import "context"

// ListFailures returns a page of unresolved runs: those whose latest executed attempt failed, was abandoned or was interrupted, and
// those skipped because a Before hook failed. A run stays unresolved until a rerun of its Key succeeds or it is acknowledged.
func (c *Client) ListFailures(ctx context.Context, options ListFailuresOptions) (FailurePage, error) {
	return c.admin.ListFailures(ctx, options)
}

// RerunFailures reruns the selected unresolved runs of a job, however many, oldest first. It returns once that is stored; the
// leader then feeds the job's queue. A run whose rerun is pending is not queued again. Each [Failure] has RerunQueued set
// until its rerun ends, and [Client.Withdraw] with no IDs cancels them all.
func (c *Client) RerunFailures(ctx context.Context, name string, options RerunFailuresOptions) (RerunSummary, error) {
	return c.admin.RerunFailures(ctx, name, options)
}

// AcknowledgeFailures resolves the selected unresolved runs of a job without running them, and returns their number.
// [Client.VerifyTicks] still reports them, since they did not succeed.
func (c *Client) AcknowledgeFailures(ctx context.Context, name string, options AcknowledgeOptions) (int64, error) {
	return c.admin.AcknowledgeFailures(ctx, name, options)
}

// VerifyTicks reports whether every shard succeeded at every scheduled tick of a time range, and lists the runs that did not or
// whose outcome is not known. A range with no tick gives [ErrNotFound].
func (c *Client) VerifyTicks(ctx context.Context, name string, options VerifyOptions) (Verification, error) {
	return c.admin.VerifyTicks(ctx, name, options)
}

// UpgradeFormat raises the namespace to the latest stored format, after which older releases refuse to join. It gives
// [ErrConflict], naming the nodes, while any of an older release is live. The leader does the same after an hour without one.
func (c *Client) UpgradeFormat(ctx context.Context) (Upgrade, error) {
	return c.admin.UpgradeFormat(ctx)
}
