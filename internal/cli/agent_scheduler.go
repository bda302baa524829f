package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// agent runs a scheduler for a jobs file, with its history and monitoring. The agent and dev commands share it.
type agent struct {
	jobsFilePath string
	labels       []string
	config       shardcron.Config
	database     string
	retention    time.Duration
	logLevel     slog.Level
	monitor      monitor

	log           *slog.Logger
	jobsFile      *jobsfile.File
	reloadSignals chan os.Signal
	// isTerminalClosed distinguishes the SIGHUP of a closed terminal from a reload request.
	isTerminalClosed func() bool
}

func (ag *agent) addFlags(flags *pflag.FlagSet) {
	c := &ag.config
	flags.StringVarP(&ag.jobsFilePath, "file", "f", "", "the jobs `file`")
	flags.StringVar(&c.NodeName, "node-name", "", "the `name` shown to operators (default: the host's)")
	flags.StringSliceVar(&ag.labels, "labels", nil, "`labels` for jobs' selectors, such as zone=eu,disk=ssd")
	flags.IntVar(&c.Weight, "weight", 1, "the node's share of shards, relative to others")
	flags.IntVar(&c.MaxConcurrent, "max-concurrent", 0, "the maximum number of concurrent runs (default: no limit)")
	addDurationFlag(flags, &c.StartDelay, "start-delay", 0, "the delay before the node accepts shards")
	addDurationFlag(flags, &c.LeaseTTL, "lease-ttl", 10*time.Second, "how long a dead node keeps its shards")
	addDurationFlag(flags, &c.DrainTimeout, "drain-timeout", 25*time.Second, "how long runs may continue after SIGTERM")
	addDurationFlag(flags, &c.MaxClockSkew, "max-clock-skew", 2*time.Second, "the maximum offset between the nodes' clocks")
	flags.BoolVar(&c.NoCompaction, "no-compaction", false, "never compact etcd, even when it is nearly full")
	addHistoryFlag(flags, &ag.database, "record runs in")
	addDurationFlag(flags, &ag.retention, "history-retention", 30*day, "how long to keep records; 0 keeps them forever")
	flags.TextVar(&ag.logLevel, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	ag.monitor.addFlags(flags)
}

// configure validates the flags and loads the jobs file, so that errors are reported before anything starts.
func (ag *agent) configure(a *app) (err error) {
	ag.log = a.newLogger(ag.logLevel)
	ag.isTerminalClosed = a.stderr.isTerminalClosed
	for _, label := range ag.labels {
		if err := (*keyValueMap)(&ag.config.Labels).Set(label); err != nil {
			return newUsageError("--labels %q: %w", label, err)
		}
	}
	if c := &ag.config; c.Weight == 0 || c.LeaseTTL == 0 || c.DrainTimeout == 0 || c.MaxClockSkew == 0 {
		return newUsageError("--weight, --lease-ttl, --drain-timeout and --max-clock-skew must be greater than 0")
	}
	if err := ag.monitor.configure(a.cluster.namespace, ag.log); err != nil {
		return err
	}
	ag.jobsFile, err = ag.loadJobsFile()
	return err
}

func (ag *agent) loadJobsFile() (*jobsfile.File, error) {
	if ag.jobsFilePath == "" {
		return &jobsfile.File{}, nil
	}
	defer limitMemoryGrowth()()
	file, err := jobsfile.Load(ag.jobsFilePath)
	if problems, ok := errors.AsType[jobsfile.Problems](err); ok {
		return nil, fmt.Errorf("%s has %s:\n%w", ag.jobsFilePath, textfmt.FormatCount(len(problems), "problem"), err)
	}
	return file, err
}

// runScheduler runs a node with config until ctx is canceled, and then drains it.
func (ag *agent) runScheduler(ctx context.Context, listener shardcron.Listener) (err error) {
	c := ag.config
	c.Logger = ag.log
	c.Listeners = []shardcron.Listener{listener}
	if ag.monitor.metrics != nil {
		c.Listeners = append(c.Listeners, ag.monitor.metrics.Listen)
	}
	var recorder *history.Recorder
	if ag.database != "" {
		db, dialect, openErr := historydb.Open(ag.database)
		if openErr != nil {
			return openErr
		}
		defer db.Close()
		historyConfig := history.Config{Retention: cmp.Or(ag.retention, history.Forever), Logger: ag.log}
		if recorder, err = history.Start(db, dialect, historyConfig); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, recorder.Close()) }()
		c.Listeners = append(c.Listeners, recorder.Listen)
	}
	scheduler, err := shardcron.New(c)
	if err != nil {
		return newUsageError("%w", err)
	}
	applier := jobsfile.NewApplier(scheduler)
	if err := applier.Apply(ag.jobsFile); err != nil {
		return err
	}
	stop, err := ag.monitor.startForNode(ctx, scheduler, recorder)
	if err != nil {
		return err
	}
	defer stop()
	return ag.runSignalLoop(ctx, scheduler, applier)
}

func addHistoryFlag(flags *pflag.FlagSet, target *string, verb string) {
	flags.StringVar(target, "history", "", verb+" this `database`: a SQLite file, postgres://… or mysql://…")
}
