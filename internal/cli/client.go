package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
)

// completionTimeout bounds shell completion while etcd is unreachable.
const completionTimeout = 3 * time.Second

type runFunc = func(*cobra.Command, []string) error

type clientAction func(ctx context.Context, client *shardcron.Client, args []string) error

// withClient returns a RunE function that calls action with a client and maps its error to an exit code.
func (a *app) withClient(action clientAction) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		var config shardcron.Config
		if err := a.applyClusterFlags(&config); err != nil {
			return err
		}
		client, err := shardcron.NewClient(config)
		if err != nil {
			return newUsageError("%w", err)
		}
		defer client.Close()
		err = action(cmd.Context(), client, args)
		switch {
		case !errors.Is(err, shardcron.ErrUnavailable):
			return err
		case cmd.Context().Err() != nil:
			return newExitError(exitInterrupted, "interrupted: %w", err) // err reports any partial progress
		case a.cluster.hasExplicitEndpoints():
			return exitError{err, exitUnreachable}
		}
		return newExitError(exitUnreachable, "%w\nSpecify etcd's address with --endpoints, or start one here with: shardcron dev", err)
	}
}

// withQuery is withClient for a command that makes one call without arguments and prints the result.
func (a *app) withQuery[T any](query func(*shardcron.Client, context.Context) (T, error), printResult func(T) error) runFunc {
	return a.withClient(func(ctx context.Context, client *shardcron.Client, _ []string) error {
		result, err := query(client, ctx)
		if err != nil {
			return err
		}
		return printResult(result)
	})
}

// newJobCommand configures cmd as a command whose first argument is a job name.
func (a *app) newJobCommand(cmd *cobra.Command, action clientAction) *cobra.Command {
	cmd.RunE = a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
		return suggestJob(ctx, client, action(ctx, client, args), args[:min(1, len(args))])
	})
	return cmd
}

// suggestJob appends to ErrNotFound the job name nearest to the first unknown one in inputs.
func suggestJob(ctx context.Context, client *shardcron.Client, err error, inputs []string) error {
	if !errors.Is(err, shardcron.ErrNotFound) {
		return err
	}
	names, listErr := listJobNames(ctx, client)
	unknownIndex := slices.IndexFunc(inputs, func(name string) bool { return !slices.Contains(names, name) })
	switch {
	case listErr != nil || unknownIndex < 0:
		return err
	case len(names) == 0:
		return fmt.Errorf("%w\nThe namespace has no jobs. Check --namespace.", err)
	}
	return fmt.Errorf("%w%s", err, inputparse.FormatSuggestion(inputs[unknownIndex], names))
}

func listJobNames(ctx context.Context, client *shardcron.Client) ([]string, error) {
	jobs, err := client.Jobs(ctx)
	return mapToStrings(jobs, func(j shardcron.JobStatus) string { return j.Name }), err
}

func (a *app) completeFirstArg(listNames func(context.Context, *shardcron.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, input string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 && applyEnvironment(cmd.Flags()) == nil {
			_ = a.withClient(func(ctx context.Context, client *shardcron.Client, _ []string) (err error) {
				ctx, cancel := context.WithTimeout(ctx, completionTimeout)
				defer cancel()
				names, err = listNames(ctx, client)
				return err
			})(cmd, args) // completion cannot display an error
		}
		isExcluded := func(name string) bool { return !strings.HasPrefix(name, input) || escapeControls(name) != name }
		return slices.DeleteFunc(names, isExcluded), cobra.ShellCompDirectiveNoFileComp
	}
}

// registerNameCompletion completes the flags of cmd whose values are the names of jobs or pools.
func (a *app) registerNameCompletion(cmd *cobra.Command) {
	completeJob := a.completeFirstArg(listJobNames)
	for flag, complete := range map[string]cobra.CompletionFunc{"depends-on": completeJob, "wait-for": completeJob, "pool": a.completeFirstArg(listPoolNames)} {
		if cmd.Flags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, input string) ([]string, cobra.ShellCompDirective) {
				return complete(cmd, nil, input)
			}) // fails only for an unknown flag
		}
	}
}
