package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/cli/historydb"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
)

const followInterval = time.Second

func (a *app) newLogsCommand() *cobra.Command {
	var database, taskID string
	var shard shardValue
	var isFollowing bool
	cmd := &cobra.Command{
		Use:   "logs JOB [TICK|KEY]",
		Short: "Print the output of a job's runs, also as it is written",
		Long: `Print the output of the runs of one tick: by default the tick of the run that
started last. It reads the history database, which holds the last 8 KiB of each
attempt, and needs no etcd. Output goes to standard output; where it was cut and
how each attempt ended go to standard error.

With --follow it keeps printing until each attempt of the tick has ended, and
waits if none has started yet. Its exit code does not depend on their outcomes.`,
		Example: `  shardcron logs settle --follow
  shardcron logs settle --shard 5
  shardcron logs expire-orders --task order-123
  shardcron logs settle settle/2027-03-01T02:00:00Z/5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return newUsageError("an argument is empty")
			}
			filter := history.Filter{Job: args[0], Shard: shard.index, TaskID: taskID}
			if len(args) > 1 {
				filter.Tick = args[1]
			}
			if strings.Contains(filter.Tick, "/") {
				tick, keyShard, ok := job.ParseKeyOrHookKey(filter.Job, filter.Tick)
				if !ok || shard.index != nil {
					return newUsageError("%.200q must be the key of a run of job %q, without --shard", filter.Tick, filter.Job)
				}
				filter.Tick, filter.Shard = tick, &keyShard
			}
			reader, db, err := a.openHistory(database, historydb.OpenExisting)
			if err != nil {
				return err
			}
			if reader == nil {
				return newUsageError("specify the history database with --history or SHARDCRON_HISTORY")
			}
			defer db.Close()
			p := &outputPrinter{app: a, reader: reader, filter: filter, isFollowing: isFollowing, printed: map[string]*history.Record{}}
			return p.printTick(cmd.Context())
		},
	}
	addHistoryFlag(cmd.Flags(), &database, "read")
	bindEnvironment(cmd.Flags())
	cmd.Flags().Var(&shard, "shard", "only this shard, or the hook \"before\" or \"after\"")
	cmd.Flags().StringVar(&taskID, "task", "", "the latest run of the task with this `ID`, if JOB is a queue")
	cmd.Flags().BoolVarP(&isFollowing, "follow", "f", false, "keep printing until the runs have ended")
	return cmd
}

// outputPrinter prints the output of the attempts that filter selects, each part once.
type outputPrinter struct {
	*app
	reader      *history.Reader
	filter      history.Filter
	isFollowing bool
	// printed holds the last printed version of each record, by ID.
	printed map[string]*history.Record
}

func (p *outputPrinter) printTick(ctx context.Context) error {
	for isFirstPoll := true; ; isFirstPoll = false {
		attempts, err := p.listAttempts(ctx)
		if err != nil {
			return err
		}
		if len(attempts) == 0 && isFirstPoll {
			missing := fmt.Errorf("the history of namespace %q has no matching run of job %q%s",
				p.cluster.namespace, p.filter.Job, suggestRecordedJob(ctx, p.reader, p.filter.Job))
			if !p.isFollowing {
				return missing
			}
			p.stderr.printLinef("Waiting: %v", missing)
		}
		isUnfinished := map[int]bool{} // by shard, after its latest attempt
		for _, attempt := range attempts {
			if previous := p.printed[attempt.ID]; previous == nil || previous.Outcome == history.Running || previous.Outcome != attempt.Outcome {
				if attempt, err = p.reader.Run(ctx, attempt.ID); err != nil {
					return err
				}
				if err := p.printAttempt(attempt); err != nil {
					return err
				}
			}
			delete(isUnfinished, attempt.Shard)
			if slices.Contains([]job.Outcome{history.Running, job.Retrying, job.Yielded, job.Cancelled}, attempt.Outcome) {
				isUnfinished[attempt.Shard] = true
			}
		}
		if !p.isFollowing || len(attempts) > 0 && len(isUnfinished) == 0 || p.stdout.writeErr != nil {
			return nil
		}
		if !retryutil.Sleep(ctx, followInterval) {
			return ctx.Err()
		}
	}
}

// listAttempts returns the records of the tick, oldest first. If filter has no tick, it sets that of the latest record.
func (p *outputPrinter) listAttempts(ctx context.Context) (attempts []history.Record, err error) {
	filter := p.filter
	if filter.Tick == "" {
		filter.Limit = 1
		latest, err := p.reader.Runs(ctx, filter)
		if len(latest.Items) == 0 {
			return nil, err
		}
		p.filter.Tick, filter.Tick = latest.Items[0].Tick, latest.Items[0].Tick
	}
	for filter.Limit = history.MaxLimit; ; {
		page, err := p.reader.Runs(ctx, filter)
		attempts, filter.Cursor = append(attempts, page.Items...), page.Next
		if page.Next == "" {
			slices.Reverse(attempts)
			return attempts, err
		}
	}
}

// printAttempt prints what is new in record. With --json that is a record whose output and output_offset hold only the new part.
func (p *outputPrinter) printAttempt(record history.Record) error {
	previous := cmp.Or(p.printed[record.ID], &history.Record{})
	if p.isFollowing && record.Outcome == history.Running { // an unterminated line waits for its end, unless it fills the tail
		if end := strings.LastIndexByte(record.Output, '\n'); end >= 0 || record.OutputOffset == 0 {
			record.Output = record.Output[:end+1]
		}
	}
	text, cutCount := findNewOutput(previous, &record)
	hasOutcomeChanged := record.Outcome != previous.Outcome
	p.printed[record.ID] = new(record)
	if p.jsonOutput {
		if text == "" && !hasOutcomeChanged {
			return nil
		}
		record.OutputOffset += int64(utf8.RuneCountInString(record.Output) - utf8.RuneCountInString(text))
		record.Output = text
		return p.stdout.printJSON(record)
	}
	if cutCount > 0 {
		p.stderr.printLinef("%s: %s cut here", record.Key, textfmt.FormatCount(cutCount, "character"))
	}
	p.stdout.printBlock(includeIf(p.filter.Shard == nil && record.TaskID == "" && (record.Shards > 1 || record.Shard < 0), "["+job.FormatShard(record.Shard)+"] "), text)
	if hasOutcomeChanged && (record.Outcome != history.Running || !p.isFollowing) {
		p.stderr.printLinef("%s: %s", record.Key, joinNonEmpty(string(record.Outcome), formatRunDuration(record), formatRecordDetail(record)))
	}
	return nil
}

// findNewOutput returns the part of current.Output that follows previous.Output, and how many characters are missing between them.
// If the handler has replaced its output, all of it is new.
func findNewOutput(previous, current *history.Record) (text string, cutCount int64) {
	previousText := []rune(previous.Output)
	start := current.OutputOffset - previous.OutputOffset // of current.Output, in previousText
	if cutCount = start - int64(len(previousText)); cutCount >= 0 {
		return current.Output, cutCount
	}
	if start >= 0 {
		if text, isContinued := strings.CutPrefix(current.Output, string(previousText[start:])); isContinued {
			return text, 0
		}
	}
	return current.Output, current.OutputOffset
}
