package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/shardcron/shardcron/executor"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// Catalog holds the jobs that a node declares and the handlers that it offers to stored jobs.
type Catalog struct {
	middleware []job.Middleware
	changed    retryutil.Notifier

	mu            sync.RWMutex
	jobs          map[string]declaredJob
	namedHandlers map[string]*executor.Handlers
}

type declaredJob struct {
	definition state.EncodedDefinition
	upstreams  []string
	isQueue    bool
	handlers   *executor.Handlers
}

// NewCatalog returns an empty catalog that wraps every handler in the middleware.
func NewCatalog(middleware []job.Middleware) *Catalog {
	return &Catalog{middleware: middleware, changed: retryutil.NewNotifier(), jobs: map[string]declaredJob{}, namedHandlers: map[string]*executor.Handlers{}}
}

func applyMiddleware(handler job.Handler, middleware []job.Middleware) job.Handler {
	for _, m := range slices.Backward(middleware) {
		handler = m(handler)
	}
	return handler
}

// DeclareJob adds a job. With replace, it overwrites one of the same name.
func (c *Catalog) DeclareJob(j job.Job, handler job.Handler, replace bool) error {
	return c.declare(j, nil, handler, replace)
}

// DeclareQueue is DeclareJob for a task queue.
func (c *Catalog) DeclareQueue(queue job.Queue, handler job.Handler, replace bool) error {
	return c.declare(queue.Job(), &queue, handler, replace)
}

// HasQueue reports whether a queue of that name is declared.
func (c *Catalog) HasQueue(name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.jobs[name].isQueue
}

func (c *Catalog) declare(j job.Job, queue *job.Queue, handler job.Handler, replace bool) error {
	validate, encode := j.Validate, func() state.EncodedDefinition { return state.EncodeDefinition(j) }
	if queue != nil {
		validate, encode = queue.Validate, func() state.EncodedDefinition { return state.EncodeQueue(*queue) }
	}
	newFieldError := func(field, value, rule string) error {
		return &job.FieldError{Job: j.Name, Field: field, Value: value, Rule: rule}
	}
	errs := []error{validate()}
	if handler == nil {
		errs = append(errs, newFieldError("handler", "nil", "must be a function"))
	}
	if j.Handler != "" {
		errs = append(errs, newFieldError("Handler", j.Handler, "is for jobs stored through the Client; a registered job has its own"))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	entry := declaredJob{encode(), j.ListUpstreams(), queue != nil, &executor.Handlers{
		Shard: applyMiddleware(applyMiddleware(handler, j.Middleware), c.middleware), Before: j.Before, After: j.After,
	}}

	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.jobs[j.Name]; exists && !replace {
		return newFieldError("Name", j.Name, "is registered already; use Replace to change the job")
	}
	if err := job.CheckDependencyCycle(j.Name, func(name string) []string {
		if name == j.Name {
			return entry.upstreams
		}
		return c.jobs[name].upstreams
	}); err != nil {
		return err
	}
	c.jobs[j.Name] = entry
	c.changed.Notify()
	return nil
}

// RemoveJob drops a job.
func (c *Catalog) RemoveJob(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.jobs[name]; !exists {
		return fmt.Errorf("job %q is not registered on this node", name)
	}
	delete(c.jobs, name)
	c.changed.Notify()
	return nil
}

// AddHandler adds or replaces a handler that stored jobs can name.
func (c *Catalog) AddHandler(name string, handler job.Handler) error {
	if err := job.CheckName(name, job.MaxNameBytes); err != nil {
		return fmt.Errorf("handler name %q: %w", name, err)
	}
	if handler == nil {
		return fmt.Errorf("handler %q: must be a function, not nil", name)
	}
	handlers := &executor.Handlers{Shard: applyMiddleware(handler, c.middleware)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namedHandlers[name] = handlers
	c.changed.Notify()
	return nil
}

// RemoveHandler drops a handler.
func (c *Catalog) RemoveHandler(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.namedHandlers[name] == nil {
		return fmt.Errorf("handler %q is not offered by this node", name)
	}
	delete(c.namedHandlers, name)
	c.changed.Notify()
	return nil
}

func (c *Catalog) getHandlers(definition *state.Definition) *executor.Handlers {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if definition.Handler != "" {
		return c.namedHandlers[definition.Handler]
	}
	if declared := c.jobs[definition.Name]; declared.isQueue == (definition.Queue != nil) {
		return declared.handlers
	}
	return nil
}

// buildManifest returns the definitions and the handlers' names, sorted by name.
func (c *Catalog) buildManifest() (jobs []state.EncodedDefinition, handlers []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	select {
	case <-c.changed: // this manifest includes the pending change
	default:
	}
	for _, name := range slices.Sorted(maps.Keys(c.jobs)) {
		jobs = append(jobs, c.jobs[name].definition)
	}
	return jobs, slices.Sorted(maps.Keys(c.namedHandlers))
}
