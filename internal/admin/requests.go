package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// requestBuilder returns the requests to enqueue. One that has no Shards gets those of the command.
type requestBuilder func(now time.Time) ([]state.Request, error)

// TriggerRun enqueues a manual run.
func (a *Admin) TriggerRun(ctx context.Context, name string, options job.TriggerOptions) (status.Ticket, error) {
	return getOnlyTicket(a.enqueueRequests(ctx, name, options.Shards, func(now time.Time) ([]state.Request, error) {
		id := uuid.NewString()
		return []state.Request{{ID: id, Cause: job.CauseManual, Tick: state.FormatManualTickName(name, id), Scheduled: now.UnixMilli(), Data: options.Data}}, nil
	}))
}

func getOnlyTicket(tickets []status.Ticket, err error) (status.Ticket, error) {
	if err != nil {
		return status.Ticket{}, err
	}
	return tickets[0], nil
}

// enqueueRequests enqueues the requests of build in order, limited to shards if there are any. build is called once, so that a retry
// enqueues no request twice. With an error, it still returns the tickets of the requests that were enqueued.
func (a *Admin) enqueueRequests(ctx context.Context, name string, shards []int, build requestBuilder) (tickets []status.Ticket, err error) {
	var requests []state.Request
	err = retryOnConflict(ctx, func() error {
		snapshot, err := a.planReads.Do(ctx, name, func() (*state.Snapshot, error) { return a.store.ReadPlan(ctx, name) })
		if err != nil {
			return err
		}
		records, err := getMutableJob(snapshot, name, job.AnyVersion)
		if err == nil && records.DesiredDefinition().Queue != nil {
			err = errutil.Errorf(job.ErrInvalid, "%q is a task queue, which has no ticks; enqueue or retry a task", name)
		}
		if err == nil {
			err = checkShards(records.DesiredDefinition(), shards...)
		}
		if err == nil && requests == nil {
			requests, err = build(snapshot.Now)
		}
		if err != nil {
			return err
		}
		for _, request := range requests[len(tickets):] {
			if request.Shards == nil {
				request.Shards = slices.Compact(slices.Sorted(slices.Values(shards)))
			}
			request.Created, request.SettingsRevision = snapshot.Now.UnixMilli(), records.Settings.Revision
			if err := request.Validate(); err != nil {
				return errutil.Errorf(job.ErrInvalid, "job %q: %w", name, err)
			}
			if request.Revision, err = a.store.EnqueueRequest(ctx, name, &request, len(requests)-len(tickets)); err != nil {
				return err
			}
			tickets = append(tickets, inspect.NewTicket(name, request))
		}
		return nil
	})
	if err != nil && len(tickets) > 0 {
		err = fmt.Errorf("after %d of %d requests were queued: %w", len(tickets), len(requests), err)
	}
	return tickets, err
}

// WithdrawRequests marks the pending requests with the given ids, or with none all, as withdrawn. It returns those that it marked.
func (a *Admin) WithdrawRequests(ctx context.Context, name string, ids []int64) ([]status.Ticket, error) {
	snapshot, err := a.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	if records := snapshot.Jobs[name]; len(ids) == 0 && len(records.DecodeErrors) == 0 && !records.Settings.Deleted {
		if err := a.cancelReruns(ctx, records); err != nil {
			return nil, err
		}
		if snapshot, err = a.readJob(ctx, name); err != nil { // the leader may have enqueued more meanwhile
			return nil, err
		}
	}
	pending := snapshot.Jobs[name].Requests
	for _, id := range ids {
		if !slices.ContainsFunc(pending, func(r state.Request) bool { return r.Revision == id }) {
			return nil, errutil.Errorf(job.ErrNotFound, "job %q has no pending request %d", name, id)
		}
	}
	var withdrawn []state.Request // newest first, so that no shard skips ahead to a request that is not marked yet
	for _, request := range slices.Backward(pending) {
		if !request.Withdrawn && (len(ids) == 0 || slices.Contains(ids, request.Revision)) {
			request.Withdrawn = true
			withdrawn = append(withdrawn, request)
		}
	}
	committedCount, err := a.store.UpdateRequests(ctx, name, withdrawn)
	tickets := []status.Ticket{}
	for _, request := range slices.Backward(withdrawn[:committedCount]) {
		tickets = append(tickets, inspect.NewTicket(name, request))
	}
	return tickets, err
}

// WaitForReplies calls onReply, if it is not nil, with the reply to each ticket. It waits for one job at a time, in the order of tickets.
func (a *Admin) WaitForReplies(ctx context.Context, tickets []status.Ticket, onReply func(status.Reply)) error {
	var names []string
	idsByJob := map[string][]int64{}
	for _, ticket := range tickets {
		if idsByJob[ticket.Job] == nil {
			names = append(names, ticket.Job)
		}
		idsByJob[ticket.Job] = append(idsByJob[ticket.Job], ticket.ID)
	}
	if onReply == nil {
		onReply = func(status.Reply) {}
	}
	for _, name := range names {
		if err := a.store.WaitForReplies(ctx, name, idsByJob[name], func(r state.Reply) { onReply(inspect.NewReply(name, r)) }); err != nil {
			return err
		}
	}
	return nil
}
