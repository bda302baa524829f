package console

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
)

type describeQuery struct {
	Brief bool `json:"brief,omitempty" jsonschema:"Leaves shard_states and replies empty, which are large for a job with many shards."`
}

func (s *apiServer) describeJob(req *request, query describeQuery) (*shardcron.JobDetail, error) {
	detail, err := s.client.Describe(req.ctx, req.name)
	if err == nil && query.Brief {
		detail.ShardStates = detail.ShardStates[:0]
		detail.Replies = detail.Replies[:0]
	}
	return detail, err
}

type explainQuery struct {
	Brief bool `json:"brief,omitempty" jsonschema:"Skips the search for a failing node, which reads the whole namespace."`
}

func (s *apiServer) explainJob(req *request, query explainQuery) (*shardcron.Explanation, error) {
	if query.Brief {
		return s.client.WhyBrief(req.ctx, req.name)
	}
	return s.client.Why(req.ctx, req.name)
}

type ticksQuery struct {
	Limit int `json:"limit,omitempty" jsonschema:"20 by default, at most 500."`
}

func (s *apiServer) listRecentTicks(req *request, query ticksQuery) (itemList[shardcron.TickStatus], error) {
	ticks, err := s.client.RecentTicks(req.ctx, req.name, query.Limit)
	return itemList[shardcron.TickStatus]{ticks}, err
}

// wrapEnqueue adapts Client.Trigger or Client.Rerun.
func wrapEnqueue[In any](enqueue func(context.Context, string, In) (shardcron.Ticket, error)) handlerFunc[In, shardcron.Ticket] {
	return func(req *request, options In) (shardcron.Ticket, error) {
		ticket, err := enqueue(req.ctx, req.name, options)
		req.addAuditAttrs(slog.String("tick", ticket.Tick), slog.Any("shards", ticket.Shards))
		return ticket, err
	}
}

type ticketList = itemList[shardcron.Ticket]

func (s *apiServer) backfillJob(req *request, options shardcron.BackfillOptions) (ticketList, error) {
	tickets, err := s.client.Backfill(req.ctx, req.name, options)
	req.addAuditAttrs(slog.Time("since", options.From), slog.Time("until", options.To), slog.Int("ticks", len(tickets)),
		slog.Bool("only_incomplete", options.OnlyIncomplete))
	return ticketList{cloneNonNil(tickets)}, err
}

type repliesQuery struct {
	TicketIDs      []int64 `json:"id" jsonschema:"A ticket's id. Repeat it for several."`
	TimeoutSeconds int     `json:"seconds,omitempty" jsonschema:"How long to wait: 20 by default, at most 25."`
}

type replyList struct {
	Items      []shardcron.Reply `json:"items"`
	PendingIDs []int64           `json:"pending" jsonschema:"The ids that had no reply before the timeout. Request them again."`
}

func (s *apiServer) waitForReplies(req *request, query repliesQuery) (replyList, error) {
	if len(query.TicketIDs) == 0 || query.TimeoutSeconds < 0 || query.TimeoutSeconds > 25 {
		return replyList{}, newBadRequestError("id is required, and seconds must be from 1 to 25")
	}
	ctx, cancel := context.WithTimeout(req.ctx, time.Duration(cmp.Or(query.TimeoutSeconds, 20))*time.Second)
	defer cancel()
	var tickets []shardcron.Ticket
	for _, id := range query.TicketIDs {
		tickets = append(tickets, shardcron.Ticket{Job: req.name, ID: id})
	}
	list := replyList{Items: []shardcron.Reply{}, PendingIDs: query.TicketIDs}
	err := s.client.WaitAll(ctx, tickets, func(reply shardcron.Reply) {
		list.Items = append(list.Items, reply)
		list.PendingIDs = slices.DeleteFunc(list.PendingIDs, func(id int64) bool { return id == reply.Ticket.ID })
	})
	if ctx.Err() != nil {
		return list, nil
	}
	return list, err
}

type withdrawInput struct {
	TicketIDs []int64 `json:"ids,omitempty" jsonschema:"Ticket ids. An empty list means all of the job's pending requests."`
}

func (s *apiServer) withdrawRequests(req *request, input withdrawInput) (ticketList, error) {
	tickets, err := s.client.Withdraw(req.ctx, req.name, input.TicketIDs...)
	req.addAuditAttrs(slog.Int("requests", len(tickets)))
	return ticketList{cloneNonNil(tickets)}, err
}

type interruptInput struct {
	RunKeys []string `json:"keys,omitempty" jsonschema:"Run keys. An empty list means all of the job's runs in flight."`
}

func (s *apiServer) interruptRuns(req *request, input interruptInput) (itemList[shardcron.Interruption], error) {
	runs, err := s.client.Interrupt(req.ctx, req.name, input.RunKeys...)
	req.addAuditAttrs(newTruncatedListAttr("keys", input.RunKeys), slog.Int("runs", len(runs)))
	return itemList[shardcron.Interruption]{runs}, err
}

type pauseInput struct {
	Trigger string `json:"trigger,omitempty"`
	Shard   *int   `json:"shard,omitempty"`
}

type pauseResponse struct {
	ChangedJobs []string `json:"changed" jsonschema:"The jobs whose pause state changed."`
}

// pauseFunc is Client.Pause or Client.Resume.
type pauseFunc func(context.Context, shardcron.Scope) ([]string, error)

func wrapJobPause(setPaused pauseFunc) handlerFunc[pauseInput, pauseResponse] {
	return func(req *request, input pauseInput) (pauseResponse, error) {
		if input.Trigger != "" {
			req.addAuditAttrs(newTruncatedAttr("trigger", input.Trigger))
		}
		if input.Shard != nil {
			req.addAuditAttrs(slog.Int("shard", *input.Shard))
		}
		jobNames, err := setPaused(req.ctx, shardcron.Scope{Job: req.name, Trigger: input.Trigger, Shard: input.Shard})
		return pauseResponse{cloneNonNil(jobNames)}, err
	}
}

func wrapGroupPause(setPaused pauseFunc) handlerFunc[empty, pauseResponse] {
	return func(req *request, _ empty) (pauseResponse, error) {
		jobNames, err := setPaused(req.ctx, shardcron.Scope{Group: req.name})
		req.addAuditAttrs(slog.Int("count", len(jobNames)))
		req.partialResult = fmt.Sprintf(" Jobs that are known to have changed: %d. Repeat the action for the rest.", len(jobNames))
		return pauseResponse{cloneNonNil(jobNames)}, err
	}
}
