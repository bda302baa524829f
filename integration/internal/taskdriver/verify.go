package taskdriver

import (
	"context"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

// VerifyOptions parameterizes [Driver.Verify].
type VerifyOptions struct {
	// Client must have no fault.
	Client *shardcron.Client
	// ReadHistory returns the cluster's history so far.
	ReadHistory func() *check.History
	// Each phase is checked every Interval, for at most Timeout.
	Interval, Timeout time.Duration
	// ClockTolerance and OutcomeTimeout are as in [check.TaskHistory].
	ClockTolerance, OutcomeTimeout time.Duration
}

// Verify waits until every one-time task has ended, cancels the failed and the recurring ones, and waits until no key is left.
// Call it once all faults have ended and all commands have returned.
func (d *Driver) Verify(ctx context.Context, options VerifyOptions) (violations []check.Violation, err error) {
	history := check.TaskHistory{Queue: d.Queue, ClockTolerance: options.ClockTolerance, OutcomeTimeout: options.OutcomeTimeout}
	isPermanent := func(v check.Violation) bool { return v.Rule != check.NoTaskLoss && v.Rule != check.NoLeaks }
	for _, history.IsPurged = range []bool{false, true} {
		for deadline := time.Now().Add(options.Timeout); ; time.Sleep(options.Interval) {
			if history.Listed, err = d.listTasks(ctx, options.Client, history.IsPurged); err != nil {
				return nil, err
			}
			history.Edits = d.ListEdits()
			if violations = history.Check(options.ReadHistory()); len(violations) == 0 {
				break
			}
			if slices.ContainsFunc(violations, isPermanent) || time.Now().After(deadline) {
				return violations, nil
			}
		}
	}
	return nil, nil
}

// listTasks returns the queue's tasks, and with shouldCancel cancels them.
func (d *Driver) listTasks(ctx context.Context, client *shardcron.Client, shouldCancel bool) (listed []check.ListedTask, err error) {
	for options := (job.ListTasksOptions{}); ; {
		page, err := client.ListTasks(ctx, d.Queue.Name, options)
		if err != nil {
			return nil, err
		}
		var cancels []check.TaskEdit
		for _, task := range page.Tasks {
			listed = append(listed, check.ListedTask{Payload: string(task.Payload), IsPending: task.State == job.TaskPending})
			cancels = append(cancels, check.TaskEdit{Operation: "cancel", Task: job.Task{ID: task.ID}})
		}
		if shouldCancel && len(cancels) > 0 {
			d.sendEdits(ctx, client, cancels)
		}
		if options.Cursor = page.Next; page.Next == "" {
			return listed, nil
		}
	}
}

// ListEdits returns the edits of the commands that have returned.
func (d *Driver) ListEdits() []check.TaskEdit {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.edits)
}
