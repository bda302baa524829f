package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

type changeResult struct {
	Changed []string `json:"changed"`
}

func (a *app) newPauseCommand() *cobra.Command {
	return a.newScopedCommand(&cobra.Command{
		Use:   "pause JOB",
		Short: "Skip the ticks of a job, trigger, shard or group",
		Long: `Count ticks as skipped until they are resumed, across restarts and deploys. Runs in
flight finish, and manual runs still start. It succeeds only once every owner of
the job's shards has stopped.`,
		Example: "  shardcron pause settle\n  shardcron pause settle --shard 2\n  shardcron pause --group billing",
	}, (*shardcron.Client).Pause, "Paused %s.", "Nothing changed: %s was already paused.")
}

func (a *app) newResumeCommand() *cobra.Command {
	return a.newScopedCommand(&cobra.Command{
		Use:   "resume JOB",
		Short: "End a pause or a quarantine",
		Long: `End the pause that was made with the same arguments. Its ticks stay skipped;
"backfill" runs them. It also ends the quarantine of the job or shard.`,
		Example: "  shardcron resume settle\n  shardcron resume --group billing",
	}, (*shardcron.Client).Resume, "Resumed %s.", "Nothing changed: %s had no pause of its own.")
}

// scopeAction is Client.Pause or Client.Resume.
type scopeAction func(*shardcron.Client, context.Context, shardcron.Scope) ([]string, error)

func (a *app) newScopedCommand(cmd *cobra.Command, change scopeAction, successFormat, noChangeFormat string) *cobra.Command {
	var scope shardcron.Scope
	var shard shardValue
	cmd.Args = expectArgs(0, 1)
	cmd.Flags().StringVar(&scope.Trigger, "trigger", "", "only the trigger of this `name`")
	cmd.Flags().Var(&shard, "shard", "only this shard")
	cmd.Flags().StringVar(&scope.Group, "group", "", "every job of this `group`, instead of JOB")
	cmd.MarkFlagsMutuallyExclusive("group", "trigger")
	cmd.MarkFlagsMutuallyExclusive("group", "shard")
	return a.newJobCommand(cmd, func(ctx context.Context, client *shardcron.Client, args []string) error {
		scope.Job = strings.Join(args, "")
		scope.Shard = shard.index
		if (scope.Job == "") == (scope.Group == "") {
			return newUsageError("specify either JOB or --group")
		}
		names, err := change(client, ctx, scope)
		if err != nil {
			return err
		}
		format, subject := successFormat, formatScope(scope)
		if len(names) == 0 {
			format = noChangeFormat
		} else if scope.Group != "" {
			subject = textfmt.FormatCount(len(names), "job") + " of " + subject
		}
		if err := a.printChange(changeResult{emptyIfNil(names)}, format, subject); err != nil || cmd.Name() != "resume" || scope.Job == "" {
			return err
		}
		return a.printRemainingPauses(ctx, client, scope.Job)
	})
}

// printRemainingPauses lists the pauses that still apply after a resume.
func (a *app) printRemainingPauses(ctx context.Context, client *shardcron.Client, name string) error {
	detail, err := client.Describe(ctx, name)
	if err != nil {
		return fmt.Errorf("listing the remaining pauses: %w", err)
	}
	for _, pause := range detail.Pauses {
		a.stderr.printLinef("Still paused: %s.", formatScope(shardcron.Scope{Job: name, Trigger: pause.Trigger, Shard: pause.Shard}))
	}
	return nil
}

func formatScope(scope shardcron.Scope) string {
	text := scope.Job
	if scope.Group != "" {
		text = "group " + scope.Group
	}
	if scope.Trigger != "" {
		text = fmt.Sprintf("trigger %s of %s", scope.Trigger, text)
	}
	if scope.Shard != nil {
		text = fmt.Sprintf("shard %d of %s", *scope.Shard, text)
	}
	return text
}
