package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// deletionTimeout is how long storing a job waits for the leader to finish deleting one of the same name.
const deletionTimeout = 2 * time.Second

// StoreMode says whether a job to be stored may or must exist already.
type StoreMode int

// The modes of [Admin.StoreJobs].
const (
	Create StoreMode = iota
	Replace
	CreateOrReplace
)

// StoreJobs creates or replaces stored jobs. Each job that exists must be at version, unless that is [job.AnyVersion].
func (a *Admin) StoreJobs(ctx context.Context, jobs []job.Job, mode StoreMode, version int64) error {
	var update settingsUpdate
	var errs []error
	jobsByName := map[string]*job.Job{}
	for i, j := range jobs {
		if len(errs) == maxErrorCount {
			errs = append(errs, fmt.Errorf("validation stopped after %d invalid jobs, with %d of %d not checked", len(errs), len(jobs)-i, len(jobs)))
			break
		}
		if err := ValidateStoredJob(j); err != nil {
			errs = append(errs, err)
		} else if jobsByName[j.Name] != nil {
			errs = append(errs, errutil.Errorf(job.ErrInvalid, "job %q is given twice", j.Name))
		} else {
			jobsByName[j.Name] = &state.NewDefinition(j).Job
			update.names = append(update.names, j.Name)
			update.upstreams = append(update.upstreams, j.ListUpstreams()...)
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	deletionDeadline := time.Now().Add(deletionTimeout)
	update.apply = func(snapshot *state.Snapshot, name string) error {
		records := snapshot.Jobs[name]
		switch {
		case records == nil && mode == Replace:
			return newJobNotFoundError(snapshot, name)
		case records == nil:
			snapshot.Jobs[name] = &state.Records{Name: name, Settings: state.Settings{Stored: jobsByName[name]}}
			return nil
		case records.Declared != nil:
			return errutil.Errorf(job.ErrDeclared, "job %q is declared in the code of a live node; override it instead", name)
		case records.Settings.Deleted && snapshot.Leader != "" && snapshot.Now.Before(deletionDeadline):
			return registry.ErrStaleRead
		case records.Settings.Stored == nil && !records.Settings.Deleted && len(records.DecodeErrors) == 0:
			return errutil.Errorf(job.ErrDeclared, "job %q was declared in code; override it, or delete it first", name)
		}
		if _, err := getMutableJob(snapshot, name, version); err != nil || mode == Create {
			return cmp.Or(err, errutil.Errorf(job.ErrExists, "job %q exists already", name))
		}
		records.Settings.Stored = jobsByName[name]
		return nil
	}
	_, err := a.updateSettings(ctx, update)
	return err
}

// ValidateStoredJob is [job.Job.Validate] with the additional rules for a stored job. The error matches [job.ErrInvalid].
func ValidateStoredJob(j job.Job) error {
	errs := []error{j.Validate()}
	if j.Handler == "" {
		errs = append(errs, &job.FieldError{Job: j.Name, Field: "Handler", Rule: "a stored job must name a handler that nodes offer"})
	}
	if j.Before != nil || j.After != nil || len(j.Middleware) > 0 {
		errs = append(errs, &job.FieldError{Job: j.Name, Field: "Before, After or Middleware", Value: "func", Rule: "functions cannot be stored"})
	}
	if err := errors.Join(errs...); err != nil {
		return errutil.Errorf(job.ErrInvalid, "%w", err)
	}
	return nil
}
