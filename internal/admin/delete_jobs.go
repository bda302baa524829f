package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// planTimeout is how long a deletion waits for the plan of a new job, which lists its dependents, before it reads every job instead.
const planTimeout = 500 * time.Millisecond

// jobDeletion is the state of one call of [Admin.DeleteJobs].
type jobDeletion struct {
	store *registry.AdminStore
	// names is sorted.
	names        []string
	skipsMissing bool
	planDeadline time.Time
	// allDependents holds the remaining dependents of every job. It is read at most once for the snapshot allDependentsFor.
	allDependents    map[string][]string
	allDependentsFor *state.Snapshot
}

// DeleteJobs marks jobs for deletion by the leader, and returns those that were not marked already, sorted.
func (a *Admin) DeleteJobs(ctx context.Context, names []string, skipsMissing bool) ([]string, error) {
	d := &jobDeletion{
		store: a.store, names: slices.Compact(slices.Sorted(slices.Values(names))), skipsMissing: skipsMissing, planDeadline: time.Now().Add(planTimeout),
	}
	return a.updateSettings(ctx, settingsUpdate{names: d.names, stopsTicks: true, apply: func(snapshot *state.Snapshot, name string) error {
		return d.markDeleted(ctx, snapshot, name)
	}})
}

func (d *jobDeletion) markDeleted(ctx context.Context, snapshot *state.Snapshot, name string) error {
	if records := snapshot.Jobs[name]; records == nil && d.skipsMissing || records != nil && records.Settings.Deleted {
		return nil
	}
	records, err := getMutableJob(snapshot, name, job.AnyVersion)
	if err != nil {
		return err
	}
	if records.Declared != nil {
		return errutil.Errorf(job.ErrDeclared, "job %q is still declared in the code of a live node; remove it there first, or pause it", name)
	}
	if remaining, err := d.listRemainingDependents(ctx, snapshot, records); err != nil {
		return err
	} else if len(remaining) > 0 {
		return errutil.Errorf(job.ErrConflict, "job %q cannot be deleted while these jobs depend on it: %s; delete them in the same call, or change them first",
			name, strings.Join(remaining, ", "))
	}
	records.Settings.Deleted = true
	return nil
}

// listRemainingDependents returns the jobs that depend on one job and are not being deleted.
func (d *jobDeletion) listRemainingDependents(ctx context.Context, snapshot *state.Snapshot, records *state.Records) ([]string, error) {
	switch plan := records.Plan; {
	case plan != nil && len(plan.Dependents)+len(plan.Downstream) == 0:
		return nil, nil
	case plan != nil:
		dependents, err := d.store.ReadDefinitions(ctx, slices.Concat(plan.Dependents, plan.Downstream))
		if err != nil {
			return nil, err
		}
		return d.indexDependents(dependents)[records.Name], nil
	case snapshot.Leader != "" && snapshot.Now.Before(d.planDeadline):
		return nil, registry.ErrStaleRead
	case d.allDependentsFor != snapshot:
		all, err := d.store.ReadAllDefinitions(ctx)
		if err != nil {
			return nil, err
		}
		d.allDependents, d.allDependentsFor = d.indexDependents(all), snapshot
	}
	return d.allDependents[records.Name], nil
}

// indexDependents returns, by upstream job, the jobs of snapshot that depend on it and are not being deleted.
func (d *jobDeletion) indexDependents(snapshot *state.Snapshot) map[string][]string {
	dependents := map[string][]string{}
	for _, name := range snapshot.ListJobNames() {
		_, isDeleted := slices.BinarySearch(d.names, name)
		if source := snapshot.Jobs[name].SourceDefinition(); source != nil && !isDeleted && !snapshot.Jobs[name].Settings.Deleted {
			for _, upstream := range source.ListUpstreams() {
				dependents[upstream] = append(dependents[upstream], name)
			}
		}
	}
	return dependents
}
