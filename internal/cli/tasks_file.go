package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/taskjson"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

const (
	// taskBatchSize bounds the lines of one call, and those that are read ahead of it.
	taskBatchSize = 1000
	// maxLineErrorCount stops the reading of a file that is in another format.
	maxLineErrorCount = 100
)

// taskFileResult is the output of "tasks enqueue --file". Each line up to LastLine is stored, blank or in Errors.
type taskFileResult struct {
	EnqueuedCount int             `json:"enqueued"`
	ReplacedCount int             `json:"replaced"`
	ExistingCount int             `json:"exists"`
	Errors        []taskLineError `json:"errors"`
	LastLine      int             `json:"last_line"`
	// IsComplete means that the input was read to its end.
	IsComplete bool `json:"complete"`
}

type taskLineError struct {
	Line int `json:"line"`
	taskjson.Result
}

func (r *taskFileResult) formatCounts() string {
	return joinNonEmpty(textfmt.FormatCount(r.EnqueuedCount, "task")+" enqueued", includeIf(r.ReplacedCount > 0, fmt.Sprint(r.ReplacedCount, " replaced")),
		includeIf(r.ExistingCount > 0, fmt.Sprint(r.ExistingCount, " already pending or failed")),
		includeIf(len(r.Errors) > 0, textfmt.FormatCount(len(r.Errors), "error")))
}

func (a *app) enqueueTaskFile(ctx context.Context, client *shardcron.Client, queue string, f *enqueueFlags) error {
	name, source := "stdin", a.stdin
	if f.tasksPath != "-" {
		file, err := os.Open(f.tasksPath)
		if err != nil {
			return err
		}
		defer file.Close()
		name, source = f.tasksPath, file
	}
	if _, err := client.EnqueueTasks(ctx, queue); err != nil { // reports an unknown queue before any input is consumed
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan taskjson.Line, taskBatchSize)
	go func() { // not waited for, since a read of standard input cannot be canceled
		defer close(lines)
		for line := range taskjson.ReadLines(source, f.zone.location) {
			line.Task.Replace = line.Task.Replace || f.replace
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()

	result := taskFileResult{Errors: []taskLineError{}}
	err := a.enqueueLines(ctx, client, queue, name, lines, &result)
	if err := a.printChange(result, "%s: %s.", name, result.formatCounts()); err != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w\nNo line after line %d of %s was enqueued.", err, result.LastLine, name)
	}
	if len(result.Errors) > 0 {
		return fmt.Errorf("%s has %s; the other lines are stored", name, textfmt.FormatCount(len(result.Errors), "invalid line"))
	}
	return nil
}

// enqueueLines sends whatever lines are ready, so that a slow producer's tasks are not delayed until a batch is full.
func (a *app) enqueueLines(ctx context.Context, client *shardcron.Client, queue, name string, lines <-chan taskjson.Line, result *taskFileResult) error {
	for reportedAt := time.Now(); ; {
		var batch []taskjson.Line
		select {
		case line, isOpen := <-lines:
			if !isOpen {
				result.IsComplete = ctx.Err() == nil
				return context.Cause(ctx)
			}
			batch = append(batch, line)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for len(lines) > 0 && len(batch) < taskBatchSize {
			batch = append(batch, <-lines)
		}
		previousErrorCount := len(result.Errors)
		err := enqueueBatch(ctx, client, queue, batch, result)
		a.printLineErrors(name, result.Errors[previousErrorCount:])
		if err != nil {
			return err
		}
		if len(result.Errors) > maxLineErrorCount {
			return fmt.Errorf("stopped after more than %d invalid lines", maxLineErrorCount)
		}
		if time.Since(reportedAt) >= progressInterval {
			reportedAt = time.Now()
			a.stderr.printLinef("At line %d: %s", result.LastLine, result.formatCounts())
		}
	}
}

// enqueueBatch adds the results of batch to result. It returns an error that is not the fault of one line, such as a full queue.
func enqueueBatch(ctx context.Context, client *shardcron.Client, queue string, batch []taskjson.Line, result *taskFileResult) (stopErr error) {
	var tasks []shardcron.Task
	for i := range batch {
		if batch[i].Err == nil {
			tasks = append(tasks, batch[i].Task)
		}
	}
	results, _ := client.EnqueueTasks(ctx, queue, tasks...) // the error only sums up those of the results
	for i := range batch {
		line := &batch[i]
		current := shardcron.TaskResult{ID: textfmt.Truncate(line.Task.ID, 256, "…"), Status: shardcron.TaskRejected, Err: line.Err}
		if line.Err == nil {
			current, results = results[0], results[1:]
		}
		if errors.Is(line.Err, taskjson.ErrUnreadable) || line.Err == nil && current.Err != nil && !errors.Is(current.Err, shardcron.ErrInvalid) {
			stopErr = current.Err
		}
		switch result.LastLine = line.Number; current.Status {
		case shardcron.TaskEnqueued:
			result.EnqueuedCount++
		case shardcron.TaskReplaced:
			result.ReplacedCount++
		case shardcron.TaskExists:
			result.ExistingCount++
		default:
			result.Errors = append(result.Errors, taskLineError{line.Number, taskjson.NewResult(current)})
		}
	}
	return stopErr
}

// printLineErrors prints consecutive lines with the same error as one range.
func (a *app) printLineErrors(name string, lineErrors []taskLineError) {
	for len(lineErrors) > 0 {
		first, count := lineErrors[0], 1
		for count < len(lineErrors) && lineErrors[count].Line == first.Line+count && lineErrors[count].Error == first.Error && lineErrors[count].Status == first.Status {
			count++
		}
		a.stderr.printLinef("%s:%d%s: %s%s", name, first.Line, includeIf(count > 1, fmt.Sprint("-", first.Line+count-1)),
			includeIf(first.Status == shardcron.TaskUnknown, "may or may not be stored: "), first.Error)
		lineErrors = lineErrors[count:]
	}
}
