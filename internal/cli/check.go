package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

type checkResult struct {
	Valid    bool              `json:"valid"`
	Problems jobsfile.Problems `json:"problems"`
	Warnings jobsfile.Problems `json:"warnings"`
	Jobs     []job.Job         `json:"jobs"`
	Handlers []string          `json:"handlers"`
	// Queues holds each queue as the job that runs it.
	Queues []job.Job `json:"queues,omitempty"`
	// Notes are about valid schedules that another scheduler reads differently. They never fail a check.
	Notes []string `json:"notes,omitempty"`
}

func (a *app) newCheckCommand() *cobra.Command {
	var path string
	var strict bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a jobs file",
		Long: `Validate a jobs file and show each job's schedule. It does not connect to etcd.

Programs, directories and environment variables that are missing on this machine are
only warnings, since the file may be meant for another one.`,
		Example: "  shardcron check jobs.yaml\n  shardcron check --strict jobs.yaml && systemctl reload shardcron",
		Args:    expectArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if (path == "") == (len(args) == 0) {
				return newUsageError("specify exactly one jobs file, as in: shardcron check jobs.yaml")
			}
			return a.checkJobsFile(cmp.Or(path, strings.Join(args, "")), strict)
		},
	}
	cmd.Flags().StringVarP(&path, "file", "f", "", "the jobs `file`, instead of the argument")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail if a program, directory or variable is missing, as an agent would")
	return cmd
}

func (a *app) checkJobsFile(path string, strict bool) error {
	defer limitMemoryGrowth()()
	report, err := jobsfile.Check(path)
	problems, isInvalid := errors.AsType[jobsfile.Problems](err)
	switch {
	case isInvalid:
		report = &jobsfile.Report{}
	case err != nil:
		return err
	case strict:
		problems, report.Missing = report.Missing, nil
	}
	result := checkResult{
		Valid: len(problems) == 0, Problems: emptyIfNil(problems), Warnings: emptyIfNil(report.Missing),
		Jobs: emptyIfNil(report.Jobs), Handlers: emptyIfNil(report.Handlers), Notes: append(listScheduleNotes(report.Jobs), listPoolNotes(report.Jobs)...),
	}
	for i := range report.Queues {
		result.Queues = append(result.Queues, report.Queues[i].Job())
	}
	if err := a.printResult(result, func() { a.printCheckResult(path, result) }); err != nil || result.Valid {
		return err
	}
	return fmt.Errorf("%s has %s", path, textfmt.FormatCount(len(problems), "problem"))
}

func (a *app) printCheckResult(path string, result checkResult) {
	if !result.Valid {
		a.stderr.printBlock("", result.Problems.Error())
		return
	}
	now := time.Now()
	t := newTable("JOB", "SHARDS", "NEXT", "SCHEDULE")
	isInFile := map[string]bool{}
	for _, j := range result.Jobs {
		isInFile[j.Name] = true
	}
	for _, j := range result.Jobs {
		next, description := describeSchedule(j, now)
		missing := slices.DeleteFunc(j.ListUpstreams(), func(name string) bool { return isInFile[name] })
		if len(missing) > 0 && len(j.WaitFor) == 0 {
			description += ", which is not in this file"
		} else if len(missing) > 0 {
			description += "; not in this file: " + strings.Join(missing, ", ")
		}
		shards := cmp.Or(includeIf(j.Broadcast, "each node"), strconv.Itoa(j.ShardCount()))
		t.addRow(j.Name, shards, formatRelativeTime(next, now), description)
	}
	for _, queue := range result.Queues {
		t.addRow(queue.Name, queue.Shards, "", "Task queue")
	}
	a.stdout.printTable(t)
	for _, warning := range result.Warnings {
		a.stderr.printLinef("warning: %s", warning)
	}
	for _, note := range result.Notes {
		a.stderr.printLinef("note: %s", note)
	}
	contents := textfmt.FormatCount(len(result.Jobs), "job")
	if len(result.Queues) > 0 {
		contents += " and " + textfmt.FormatCount(len(result.Queues), "queue")
	}
	if len(result.Handlers) > 0 {
		contents += " and " + textfmt.FormatCount(len(result.Handlers), "handler")
	}
	a.stdout.printLinef("%s is valid: %s.", path, contents)
}

func listScheduleNotes(jobs []job.Job) (notes []string) {
	for _, j := range jobs {
		for _, trigger := range j.AllTriggers() {
			for _, expression := range append([]string{trigger.Cron}, trigger.Exclude.Crons...) {
				for _, note := range schedule.ListNotes(expression) {
					notes = append(notes, fmt.Sprintf("job %q: %s", j.Name, note))
				}
			}
		}
	}
	return notes
}

// listPoolNotes reports each job that gives its pool a higher limit than another job does.
func listPoolNotes(jobs []job.Job) (notes []string) {
	lowest := map[string]*job.Job{}
	for i := range jobs {
		if pool := jobs[i].Pool; lowest[pool.Name] == nil || pool.Limit < lowest[pool.Name].Pool.Limit {
			lowest[pool.Name] = &jobs[i]
		}
	}
	for _, j := range jobs {
		if other := lowest[j.Pool.Name]; other.Pool != j.Pool {
			notes = append(notes, fmt.Sprintf("job %q: the pool %q has the limit %d of job %q, not %d, since the lowest holds",
				j.Name, j.Pool.Name, other.Pool.Limit, other.Name, j.Pool.Limit))
		}
	}
	return notes
}

// describeSchedule returns the next fire time of j, which must be valid, and a description of its schedule.
func describeSchedule(j job.Job, now time.Time) (next time.Time, description string) {
	var parts []string
	for _, trigger := range j.AllTriggers() {
		compiled, err := schedule.Compile(trigger.Spec(), now, j.Name)
		if err != nil {
			return time.Time{}, err.Error()
		}
		parts = append(parts, compiled.Describe())
		if at := compiled.Next(now); next.IsZero() || !at.IsZero() && at.Before(next) {
			next = at
		}
	}
	if j.DependsOn != "" {
		parts = append(parts, "After "+strings.Join(j.ListUpstreams(), ", "))
	}
	if parts == nil {
		return next, "On request"
	}
	return next, strings.Join(parts, "; ")
}
