package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
)

// SetOverride replaces the override of a declared job. The zero override removes it.
func (a *Admin) SetOverride(ctx context.Context, name string, override job.Override, version int64) error {
	return a.updateJob(ctx, name, version, func(records *state.Records) error { return setOverride(records, override) })
}

func setOverride(records *state.Records, override job.Override) error {
	if override == (job.Override{}) {
		records.Settings.Override = nil
		return nil
	}
	if records.Settings.Stored != nil {
		return errutil.Errorf(job.ErrInvalid, "job %q is a stored job; replace it instead of overriding it", records.Name)
	}
	if _, err := records.SourceDefinition().ApplyOverride(&override); err != nil {
		return errutil.Errorf(job.ErrInvalid, "%w", err)
	}
	// A pointer to a nil slice or map encodes as null, which would decode as "not overridden".
	if override.Triggers != nil && *override.Triggers == nil {
		override.Triggers = &[]job.Trigger{}
	}
	if override.Data != nil && *override.Data == nil {
		override.Data = &map[string]string{}
	}
	records.Settings.Override = &override
	return nil
}

// PutTrigger adds a trigger to a job, or replaces the one of the same name.
func (a *Admin) PutTrigger(ctx context.Context, name string, trigger job.Trigger, version int64) error {
	trigger.Name = cmp.Or(trigger.Name, job.DefaultTrigger)
	return a.updateJob(ctx, name, version, func(records *state.Records) error {
		desired := records.DesiredDefinition()
		cron, triggers := desired.Cron, slices.Clone(desired.Triggers)
		switch i := slices.IndexFunc(triggers, func(t job.Trigger) bool { return t.Name == trigger.Name }); {
		case i >= 0:
			triggers[i] = trigger
		case trigger.Name != job.DefaultTrigger:
			triggers = append(triggers, trigger)
		case trigger.Cron != "" && hasSameJSON(trigger, job.Trigger{Name: trigger.Name, Cron: trigger.Cron}):
			cron = trigger.Cron
		default: // Job.Cron cannot express the trigger's other fields
			if trigger.Exclude.IsZero() {
				trigger.Exclude = desired.Exclude
			}
			cron, triggers = "", append(triggers, trigger)
		}
		return setTriggers(records, cron, triggers)
	})
}

// DeleteTrigger removes a trigger from a job.
func (a *Admin) DeleteTrigger(ctx context.Context, name, triggerName string, version int64) error {
	triggerName = cmp.Or(triggerName, job.DefaultTrigger)
	return a.updateJob(ctx, name, version, func(records *state.Records) error {
		desired := records.DesiredDefinition()
		if _, err := findTrigger(desired, triggerName); err != nil {
			return err
		}
		triggers := slices.DeleteFunc(slices.Clone(desired.Triggers), func(t job.Trigger) bool { return t.Name == triggerName })
		if triggerName == job.DefaultTrigger {
			return setTriggers(records, "", triggers)
		}
		return setTriggers(records, desired.Cron, triggers)
	})
}

// setTriggers modifies the definition of a stored job, and the override of a declared one.
func setTriggers(records *state.Records, cron string, triggers []job.Trigger) error {
	if records.Settings.Stored != nil {
		stored := *records.Settings.Stored
		stored.Cron, stored.Triggers = cron, triggers
		if cron == "" {
			stored.Exclude = job.Job{}.Exclude
		}
		if err := ValidateStoredJob(stored); err != nil {
			return err
		}
		records.Settings.Stored = &state.NewDefinition(stored).Job
		return nil
	}
	override, desired := *cmp.Or(records.Settings.Override, &job.Override{}), records.DesiredDefinition()
	if cron != desired.Cron {
		override.Cron = &cron
	}
	if !hasSameJSON(job.Job{Triggers: triggers}, job.Job{Triggers: desired.Triggers}) { // within a Job, nil and empty encode alike
		override.Triggers = &triggers
	}
	return setOverride(records, override)
}
