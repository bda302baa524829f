package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

type triggerFlags struct {
	values         job.Trigger
	at, start, end string
	zone           zoneValue
}

func (a *app) newRescheduleCommand() *cobra.Command {
	var f triggerFlags
	cmd := &cobra.Command{
		Use:   "reschedule JOB",
		Short: "Change or add one of a job's triggers",
		Long: `Change a trigger's schedule, or add a trigger. It keeps its zone, bounds, exclusions and data
unless they are given. A job that the nodes declare is changed through its override.`,
		Example: `  shardcron reschedule settle --cron "0 30 2 * * ?"
  shardcron reschedule settle --trigger year-end --at "2027-12-31 23:00" --time-zone Asia/Shanghai`,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.values.Name, "trigger", "", "the trigger's `name`, if the job has several or this is to be a new one")
	flags.StringVar(&f.values.Cron, "cron", "", "fire on this crontab or Quartz `expression`")
	addDurationFlag(flags, &f.values.Every, "every", 0, "fire at this interval")
	flags.StringVar(&f.at, "at", "", "fire once, at this `time`")
	flags.IntVar(&f.values.Count, "count", 0, "end --every after this many ticks")
	flags.StringVar(&f.start, "start", "", "fire from this `time` on")
	flags.StringVar(&f.end, "end", "", "fire up to this `time`, or through this day")
	flags.Var(&f.zone, "time-zone", "the zone of the trigger, and of the times given here")
	addKeyValueFlag(flags, &f.values.Data, "data", "the trigger's data, replacing its current data")
	cmd.MarkFlagsOneRequired("cron", "every", "at")
	cmd.MarkFlagsMutuallyExclusive("cron", "every", "at")
	edit := func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error {
		trigger, err := f.buildTrigger(&d.Definition)
		if err != nil {
			return err
		}
		return client.Reschedule(ctx, d.Name, trigger, version)
	}
	return a.newEditingCommand(cmd, "Rescheduled %s.", edit)
}

// buildTrigger returns the selected trigger of j with the flags applied.
func (f *triggerFlags) buildTrigger(j *job.Job) (job.Trigger, error) {
	name, err := resolveTriggerName(j, f.values.Name)
	if err != nil {
		return job.Trigger{}, err
	}
	t, _ := job.FindTrigger(j.Triggers, name)
	t.Name = name
	t.Cron = f.values.Cron
	t.Every = f.values.Every
	t.Count = f.values.Count
	t.TimeZone = cmp.Or(f.zone.name, t.TimeZone)
	if f.values.Data != nil {
		t.Data = f.values.Data
	}
	zone, err := schedule.LoadZone(cmp.Or(t.TimeZone, j.TimeZone))
	if err != nil {
		return t, err
	}
	parser := newTimeParser(zone, f.zone)
	if t.At, err = parser.parseFlag("--at", f.at, false); err != nil {
		return t, err
	}
	if f.at != "" && t.At.Before(parser.now) {
		return t, newUsageError("--at %q is in the past; to run the job now: shardcron trigger %s", f.at, textfmt.QuoteShellArg(j.Name))
	}
	start, startErr := parser.parseFlag("--start", f.start, false)
	end, endErr := parser.parseFlag("--end", f.end, true)
	t.Start = cmp.Or(start, t.Start)
	t.End = cmp.Or(end, t.End)
	return t, cmp.Or(startErr, endErr)
}

// resolveTriggerName defaults name to the only trigger of j, so that omitting --trigger does not add a second one.
func resolveTriggerName(j *job.Job, name string) (string, error) {
	switch triggers := j.AllTriggers(); {
	case name != "":
		return name, nil
	case len(triggers) == 0:
		return job.DefaultTrigger, nil
	case len(triggers) == 1:
		return triggers[0].Name, nil
	default:
		return "", newUsageError("job %q has several triggers; specify one with --trigger: %s", j.Name,
			joinNonEmpty(mapToStrings(triggers, func(t job.Trigger) string { return fmt.Sprintf("%q", t.Name) })...))
	}
}

func (a *app) newUnscheduleCommand() *cobra.Command {
	var trigger string
	cmd := &cobra.Command{
		Use:     "unschedule JOB",
		Short:   "Remove one of a job's triggers",
		Long:    "Remove a trigger. A job that is left with none stays, and runs on request.",
		Example: "  shardcron unschedule settle --trigger year-end",
	}
	cmd.Flags().StringVar(&trigger, "trigger", "", "the trigger's `name`, if the job has several")
	edit := func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error {
		name, err := resolveTriggerName(&d.Definition, trigger)
		if err != nil {
			return err
		}
		return client.Unschedule(ctx, d.Name, name, version)
	}
	return a.newEditingCommand(cmd, "Removed the trigger of %s.", edit)
}
