package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const maxJobsBytes = 256 << 20

const jobsJSONHelp = `The file holds a JSON array of jobs, or one job after another, in the form of the
"origin" of "describe --json". It may be - for standard input. All are checked before
any is stored.`

func (a *app) newCreateCommand() *cobra.Command {
	var settings settingsFlags
	var file string
	cmd := &cobra.Command{
		Use:   "create JOB --handler NAME",
		Short: "Store a new job that names a handler of the nodes",
		Long:  "Store a new job that names a handler which nodes offer, or many from --file.\n\n" + jobsJSONHelp,
		Example: `  shardcron create tenant-42 --handler tenant-report --cron "0 2 * * *" --param 42
  shardcron create --file tenants.json`,
		Args:              expectArgs(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			switch err := settings.validate(); {
			case err != nil:
				return err
			case file != "" && (len(args) > 0 || settings.hasChanges()):
				return newUsageError("--file cannot be combined with JOB or with settings")
			case file != "":
				return a.storeJobsFromFile(ctx, file, client.CreateJobs, "Created")
			case len(args) == 0 || settings.values.Handler == "":
				return newUsageError("specify JOB and --handler, or --file; \"shardcron nodes\" lists the handlers")
			}
			if err := client.CreateJobs(ctx, settings.applyToJob(shardcron.Job{Name: args[0]})); err != nil {
				return err
			}
			return a.printEditedJob(ctx, client, args[0], "Created %s.")
		}),
	}
	settings.addStoredJobFlags(cmd)
	cmd.Flags().StringVarP(&file, "file", "f", "", "create the jobs in this JSON `file`")
	return cmd
}

func (a *app) newPutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "put FILE",
		Short: "Create or replace many stored jobs",
		Long: "Create stored jobs, or replace them unconditionally. Their progress\n" +
			"and pauses are kept, as are the jobs that are not in the file.\n\n" + jobsJSONHelp,
		Example: `  echo '{"name": "tenant-42", "handler": "tenant-report", "cron": "@daily"}' | shardcron put -`,
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			return a.storeJobsFromFile(ctx, args[0], client.PutJobs, "Stored")
		}),
	}
}

func (a *app) storeJobsFromFile(ctx context.Context, path string, store func(context.Context, ...shardcron.Job) error, verb string) error {
	name, content, err := a.readTextInput(path, maxJobsBytes)
	if err != nil {
		return err
	}
	jobs, err := decodeJobs(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := store(ctx, jobs...); err != nil {
		return err
	}
	names := mapToStrings(jobs, func(j shardcron.Job) string { return j.Name })
	return a.printChange(changeResult{names}, "%s %s.", verb, textfmt.FormatCount(len(jobs), "job"))
}

func decodeJobs(content []byte) (jobs []shardcron.Job, err error) {
	content = bytes.TrimSpace(content)
	if len(content) == 0 {
		return nil, errors.New("the file is empty")
	}
	isArray := bytes.HasPrefix(content, []byte("["))
	if !isArray && !bytes.HasPrefix(content, []byte("{")) {
		return nil, errors.New("this is not JSON; a jobs file in YAML is for \"shardcron agent\"")
	}
	if isArray && !bytes.HasSuffix(content, []byte("]")) {
		return nil, errors.New("the array does not end with ]")
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if isArray {
		_, _ = decoder.Token() // the opening bracket
	}
	for decoder.More() {
		var j shardcron.Job
		if err := decoder.Decode(&j); err != nil {
			return nil, fmt.Errorf("job number %d: %w", len(jobs)+1, err)
		}
		jobs = append(jobs, j)
	}
	if isArray {
		_, err = decoder.Token()
	}
	if _, endErr := decoder.Token(); err != nil || !errors.Is(endErr, io.EOF) {
		return nil, fmt.Errorf("unexpected data after job number %d", len(jobs))
	}
	return jobs, nil
}

func (a *app) newDeleteCommand() *cobra.Command {
	var skipsMissing bool
	cmd := &cobra.Command{
		Use:   "delete JOB...",
		Short: "Remove jobs, with their progress, checkpoints and requests",
		Long: `Have the leader remove jobs, with their progress, checkpoints and requests, once their
runs in flight have ended. A job that a live node declares is rejected, and so is one
that others depend on, unless they are named too.`,
		Example: "  shardcron delete tenant-41 tenant-42\n  xargs shardcron delete --skip-missing < closed-accounts.txt",
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, input string) ([]string, cobra.ShellCompDirective) {
			return a.completeFirstArg(listJobNames)(cmd, nil, input)
		},
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			names := args
			var err error
			if skipsMissing {
				names, err = client.DeleteExistingJobs(ctx, args...)
			} else {
				err = client.DeleteJobs(ctx, args...)
			}
			if err != nil {
				return suggestJob(ctx, client, err, args)
			}
			skipped := includeIf(len(names) < len(args), fmt.Sprintf(", and skipping %d", len(args)-len(names)))
			return a.printChange(changeResult{emptyIfNil(names)}, "Deleting %s%s. The leader finishes that once no run is in flight.",
				textfmt.FormatCount(len(names), "job"), skipped)
		}),
	}
	cmd.Flags().BoolVar(&skipsMissing, "skip-missing", false, "skip the names that no job has, instead of deleting nothing")
	return cmd
}
