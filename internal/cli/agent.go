package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/registry"
)

func (a *app) newAgentCommand() *cobra.Command {
	var ag agent
	cmd := &cobra.Command{
		Use:   "agent --file FILE --endpoints ADDRESSES",
		Short: "Run the script and HTTP jobs of a file, as one node of a cluster",
		Long: `Join a cluster and run this node's shards of the jobs in a file.

SIGHUP reloads the file; if it is invalid, the current jobs are kept. SIGTERM or Ctrl-C
lets the runs in flight finish and hands off the shards; a second signal exits immediately.

Scripts inherit the environment without its SHARDCRON_* variables, so pass secrets
in those and not as flags, which every process on the machine can read.`,
		Example: `  shardcron agent --file jobs.yaml --endpoints etcd-1:2379,etcd-2:2379,etcd-3:2379
  SHARDCRON_HISTORY=postgres://cron:secret@db/cron SHARDCRON_ALERT_SLACK=https://hooks.slack.com/… \
    shardcron agent -f jobs.yaml --endpoints etcd:2379 -n billing --metrics-listen :9090`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case ag.jobsFilePath == "":
				return newUsageError("--file is required: an agent needs a jobs file")
			case !a.cluster.hasExplicitEndpoints():
				return newUsageError("an agent needs etcd's address: specify --endpoints or set SHARDCRON_ENDPOINTS\n"+
					"To run jobs locally, use: shardcron dev --file %s", textfmt.QuoteShellArg(ag.jobsFilePath))
			}
			defer ag.subscribeToSIGHUP()()
			if err := a.applyClusterFlags(&ag.config); err != nil {
				return err
			}
			if err := ag.configure(a); err != nil {
				return err
			}
			return ag.runScheduler(cmd.Context(), newRunLogger(ag.log))
		},
	}
	ag.addFlags(cmd.Flags())
	bindEnvironment(cmd.Flags())
	return cmd
}

// subscribeToSIGHUP is called before startup, so that an early SIGHUP does not terminate the process.
func (ag *agent) subscribeToSIGHUP() (release func()) {
	ag.reloadSignals = make(chan os.Signal, 1)
	signal.Notify(ag.reloadSignals, syscall.SIGHUP)
	return func() { signal.Stop(ag.reloadSignals) }
}

func (ag *agent) runSignalLoop(ctx context.Context, scheduler *shardcron.Scheduler, applier *jobsfile.Applier) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	runResult := make(chan error, 1)
	go func() { runResult <- scheduler.Run(ctx) }()
	for {
		select {
		case <-ag.reloadSignals:
			if ag.isTerminalClosed() {
				stop()
			} else {
				ag.reloadJobsFile(applier)
			}
		case <-ctx.Done():
			ag.log.Info("draining; a second signal exits immediately",
				"running", scheduler.Status().Running, "timeout", ag.config.DrainTimeout.String())
			return <-runResult
		case err := <-runResult:
			if registry.IsPermanentError(err) && !errors.Is(err, registry.ErrNewerFormat) {
				return exitError{err, exitUnreachable}
			}
			return err
		}
	}
}

func (ag *agent) reloadJobsFile(applier *jobsfile.Applier) {
	file, err := ag.loadJobsFile()
	if err != nil {
		ag.log.Error("failed to reload the jobs file; keeping the current jobs", "error", err)
	} else if err := applier.Apply(file); err != nil {
		ag.log.Error("partially reloaded the jobs file; rejected jobs are unchanged", "error", err)
	} else {
		ag.log.Info("reloaded the jobs file", "file", ag.jobsFilePath, "jobs", len(file.Jobs), "queues", len(file.Queues))
	}
}
