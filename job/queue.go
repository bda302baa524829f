package job

import (
	"cmp"
	"errors"
	"time"
)

// The defaults of a [Queue].
const (
	DefaultQueueShards        = 32
	DefaultQueueMaxConcurrent = 256
	DefaultQueueMaxTasks      = 2_000_000
)

// Queue describes a set of tasks that share a handler. It is a job whose shards run tasks in place of ticks, so it shares its
// name with jobs, and is paused and deleted like one. Zero values are the defaults.
type Queue struct {
	// Name identifies the queue within its namespace.
	Name string
	// Description and Group are as in [Job].
	Description, Group string
	// Shards is how many nodes can share the work. It is fixed once the queue exists. The default is 32.
	Shards int
	// MaxConcurrent caps how many of its tasks run at once on each node. The default is 256.
	MaxConcurrent int
	// MaxTasks caps the stored tasks, pending and failed. The default is 2,000,000.
	MaxTasks int

	// Misfire and MisfireThreshold apply to recurring tasks. A one-time task runs however late it is.
	Misfire          Misfire
	MisfireThreshold time.Duration
	// Delivery, Timeout, Retry, Selector and Middleware are as in [Job].
	Delivery   Delivery
	Timeout    time.Duration
	Retry      Retry
	Selector   map[string]string
	Middleware []Middleware
}

// Job returns the job that runs the queue.
func (q *Queue) Job() Job {
	return Job{
		Name: q.Name, Description: q.Description, Group: q.Group,
		Shards: cmp.Or(q.Shards, DefaultQueueShards), MaxConcurrent: cmp.Or(q.MaxConcurrent, DefaultQueueMaxConcurrent),
		Misfire: q.Misfire, MisfireThreshold: q.MisfireThreshold, Delivery: q.Delivery, Timeout: q.Timeout, Retry: q.Retry,
		Selector: q.Selector, Middleware: q.Middleware,
		TakeoverDelay: NoTakeoverDelay, // one long task must not delay the takeover of all others
	}
}

// Validate returns every error in the queue, as joined [*FieldError] values.
func (q *Queue) Validate() error {
	v, j := validator{jobName: q.Name}, q.Job()
	checkNotNegative(&v, "MaxTasks", q.MaxTasks)
	return errors.Join(append(v.errs, j.Validate())...)
}
