package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

func (a *app) newDescribeCommand() *cobra.Command {
	return a.newJobCommand(&cobra.Command{
		Use:     "describe JOB",
		Short:   "Show a job's settings, triggers, shards and requests",
		Example: "  shardcron describe settle\n  shardcron describe settle --json",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		detail, err := client.Describe(ctx, args[0])
		if err != nil {
			return err
		}
		now := time.Now()
		settings, shards := newSettingsTable(detail, now), newShardsTable(detail, now)
		if detail.Queue && !a.jsonOutput {
			if err := addQueueFields(ctx, client, detail.Name, settings); err != nil {
				return err
			}
			shards = newQueueShardsTable(detail)
		}
		return a.printResult(detail, func() { a.printJobDetail(detail, settings, shards, now) })
	})
}

func (a *app) printJobDetail(d *shardcron.JobDetail, settings, shards *table, now time.Time) {
	a.stdout.printTable(settings)
	a.stdout.printSection("Override", newOverrideTable(d))
	a.stdout.printSection("Triggers", newTriggersTable(d.Triggers, now))
	a.stdout.printSection("Shards", shards)
	a.stdout.printSection("Pending requests", newRequestsTable(d.Requests, now))
}

func newSettingsTable(d *shardcron.JobDetail, now time.Time) *table {
	j, source := d.Definition, "declared by the nodes"
	if d.Stored {
		source = fmt.Sprintf("stored, with the handler %q", d.Handler)
	}
	t := newTable()
	t.addField(cmp.Or(includeIf(d.Queue, "Queue"), "Job"), d.Name)
	t.addField("Description", d.Description)
	t.addField("Group", d.Group)
	t.addField("State", d.Summary)
	t.addField("Unresolved", includeIf(d.Unresolved > 0 && !d.Queue, fmt.Sprintf("%s, the oldest of %s; see: shardcron failures %s",
		textfmt.FormatCount(d.Unresolved, "run"), formatTimeWithAge(d.OldestUnresolved, now), textfmt.QuoteShellArg(d.Name))))
	t.addField("Blocked", includeIf(d.BlockedTicks > 0, textfmt.FormatCount(d.BlockedTicks, "tick")+"; see: shardcron why "+textfmt.QuoteShellArg(d.Name)))
	t.addField("Expires", formatTimeWithAge(d.Expires, now))
	t.addField("Deadline missed", formatTimeWithAge(d.DeadlineMissed, now)+includeIf(d.PastDeadline, "; still incomplete"))
	t.addField("Problem", d.Problem)
	for _, damage := range d.Damage {
		t.addField("Damage", damage)
	}
	for _, pause := range d.Pauses {
		scope := shardcron.Scope{Job: d.Name, Trigger: pause.Trigger, Shard: pause.Shard}
		t.addField("Paused", formatScope(scope)+", since "+formatTimeWithAge(pause.Since, now))
	}
	t.addField("Next", formatTimeWithAge(d.Next, now))
	t.addField("Last success", formatTimeWithAge(d.LastSuccess, now))
	t.addField("Outcomes", formatCounts(d.Counts))
	t.addField("Source", source)
	t.addField("Version", formatNonZero(d.Version))
	t.addField("Depends on", j.DependsOn)
	t.addField("Waits for", strings.Join(j.WaitFor, ", "))
	t.addField("Dependents", strings.Join(d.Dependents, ", "))
	t.addField("Param", j.Param)
	t.addField("Data", formatKeyValues(j.Data))
	t.addField("Misfire", j.Misfire.String()+includeIf(j.MisfireThreshold > 0, ", after "+j.MisfireThreshold.String()))
	t.addField("Delivery", j.Delivery.String())
	t.addField("Max recoveries", formatNonZero(j.MaxRecoveries))
	t.addField("Timeout", formatNonZero(j.Timeout))
	t.addField("TTL after finished", formatNonZero(j.TTLAfterFinished))
	t.addField("Deadline", formatNonZero(j.Deadline))
	t.addField("Takeover delay", cmp.Or(includeIf(j.TakeoverDelay < 0, "off"), formatNonZero(j.TakeoverDelay)))
	t.addField("Resolve on success", formatNonZero(j.ResolveOnSuccess))
	t.addField("Retries", includeIf(j.Retry.Max > 0, fmt.Sprintf("%d, the first after %s", j.Retry.Max, j.Retry.Wait(1))))
	t.addField("Spread", formatNonZero(j.Spread))
	t.addField("Max concurrent", formatNonZero(j.MaxConcurrent))
	t.addField("Pool", includeIf(j.Pool.Name != "", fmt.Sprintf("%s, with a limit of %d", j.Pool.Name, j.Pool.Limit)))
	t.addField("Broadcast", includeIf(d.Broadcast, "to "+textfmt.FormatCount(d.Shards, "node")))
	t.addField("Strategy", j.Strategy)
	t.addField("Selector", formatKeyValues(j.Selector))
	return t
}

func formatCounts(c job.Counts) string {
	format := func(count int64, outcome job.Outcome) string {
		return includeIf(count > 0, fmt.Sprintf("%d %s", count, outcome))
	}
	return joinNonEmpty(format(c.Succeeded, job.Succeeded), format(c.Failed, job.Failed), format(c.Coalesced, job.Coalesced),
		format(c.Skipped, job.Skipped), format(c.Interrupted, job.Interrupted), format(c.Abandoned, job.Abandoned))
}

func newOverrideTable(d *shardcron.JobDetail) *table {
	t := newTable("SETTING", "DECLARED", "OVERRIDE")
	for _, difference := range d.Differences {
		t.addRow(difference.Field, cmp.Or(difference.Declared, "(none)"), cmp.Or(difference.Override, "(none)"))
	}
	return t
}

func newTriggersTable(triggers []shardcron.TriggerStatus, now time.Time) *table {
	t := newTable("TRIGGER", "STATE", "CRON", "NEXT", "DATA", "SCHEDULE")
	for _, trigger := range triggers {
		next := "never"
		if len(trigger.Next) > 0 {
			next = formatRelativeTime(trigger.Next[0], now)
		}
		t.addRow(trigger.Name, includeIf(trigger.Paused, "paused"), trigger.Cron, next, formatKeyValues(trigger.Data), trigger.Description)
	}
	return t
}

func newShardsTable(d *shardcron.JobDetail, now time.Time) *table {
	t := newTable("SHARD", "PARAM", "STATE", "NODE", "LAST", "NOTE")
	for _, s := range d.ShardStates {
		note := joinNonEmpty(includeIf(s.NodeGone, "its node has left"), includeIf(s.Moving, "moving"),
			includeIf(!s.OverdueSince.IsZero(), "due "+formatRelativeTime(s.OverdueSince, now)))
		if s.Flight != nil {
			note = joinNonEmpty(note, formatRunNote(s.Flight, now))
		}
		role := includeIf(s.Shard == job.AfterHook && hasFormat1Dependents(d), "starts the dependent jobs")
		note = joinNonEmpty(note, s.Last.Reason, role)
		t.addRow(job.FormatShard(s.Shard), s.Param, s.State, nodeid.Shorten(s.Node), formatLastRun(s.Last, now), note)
	}
	return t
}

func formatLastRun(last status.LastRun, now time.Time) string {
	return includeIf(!last.Scheduled.IsZero(), string(last.Outcome)+" "+formatRelativeTime(last.Scheduled, now)+includeIf(last.Overran, " (overran)"))
}

func newRequestsTable(tickets []shardcron.Ticket, now time.Time) *table {
	t := newTable("REQUEST", "STATE", "CAUSE", "SCHEDULED", "QUEUED", "SHARDS", "DATA")
	for _, ticket := range tickets {
		t.addRow(ticket.ID, includeIf(ticket.Withdrawn, "withdrawn"), ticket.Cause, formatLocalTime(ticket.Scheduled),
			formatRelativeTime(ticket.Created, now), formatShards(ticket.Shards), formatKeyValues(ticket.Data))
	}
	return t
}
