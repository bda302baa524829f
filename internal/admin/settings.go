package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// settingsUpdate is one change to the settings of some jobs.
type settingsUpdate struct {
	names []string
	// upstreams holds the jobs that the new definitions depend on. The update conflicts with an edit of any job upstream of
	// those, since two valid edits can form a cycle together.
	upstreams []string
	// stopsTicks makes the update return only once no node can start a tick that it excludes.
	stopsTicks bool
	// apply validates and modifies the named job's Settings in snapshot. It is called again, with a new snapshot, after each conflict.
	apply func(snapshot *state.Snapshot, name string) error
}

// updateJob applies a change to the Settings of one job, which must be mutable and at version.
func (a *Admin) updateJob(ctx context.Context, name string, version int64, apply func(*state.Records) error) error {
	_, err := a.updateSettings(ctx, settingsUpdate{names: []string{name}, stopsTicks: true, apply: func(snapshot *state.Snapshot, name string) error {
		records, err := getMutableJob(snapshot, name, version)
		if err != nil {
			return err
		}
		return apply(records)
	}})
	return err
}

// updateSettings validates update for every job before it writes any, and returns the names of the jobs that it changed.
func (a *Admin) updateSettings(ctx context.Context, update settingsUpdate) (changed []string, err error) {
	if len(update.names) == 0 {
		return nil, nil
	}
	var snapshot *state.Snapshot
	names := update.names
	err = retryOnConflict(ctx, func() (err error) {
		write := registry.SettingsWrite{AddsDependencies: len(update.upstreams) > 0, HoldsStarts: update.stopsTicks}
		if snapshot, write.IsExclusive, err = a.readForUpdate(ctx, update); err != nil {
			return err
		}
		modified, err := update.applyToAll(snapshot)
		if err == nil {
			err = a.ensureFormat(ctx, snapshot, modified)
		}
		if err != nil {
			return err
		}
		write.Names = modified
		committedCount, err := a.store.PutSettings(ctx, snapshot, write)
		if committedCount > 0 {
			changed = append(changed, modified[:committedCount]...)
			update.names = update.names[slices.Index(update.names, modified[committedCount-1])+1:]
		}
		return err
	})
	if err != nil && len(changed) > 0 {
		err = fmt.Errorf("after %d jobs were changed, up to %q: %w", len(changed), changed[len(changed)-1], err)
	} else if err == nil && update.stopsTicks {
		err = a.confirmStop(ctx, names, snapshot.Format) // also if nothing changed, since an earlier call may not have been confirmed
	}
	return changed, err
}

// readForUpdate returns the records that update is validated against, and whether they are those of every job.
func (a *Admin) readForUpdate(ctx context.Context, update settingsUpdate) (snapshot *state.Snapshot, isComplete bool, err error) {
	const maxGuardedCount = 8 // each job that is read adds a condition to the transaction
	if len(update.upstreams) == 0 {
		snapshot, err = a.store.ReadDefinitions(ctx, update.names)
		return snapshot, false, err
	}
	if names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(update.names, update.upstreams)))); len(names) <= maxGuardedCount {
		if snapshot, err = a.store.ReadJobs(ctx, names...); err != nil {
			return nil, false, err
		}
		// A plan's Downstream lags behind the settings, so it rules out job.MaxDependents only if it is far below it.
		mayReachLimit := func(name string) bool {
			records := snapshot.Jobs[name]
			return records != nil && (records.Plan == nil || len(records.Plan.Downstream) >= job.MaxDependents/2)
		}
		if snapshot.Format >= state.Format2 && snapshot.Leader != "" && len(snapshot.Jobs) <= maxGuardedCount &&
			!slices.ContainsFunc(update.upstreams, mayReachLimit) {
			return snapshot, false, nil
		}
	}
	snapshot, err = a.store.ReadAllDefinitions(ctx)
	return snapshot, true, err
}

// applyToAll applies the update to snapshot, and returns the names of the jobs whose Settings differ afterwards.
func (u settingsUpdate) applyToAll(snapshot *state.Snapshot) (modified []string, err error) {
	var errs []error
	for _, name := range u.names {
		var before state.Settings
		if records := snapshot.Jobs[name]; records != nil {
			before = records.Settings
			before.Pauses = slices.Clone(before.Pauses) // EndPause modifies the slice
		}
		if err := u.apply(snapshot, name); err != nil {
			errs = append(errs, err)
			continue
		}
		if snapshot.Jobs[name] == nil { // apply skipped a missing job
			continue
		}
		after := &snapshot.Jobs[name].Settings
		if hasSameJSON(after, &before) {
			continue
		}
		if !hasSameJSON(after.Stored, before.Stored) || !hasSameJSON(after.Override, before.Override) {
			after.ChangedAt = max(snapshot.Now.UnixMilli(), before.ChangedAt+1) // it is also the version, so it must increase
		}
		deleteStalePauses(snapshot.Jobs[name])
		modified = append(modified, name)
	}
	if len(u.upstreams) > 0 && len(errs) == 0 {
		errs = checkDependencies(snapshot, modified)
	}
	return modified, joinErrors(errs)
}

func hasSameJSON[T any](a, b T) bool { return bytes.Equal(jsontext.Encode(a), jsontext.Encode(b)) }

// maxErrorCount is the number of errors that a bulk call reports.
const maxErrorCount = 10

// joinErrors is [errors.Join] for a bulk call: it counts the errors after the first maxErrorCount.
func joinErrors(errs []error) error {
	if omittedCount := len(errs) - maxErrorCount; omittedCount > 0 {
		errs = append(errs[:maxErrorCount], fmt.Errorf("and %d more", omittedCount))
	}
	return errors.Join(errs...)
}

// checkDependencies rejects each DependsOn or WaitFor of the named jobs that the leader would ignore or that could never fire.
func checkDependencies(snapshot *state.Snapshot, names []string) (errs []error) {
	upstreams, dependentCounts := map[string][]string{}, map[string]int{}
	for name, records := range snapshot.Jobs {
		if source := records.SourceDefinition(); source != nil && !records.Settings.Deleted {
			upstreams[name] = source.ListUpstreams()
			for _, upstream := range upstreams[name] {
				dependentCounts[upstream]++
			}
		}
	}
	listUpstreams := func(name string) []string { return upstreams[name] }
	_, isOnCycle := job.SortByDependency(slices.Collect(maps.Keys(upstreams)), listUpstreams)
	for _, name := range names {
		if len(errs) >= maxErrorCount {
			break // each error may list a cycle as long as names
		}
		var err error
		for _, upstream := range upstreams[name] {
			if _, exists := upstreams[upstream]; !exists {
				err = job.NewUpstreamError(name, upstreams[name], upstream, "there is no such job")
			} else if countErr := job.CheckDependentCount(upstream, dependentCounts[upstream]-1); countErr != nil { // the count includes this job
				err = job.NewUpstreamError(name, upstreams[name], upstream, countErr.Error())
			}
		}
		if len(isOnCycle) > 0 {
			err = cmp.Or(job.CheckDependencyCycle(name, listUpstreams), err)
		}
		if err != nil {
			errs = append(errs, errutil.Errorf(job.ErrInvalid, "%w", err))
		}
	}
	return errs
}
