package admin

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
)

// SetPaused pauses or resumes scope, and returns the names of the jobs that changed.
func (a *Admin) SetPaused(ctx context.Context, scope job.Scope, isPaused bool) ([]string, error) {
	names, err := a.listJobsInScope(ctx, scope)
	if err != nil {
		return nil, err
	}
	return a.updateSettings(ctx, settingsUpdate{names: names, stopsTicks: isPaused, apply: func(snapshot *state.Snapshot, name string) error {
		records, err := getMutableJob(snapshot, name, job.AnyVersion)
		if err != nil {
			return err
		}
		pause := state.Pause{Trigger: scope.Trigger, Shard: scope.Shard, From: snapshot.Now.UnixMilli()}
		if err := a.updateFromReports(ctx, records, scope, isPaused); err != nil {
			return err
		}
		if !isPaused && records.Settings.EndPause(pause, pause.From) {
			return nil
		}
		if err := checkPauseScope(records.DesiredDefinition(), pause); err != nil {
			return err
		}
		if isPaused && !records.Settings.StartPause(pause) {
			return errutil.Errorf(job.ErrInvalid,
				"job %q has %d pauses in force, or that a shard has yet to pass, which is the limit; resume some, or pause a whole trigger or shard", name, job.MaxPauses)
		}
		if !isPaused && records.Settings.IsPaused(state.Pause{}) {
			return errutil.Errorf(job.ErrConflict, "job %q is paused as a whole; resume the job", name)
		}
		return nil
	}})
}

func (a *Admin) listJobsInScope(ctx context.Context, scope job.Scope) ([]string, error) {
	switch {
	case (scope.Job == "") == (scope.Group == ""):
		return nil, errutil.Errorf(job.ErrInvalid, "name either a job or a group")
	case scope.Job != "":
		return []string{scope.Job}, nil
	case scope.Trigger != "" || scope.Shard != nil:
		return nil, errutil.Errorf(job.ErrInvalid, "a trigger or a shard belongs to a job, not to a group")
	}
	snapshot, err := a.store.ReadAllDefinitions(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(snapshot.ListJobNames(), func(name string) bool {
		source := snapshot.Jobs[name].SourceDefinition()
		return source == nil || source.Group != scope.Group || snapshot.Jobs[name].Settings.Deleted
	})
	if len(names) == 0 {
		return nil, errutil.Errorf(job.ErrNotFound, "no job is in the group %q", scope.Group)
	}
	return names, nil
}

func checkPauseScope(definition *state.Definition, pause state.Pause) (err error) {
	if pause.Trigger != "" {
		_, err = findTrigger(definition, pause.Trigger)
	}
	if err == nil && pause.Shard != nil {
		err = checkShards(definition, *pause.Shard)
	}
	return err
}

// deleteStalePauses deletes the pauses of triggers and shards that are in neither the desired nor the planned definition.
func deleteStalePauses(records *state.Records) {
	if len(records.Settings.Pauses) == 0 {
		return
	}
	desired := records.DesiredDefinition()
	records.Settings.Pauses = slices.DeleteFunc(records.Settings.Pauses, func(pause state.Pause) bool {
		return checkPauseScope(desired, pause) != nil && (records.Plan == nil || checkPauseScope(records.Plan.Definition, pause) != nil)
	})
}

func checkShards(d *state.Definition, shards ...int) error {
	if i := slices.IndexFunc(shards, func(shard int) bool { return shard < 0 || shard >= d.Shards }); i >= 0 {
		return errutil.Errorf(job.ErrNotFound, "job %q has no shard %d (Shards is %d, so 0 to %d)", d.Name, shards[i], d.Shards, d.Shards-1)
	}
	return nil
}

// findTrigger returns the named trigger or, if name is empty, the job's only one.
func findTrigger(d *state.Definition, name string) (job.Trigger, error) {
	triggers := d.AllTriggers()
	var names []string
	for _, trigger := range triggers {
		if trigger.Name == name || name == "" && len(triggers) == 1 {
			return trigger, nil
		}
		names = append(names, strconv.Quote(trigger.Name))
	}
	switch {
	case len(triggers) == 0:
		return job.Trigger{}, errutil.Errorf(job.ErrNotFound, "job %q has no trigger", d.Name)
	case name == "":
		return job.Trigger{}, errutil.Errorf(job.ErrInvalid, "job %q has several triggers; name one of %s", d.Name, strings.Join(names, ", "))
	default:
		return job.Trigger{}, errutil.Errorf(job.ErrNotFound, "job %q has no trigger %q, only %s", d.Name, name, strings.Join(names, ", "))
	}
}

// updateFromReports makes the changes to records.Settings that depend on the shards' states: a resume ends the quarantines in
// scope, and a pause drops the ended ones that every shard has passed, once there are many.
func (a *Admin) updateFromReports(ctx context.Context, records *state.Records, scope job.Scope, isPaused bool) error {
	if records.Plan == nil || isPaused && len(records.Settings.Pauses) <= state.RetainedPauseCount || !isPaused && scope.Trigger != "" {
		return nil
	}
	snapshot, err := a.readJob(ctx, records.Name)
	if err != nil {
		return err
	}
	full := snapshot.Jobs[records.Name]
	if isPaused {
		records.Settings.DropPassedPauses(min(full.FindPassedThrough(), snapshot.Now.Add(-snapshot.MaxClockSkew).UnixMilli()))
		return nil
	}
	resumed := map[int]job.Millis{}
	for i, shardState := range cmp.Or(full.Plan, records.Plan).ResolveStates(full.Reports) {
		shard, since := cmp.Or(full.Plan, records.Plan).Slots[i].Shard, shardState.Quarantine.Since
		if since != 0 && (scope.Shard == nil || *scope.Shard == shard || records.Settings.ResumedQuarantines[shard] == since) {
			resumed[shard] = since
		}
	}
	if len(resumed) > 0 {
		records.Settings.ResumedQuarantines = resumed
	}
	return nil
}
