package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// app is the state of one invocation of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr *printer
	signals        stopSignals

	cluster    clusterFlags
	jsonOutput bool
	// isParsed is set once the command line has been validated. Any earlier error is a usage error.
	isParsed bool
}

// Main runs the command with the arguments that follow its name, and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	if os.Getpid() == 1 {
		code, err := runAsInit()
		if err != nil {
			fmt.Fprintln(stderr, "shardcron:", err)
			return exitFailure
		}
		return code
	}
	a := &app{stdin: stdin, stdout: newPrinter(stdout), stderr: newPrinter(stderr), signals: make(stopSignals, 1)}
	root := a.newRootCommand()
	root.SetArgs(emptyIfNil(args))
	root.SetOut(stdout)
	root.SetErr(stderr)
	a.signals.runWithContext(func(ctx context.Context) {
		cmd, err := root.ExecuteContextC(ctx)
		if err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = context.Cause(ctx)
		}
		code = a.reportExit(cmd, errors.Join(err, a.stdout.writeErr))
	})
	return code
}

// reportExit prints the truncation hint and err, and returns the exit code.
func (a *app) reportExit(cmd *cobra.Command, err error) int {
	if a.stdout.hasTruncated {
		a.stderr.printLinef("Lines that end in … were truncated; pipe the output (| cat) to see them in full.")
	}
	if err == nil {
		return 0
	}
	code := exitFailure
	if !a.isParsed {
		code = exitUsage
	} else if exitErr, ok := errors.AsType[exitError](err); ok {
		code = exitErr.code
	}
	a.stderr.printBlock("", "shardcron: "+err.Error())
	if code == exitUsage {
		a.stderr.printLinef("See: %s --help", cmd.CommandPath())
	}
	return code
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "shardcron",
		Short: "Run and operate sharded cron jobs on etcd",
		Long: `shardcron runs cron jobs across machines, split into shards, and operates the
jobs of every service that embeds the shardcron library.

` + exitCodesHelp,
		Example: `  shardcron dev --file jobs.yaml    # all on this machine; then, in another terminal:
  shardcron jobs
  shardcron trigger settle --wait
  shardcron why settle --endpoints etcd-1:2379,etcd-2:2379 --namespace billing`,
		Version:           readBuildInfo().Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DefaultShellCompDirective: new(cobra.ShellCompDirectiveNoFileComp)},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			flags := cmd.Flags()
			err := errors.Join(applyEnvironment(flags), rejectEmptyFlags(flags), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.isParsed = err == nil
			return err
		},
	}
	root.PersistentFlags().AddFlagSet(a.cluster.newFlagSet())
	root.PersistentFlags().BoolVar(&a.jsonOutput, "json", false, "write JSON")
	root.PersistentFlags().SortFlags = false
	registerPathCompletion(root, root.PersistentFlags())
	if a.stdout.width > 0 {
		root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", a.stdout.width)))
	}
	root.SetFlagErrorFunc(suggestFlag)
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			a.configureOperands(cmd)
			cmd.GroupID = title
			cmd.Flags().SortFlags = false
			registerPathCompletion(cmd, cmd.Flags())
			a.registerNameCompletion(cmd)
			root.AddCommand(cmd)
		}
	}
	addGroup("Run", a.newDevCommand(), a.newAgentCommand(), a.newConsoleCommand(), a.newEtcdCommand())
	addGroup("Inspect", a.newOverviewCommand(), a.newJobsCommand(), a.newDescribeCommand(), a.newWhyCommand(), a.newTicksCommand(),
		a.newFailuresCommand(), a.newVerifyCommand(), a.newGraphCommand(), a.newResultsCommand(), a.newHistoryCommand(), a.newLogsCommand(),
		a.newRunningCommand(), a.newPoolsCommand(), a.newNodesCommand(), a.newExistsCommand())
	addGroup("Operate", a.newTasksCommand(), a.newTriggerCommand(), a.newRerunCommand(), a.newBackfillCommand(), a.newAckCommand(), a.newWaitCommand(),
		a.newWithdrawCommand(), a.newInterruptCommand(), a.newPauseCommand(), a.newResumeCommand(), a.newDrainCommand(), a.newUndrainCommand())
	addGroup("Edit jobs", a.newCreateCommand(), a.newEditCommand(), a.newPutCommand(), a.newDeleteCommand(),
		a.newRescheduleCommand(), a.newUnscheduleCommand(), a.newOverrideCommand(), a.newResetCommand())
	addGroup("Maintain", a.newDoctorCommand(), a.newSpaceCommand(), a.newDumpCommand(), a.newRestoreCommand(), a.newUpgradeCommand())
	addGroup("Offline", a.newNextCommand(), a.newCheckCommand(), a.newImportCommand(), a.newVersionCommand())
	return root
}

// printResult writes result as JSON under --json, and otherwise calls printText.
func (a *app) printResult(result any, printText func()) error {
	if a.jsonOutput {
		return a.stdout.printJSON(result)
	}
	printText()
	return nil
}

// printChange is printResult with one formatted line as the text.
func (a *app) printChange(result any, format string, args ...any) error {
	return a.printResult(result, func() { a.stdout.printLinef(format, args...) })
}

// emptyIfNil makes a nil slice encode as [] instead of null.
func emptyIfNil[S ~[]E, E any](items S) S {
	if items == nil {
		return S{}
	}
	return items
}
