package taskdriver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

// Driver is the workload of one queue. Its commands may run concurrently, but only one goroutine may generate them.
type Driver struct {
	Queue  job.Queue
	Random *rand.Rand
	// BurstSize is the most tasks in one call. RecurringCount is the number of IDs that may hold a recurring task.
	BurstSize, RecurringCount int

	// generated holds every task so far, in order.
	generated []job.Task

	mu    sync.Mutex
	edits []check.TaskEdit
}

// Command is one call of a client.
type Command func(context.Context, *shardcron.Client)

// GenerateCommand returns a random enqueue, replacement, cancellation or retry.
func (d *Driver) GenerateCommand() Command {
	r := d.Random
	var edits []check.TaskEdit
	switch choice := r.IntN(20); {
	case choice == 0:
		runAt := d.pickRunAt()
		for range 1 + r.IntN(d.BurstSize) {
			edits = append(edits, d.newEnqueue(job.Task{RunAt: runAt}, 0))
		}
	case choice < 8 || len(d.generated) == 0:
		for range 1 + r.IntN(3) {
			edits = append(edits, d.newEnqueue(job.Task{RunAt: d.pickRunAt()}, 0))
		}
	case choice < 10 && d.RecurringCount > 0:
		seconds := 1 + r.IntN(3)
		task := job.Task{ID: d.pickRecurringID(), Cron: fmt.Sprintf("0/%d * * * * ?", seconds), Replace: r.IntN(2) == 0}
		edits = append(edits, d.newEnqueue(task, time.Duration(seconds)*time.Second))
	case choice < 13:
		task := d.pickTask()
		if r.IntN(3) > 0 {
			task.RunAt = d.pickRunAt()
		}
		edits = append(edits, d.newEnqueue(job.Task{ID: task.ID, RunAt: task.RunAt, Replace: r.IntN(4) > 0}, 0))
	case choice < 18:
		for range 1 + r.IntN(3) {
			edits = append(edits, check.TaskEdit{Operation: "cancel", Task: job.Task{ID: d.pickTask().ID}})
		}
	case choice == 18:
		return d.retryFailedTasks
	default:
		for range 3 {
			edits = append(edits, check.TaskEdit{Operation: "retry", Task: job.Task{ID: d.pickTask().ID}})
		}
	}
	return func(ctx context.Context, client *shardcron.Client) { d.sendEdits(ctx, client, edits) }
}

func (d *Driver) retryFailedTasks(ctx context.Context, client *shardcron.Client) {
	page, _ := client.ListTasks(ctx, d.Queue.Name, job.ListTasksOptions{State: job.TaskFailed}) // after an error it is empty
	var edits []check.TaskEdit
	for _, task := range page.Tasks {
		edits = append(edits, check.TaskEdit{Operation: "retry", Task: job.Task{ID: task.ID}})
	}
	if len(edits) > 0 {
		d.sendEdits(ctx, client, edits)
	}
}

// NewEnqueueCommand returns a command that enqueues task. With a period, it must have the Cron of that period.
func (d *Driver) NewEnqueueCommand(task job.Task, period time.Duration) Command {
	edits := []check.TaskEdit{d.newEnqueue(task, period)}
	return func(ctx context.Context, client *shardcron.Client) { d.sendEdits(ctx, client, edits) }
}

// GenerateCancelRace returns a command that enqueues tasks and cancels them one by one while a node claims them.
func (d *Driver) GenerateCancelRace(interval time.Duration) Command {
	const taskCount = 8
	var enqueues []check.TaskEdit
	for range taskCount {
		enqueues = append(enqueues, d.newEnqueue(job.Task{}, 0))
	}
	return func(ctx context.Context, client *shardcron.Client) {
		d.sendEdits(ctx, client, enqueues)
		var cancels sync.WaitGroup
		for _, enqueue := range enqueues {
			cancels.Go(func() {
				d.sendEdits(ctx, client, []check.TaskEdit{{Operation: "cancel", Task: job.Task{ID: enqueue.Task.ID}}})
			})
			time.Sleep(interval)
		}
		cancels.Wait()
	}
}

// pickRunAt returns no time, a past one, one that may be claimed already, or a later one.
func (d *Driver) pickRunAt() time.Time {
	limits := []time.Duration{0, -time.Second, time.Second, 2 * time.Second, 6 * time.Second}
	if limit := limits[d.Random.IntN(len(limits))]; limit != 0 {
		return time.Now().Add(time.Duration(d.Random.Float64() * float64(limit)))
	}
	return time.Time{}
}

func (d *Driver) pickRecurringID() string { return fmt.Sprint("r", d.Random.IntN(d.RecurringCount)) }

// pickTask returns a recent task, which is likely to be stored still, or one of the recurring IDs.
func (d *Driver) pickTask() job.Task {
	if d.RecurringCount > 0 && d.Random.IntN(8) == 0 {
		return job.Task{ID: d.pickRecurringID()}
	}
	recentCount := min(len(d.generated), 4<<d.Random.IntN(4))
	return d.generated[len(d.generated)-1-d.Random.IntN(recentCount)]
}

// newEnqueue gives task a unique payload, and a new ID if it has none.
func (d *Driver) newEnqueue(task job.Task, period time.Duration) check.TaskEdit {
	if task.ID == "" {
		task.ID = fmt.Sprint("t", len(d.generated))
	}
	task.Payload = fmt.Appendf(nil, "%s#%d", task.ID, len(d.generated))
	d.generated = append(d.generated, task)
	if task.Replace {
		return check.TaskEdit{Operation: "replace", Task: task, Period: period}
	}
	return check.TaskEdit{Operation: "enqueue", Task: task, Period: period}
}

// sendEdits makes one call, by the operation of the first of edits. It ignores the error, which sums up those of the results.
func (d *Driver) sendEdits(ctx context.Context, client *shardcron.Client, edits []check.TaskEdit) {
	tasks, ids := make([]job.Task, len(edits)), make([]string, len(edits))
	for i := range edits {
		tasks[i], ids[i] = edits[i].Task, edits[i].Task.ID
	}
	var results []job.TaskResult
	start := time.Now()
	switch edits[0].Operation {
	case "cancel":
		results, _ = client.CancelTasks(ctx, d.Queue.Name, ids...)
	case "retry":
		results, _ = client.RetryTasks(ctx, d.Queue.Name, ids...)
	default:
		results, _ = client.EnqueueTasks(ctx, d.Queue.Name, tasks...)
	}
	end := time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, edit := range edits {
		edit.Start, edit.End, edit.Result = start, end, results[i]
		d.edits = append(d.edits, edit)
	}
}
