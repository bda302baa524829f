package jobsfile

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/shardcron/shardcron/job"
)

// Scheduler is the part of *shardcron.Scheduler that a file is applied to.
type Scheduler interface {
	Replace(j job.Job, handler job.Handler) error
	ReplaceQueue(queue job.Queue, handler job.Handler) error
	Unregister(name string) error
	Handle(name string, handler job.Handler) error
	Unhandle(name string) error
}

// Applier applies successive versions of one file to a scheduler. It does not modify jobs that were registered in other ways
// under other names.
type Applier struct {
	scheduler Scheduler

	mu       sync.Mutex
	jobs     map[string]bool
	handlers map[string]bool
}

// NewApplier returns an Applier that has applied nothing.
func NewApplier(scheduler Scheduler) *Applier {
	return &Applier{scheduler: scheduler, jobs: map[string]bool{}, handlers: map[string]bool{}}
}

// Apply registers the file's jobs, queues and handlers, and unregisters those that only earlier files had. A job that the scheduler
// rejects keeps its previous definition; the other jobs are still applied.
func (a *Applier) Apply(file *File) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var errs []error
	recordResult := func(err error) bool {
		errs = append(errs, err)
		return err == nil
	}
	removedJobs := maps.Clone(a.jobs)
	for _, entry := range file.Jobs {
		delete(removedJobs, entry.Job.Name)
	}
	for i := range file.Queues {
		delete(removedJobs, file.Queues[i].Queue.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(removedJobs)) {
		if recordResult(a.scheduler.Unregister(name)) {
			delete(a.jobs, name)
		}
	}
	// Replacing parents first prevents a transient cycle of old and new dependencies.
	for _, entry := range sortByDependency(file.Jobs) {
		if recordResult(a.scheduler.Replace(entry.Job, entry.Handler)) {
			a.jobs[entry.Job.Name] = true
		}
	}
	for _, entry := range file.Queues {
		if recordResult(a.scheduler.ReplaceQueue(entry.Queue, entry.Handler)) {
			a.jobs[entry.Queue.Name] = true
		}
	}
	for name := range a.handlers {
		if file.Handlers[name] == nil && recordResult(a.scheduler.Unhandle(name)) {
			delete(a.handlers, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Handlers)) {
		if recordResult(a.scheduler.Handle(name, file.Handlers[name])) {
			a.handlers[name] = true
		}
	}
	return errors.Join(errs...)
}

// sortByDependency returns entries with each job after its upstreams.
func sortByDependency(entries []Entry) (ordered []*Entry) {
	byName := make(map[string]*Entry, len(entries))
	for i := range entries {
		byName[entries[i].Job.Name] = &entries[i]
	}
	names, _ := job.SortByDependency(listNames(entries), indexUpstreams(entries))
	for _, name := range names {
		ordered = append(ordered, byName[name])
	}
	return ordered
}

func listNames(entries []Entry) (names []string) {
	for i := range entries {
		names = append(names, entries[i].Job.Name)
	}
	return names
}

// indexUpstreams returns a function that gives the upstreams of the entry with a name.
func indexUpstreams(entries []Entry) func(name string) []string {
	upstreams := map[string][]string{}
	for i := range entries {
		upstreams[entries[i].Job.Name] = entries[i].Job.ListUpstreams()
	}
	return func(name string) []string { return upstreams[name] }
}
