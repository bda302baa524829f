package cli

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/job"
)

var outcomeNames = mapToStrings(history.Outcomes(), func(outcome job.Outcome) string { return string(outcome) })

type historyFlags struct {
	database, runID, since, until string
	outcomes                      []string
	shard                         shardValue
	zone                          zoneValue
	listMoves, includesDeleted    bool
	filter                        history.Filter
}

func (a *app) newHistoryCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history [JOB]",
		Short: "List past runs from the history database",
		Long: `List past runs, and ticks that passed without one, latest first. It reads the
database that the nodes record to, and needs no etcd. Without --history and
--endpoints it reads that of "shardcron dev".

It warns of time ranges in which a node's records may be missing. With
--endpoints, or on the database of dev, it asks etcd when JOB was created, and
leaves out the records of a deleted job of the same name.`,
		Example: `  shardcron history settle --outcome failed --since "yesterday 18:00"
  shardcron history --run ID       # one run, with its error and output
  shardcron history settle --moves`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				f.filter.Job = args[0]
			}
			if err := f.buildFilter(); err != nil {
				return err
			}
			reader, db, err := a.openHistory(f.database, historydb.OpenExisting)
			if err != nil {
				return err
			}
			if reader == nil {
				return newUsageError("specify the history database with --history or SHARDCRON_HISTORY")
			}
			defer db.Close()
			if f.filter.Job != "" && f.runID == "" && !f.includesDeleted && (f.database == "" || a.cluster.hasExplicitEndpoints()) {
				if reader, err = a.excludeDeletedJob(cmd, reader, f.filter.Job); err != nil {
					return err
				}
			}
			return a.queryHistory(cmd.Context(), reader, &f)
		},
	}
	flags := cmd.Flags()
	addHistoryFlag(flags, &f.database, "read")
	bindEnvironment(flags)
	flags.StringVar(&f.runID, "run", "", "show the run with this `ID`, and its output")
	flags.BoolVar(&f.listMoves, "moves", false, "list changes of owner instead of runs")
	flags.BoolVar(&f.includesDeleted, "include-deleted", false, "add the records of a deleted job of the same name")
	flags.Var(&f.shard, "shard", "only this shard, or the hook \"before\" or \"after\"")
	flags.StringSliceVar(&f.outcomes, "outcome", nil, "only these `outcomes`, such as failed,lost")
	flags.StringVar(&f.filter.Node, "node", "", "only this `node`: its name, or its id in full or as tables show it")
	flags.StringVar(&f.filter.Tick, "tick", "", "only this `tick` of the job")
	flags.StringVar(&f.filter.TaskID, "task", "", "only the task with this `ID`, if JOB is a queue")
	flags.StringVar(&f.since, "since", "", "only what started at or after this `time`, such as 2h or 2027-03-01")
	flags.StringVar(&f.until, "until", "", "only what started before this `time`, or within this day")
	flags.Var(&f.zone, "time-zone", "the zone of --since and --until (default: this machine's)")
	flags.IntVar(&f.filter.Limit, "limit", 20, "the maximum number of rows")
	flags.StringVar(&f.filter.Cursor, "cursor", "", "continue a listing from this `cursor`")
	for _, other := range []string{"moves", "shard", "outcome", "node", "tick", "task", "since", "until", "cursor"} {
		cmd.MarkFlagsMutuallyExclusive("run", other)
	}
	cmd.MarkFlagsMutuallyExclusive("moves", "outcome")
	cmd.MarkFlagsMutuallyExclusive("moves", "tick")
	cmd.MarkFlagsMutuallyExclusive("moves", "task")
	registerValueCompletion(cmd, "outcome", outcomeNames...)
	return cmd
}

func (f *historyFlags) buildFilter() (err error) {
	for _, name := range f.outcomes {
		if err := validateChoice("--outcome", name, outcomeNames); err != nil {
			return err
		}
		f.filter.Outcomes = append(f.filter.Outcomes, job.Outcome(name))
	}
	if err := validateCount("--limit", f.filter.Limit, history.MaxLimit); err != nil {
		return err
	}
	f.filter.Shard = f.shard.index
	now := time.Now().In(cmp.Or(f.zone.location, time.Local))
	if f.filter.Since, err = parsePastTime("--since", f.since, now, false); err != nil {
		return err
	}
	f.filter.Until, err = parsePastTime("--until", f.until, now, true)
	return err
}

// openHistory opens target with open. An empty target selects the database of dev; the reader is nil if that
// does not exist or --endpoints is set.
func (a *app) openHistory(target string, open func(string) (*sql.DB, history.Dialect, error)) (*history.Reader, *sql.DB, error) {
	isDefault := target == ""
	if isDefault {
		directory, err := defaultDataDirectory()
		if err != nil || a.cluster.hasExplicitEndpoints() {
			return nil, nil, nil // without a home directory, dev has no default database
		}
		target = getHistoryPath(directory)
	}
	db, dialect, err := open(target)
	if isDefault && errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	reader, err := history.NewReader(db, dialect, a.cluster.namespace)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return reader, db, nil
}

// excludeDeletedJob returns the history since the named job was created, or all of it if that time is not known.
func (a *app) excludeDeletedJob(cmd *cobra.Command, reader *history.Reader, name string) (*history.Reader, error) {
	const creationTimeout = 2 * time.Second
	var created time.Time
	err := a.withClient(func(ctx context.Context, client *shardcron.Client, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, creationTimeout)
		defer cancel()
		detail, err := client.Describe(ctx, name)
		if err == nil {
			created = detail.Created
		} else if !errors.Is(err, shardcron.ErrNotFound) {
			a.stderr.printLinef("warning: records of a deleted job named %q may be included: %v", name, err)
		}
		return nil
	})(cmd, nil)
	if err != nil || created.IsZero() {
		return reader, err
	}
	earlier, err := reader.Runs(cmd.Context(), history.Filter{Job: name, Until: created, Limit: 1})
	if len(earlier.Items) > 0 {
		a.stderr.printLinef("Job %q was created at %s. For the records of the deleted job of that name, add: --include-deleted",
			name, formatLocalTime(created))
	}
	return reader.Since(created), err
}

func (a *app) queryHistory(ctx context.Context, reader *history.Reader, f *historyFlags) error {
	switch {
	case f.runID != "":
		record, err := reader.Run(ctx, f.runID)
		if err != nil {
			return err
		}
		return a.printResult(record, func() { a.printRecord(record) })
	case f.listMoves:
		_, err := a.printPage(ctx, reader, f.filter, reader.Moves, newMovesTable)
		return err
	}
	records, err := a.printPage(ctx, reader, f.filter, reader.Runs, newRecordsTable)
	if i := slices.IndexFunc(records, func(r history.Record) bool { return r.Outcome == job.Failed }); i >= 0 && !a.jsonOutput {
		a.stderr.printLinef("For the output of the latest failure: shardcron history --run %s", records[i].ID)
	}
	return err
}
