package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// confirmTimeout covers the default lease of an owner that has just died, and the election after it.
const confirmTimeout = 20 * time.Second

// confirmStop returns once no node can start a tick that the named jobs' stored settings exclude. Under format 2 the hold that
// was written with the settings stops the owners; under format 1 only a new plan does.
func (a *Admin) confirmStop(ctx context.Context, names []string, format int) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	isRetryable := func(err error) bool { return !registry.IsPermanentError(err) }
	var revision int64
	var unsynced []string
	var lastWait error // why the last complete check failed; a later one may have been cut off by ctx
	_, err := retryutil.Retry(ctx, isRetryable, func() (_ struct{}, err error) {
		if revision == 0 && format < state.Format2 {
			if isPlanned, err := a.areSettingsPlanned(ctx, names); err != nil || !isPlanned {
				lastWait = errors.New("no leader has applied it")
				return struct{}{}, cmp.Or(err, lastWait)
			}
		}
		if revision == 0 {
			requested, owners, err := a.store.RequestSync(ctx, names)
			if err != nil {
				return struct{}{}, err
			}
			revision, unsynced = requested, owners
		}
		if unsynced, err = a.store.FilterUnsynced(ctx, unsynced, revision); err == nil && len(unsynced) > 0 {
			lastWait = fmt.Errorf("these nodes, which are unreachable or of an older release, have not confirmed it: %s", strings.Join(unsynced, ", "))
			err = lastWait
		}
		return struct{}{}, err
	})
	if err != nil {
		return errutil.Errorf(job.ErrUnconfirmed, "the change is stored and will take effect, but a tick may still start: %w", cmp.Or(lastWait, err))
	}
	return nil
}

// areSettingsPlanned reports whether the plan of each named job that has a live owner reflects its settings.
func (a *Admin) areSettingsPlanned(ctx context.Context, names []string) (bool, error) {
	snapshot, err := a.store.ReadDefinitions(ctx, names)
	if err != nil {
		return false, err
	}
	for _, records := range snapshot.Jobs {
		isRunning := func(slot state.Slot) bool { return snapshot.Nodes[slot.Owner] != nil && !slot.Revoked }
		if plan := records.Plan; plan != nil && slices.ContainsFunc(plan.Slots, isRunning) && plan.SettingsRevision < records.Settings.Revision {
			return false, nil
		}
	}
	return true, nil
}
