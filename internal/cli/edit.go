package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// editFunc modifies the job d, on the condition that it is still at version.
type editFunc func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error

// newEditingCommand configures cmd to load a job, apply edit with optimistic concurrency, and print the result.
func (a *app) newEditingCommand(cmd *cobra.Command, successFormat string, edit editFunc) *cobra.Command {
	var version int64
	cmd.Flags().Int64Var(&version, "if-version", 0, "fail unless the job is still at this `version`, as \"describe\" shows it")
	return a.newJobCommand(cmd, func(ctx context.Context, client *shardcron.Client, args []string) error {
		detail, err := client.Describe(ctx, args[0])
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("if-version") {
			version = detail.Version
		}
		if err := edit(ctx, client, detail, version); err != nil {
			return err
		}
		return a.printEditedJob(ctx, client, args[0], successFormat)
	})
}

func (a *app) printEditedJob(ctx context.Context, client *shardcron.Client, name, successFormat string) error {
	d, err := client.Describe(ctx, name)
	if err != nil {
		return fmt.Errorf("the change is committed, but reading it back failed: %w", err)
	}
	return a.printResult(d, func() {
		now := time.Now()
		next, description := describeSchedule(d.Definition, now)
		a.stdout.printLinef(successFormat, name)
		t := newTable()
		t.addField("Schedule", description)
		t.addField("Next", includeIf(d.State != shardcron.StatePaused, formatTimeWithAge(next, now)))
		t.addField("State", d.Summary)
		a.stdout.printTable(t)
		a.stdout.printSection("Override", newOverrideTable(d))
	})
}

func (a *app) newEditCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "edit JOB",
		Short:   "Change a stored job",
		Long:    "Change the given settings of a stored job. Its other settings, progress and pauses stay.",
		Example: `  shardcron edit tenant-42 --cron "0 3 * * *" --retries 2`,
	}
	settings.addStoredJobFlags(cmd)
	edit := func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error {
		switch err := settings.validate(); {
		case err != nil:
			return err
		case !settings.hasChanges():
			return newUsageError("specify a setting to change, such as --cron")
		case !d.Stored:
			return fmt.Errorf("job %q is declared in code or a jobs file; change it there, or use: shardcron override %s",
				d.Name, textfmt.QuoteShellArg(d.Name))
		}
		return client.ReplaceJob(ctx, settings.applyToJob(d.Origin), version)
	}
	return a.newEditingCommand(cmd, "Changed %s.", edit)
}

func (a *app) newOverrideCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:   "override JOB",
		Short: "Change settings of a job that the nodes declare",
		Long: `Change settings of a job that code or a jobs file declares. The override adds to any
earlier one and persists across deploys, until "reset". "describe" shows what it changes.`,
		Example: `  shardcron override settle --cron "0 */10 * * * ?"
  shardcron override settle --shards 2 --shard-params 0=North,1=South`,
	}
	settings.addOverrideFlags(cmd)
	edit := func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error {
		switch err := settings.validate(); {
		case err != nil:
			return err
		case !settings.hasChanges():
			return newUsageError("specify a setting to override, such as --cron; to see the override: shardcron describe %s",
				textfmt.QuoteShellArg(d.Name))
		case d.Stored:
			return fmt.Errorf("job %q is stored, so it needs no override; use: shardcron edit %s", d.Name, textfmt.QuoteShellArg(d.Name))
		}
		current := *cmp.Or(d.Override, &shardcron.Override{})
		return client.Override(ctx, d.Name, settings.applyToOverride(current, d.Definition), version)
	}
	return a.newEditingCommand(cmd, "Overrode %s.", edit)
}

func (a *app) newResetCommand() *cobra.Command {
	return a.newEditingCommand(&cobra.Command{
		Use:     "reset JOB",
		Short:   "Remove a job's override",
		Example: "  shardcron reset settle",
	}, "Reset %s to its declared settings.", func(ctx context.Context, client *shardcron.Client, d *shardcron.JobDetail, version int64) error {
		return client.ResetOverride(ctx, d.Name, version)
	})
}
