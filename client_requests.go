package shardcron

import "context"

// Trigger queues a run now. The request is kept while the job is busy or no node is up, and
// runs even if the job is paused. A full queue gives [ErrQueueFull].
func (c *Client) Trigger(ctx context.Context, name string, options TriggerOptions) (Ticket, error) {
	return c.admin.TriggerRun(ctx, name, options)
}

// Rerun queues one past tick again. Its runs have the original Key and Scheduled, and are
// marked Recovered. They use the job's current definition.
func (c *Client) Rerun(ctx context.Context, name string, options RerunOptions) (Ticket, error) {
	return c.admin.RerunTick(ctx, name, options)
}

// Backfill queues a [Client.Rerun] of each tick in a time range, oldest first, whether or not
// it ran before. The range may begin before the job did. After a partial failure, it also
// returns the tickets that are queued.
func (c *Client) Backfill(ctx context.Context, name string, options BackfillOptions) ([]Ticket, error) {
	return c.admin.BackfillTicks(ctx, name, options)
}

// Wait returns every shard's outcome for a request, once all have finalized it. A failed run is
// not an error: see [Reply.Succeeded]. It retries through outages of etcd, and ending ctx leaves the
// request queued. If the job is deleted first it gives [ErrNotFound].
func (c *Client) Wait(ctx context.Context, ticket Ticket) (Reply, error) {
	var reply Reply
	err := c.WaitAll(ctx, []Ticket{ticket}, func(r Reply) { reply = r })
	return reply, err
}

// WaitAll is [Client.Wait] for many requests, job by job. It calls onReply with each reply as
// it comes, on the caller's goroutine.
func (c *Client) WaitAll(ctx context.Context, tickets []Ticket, onReply func(Reply)) error {
	return c.admin.WaitForReplies(ctx, tickets, onReply)
}

// Withdraw has the shards that have not started them skip the pending requests with the given
// [Ticket.ID] values, or with none all of the job's. It returns those that it withdrew.
func (c *Client) Withdraw(ctx context.Context, name string, ids ...int64) ([]Ticket, error) {
	return c.admin.WithdrawRequests(ctx, name, ids)
}

// Interrupt cancels a job's runs with the given [Run.Key] values, or with none all that are in
// flight, with the cause [ErrInterrupted]. It waits a few seconds to see them end, and returns
// those that it found. If there are none it gives [ErrNotFound].
func (c *Client) Interrupt(ctx context.Context, name string, keys ...string) ([]Interruption, error) {
	return c.admin.InterruptRuns(ctx, name, keys)
}
