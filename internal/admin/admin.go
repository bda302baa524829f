// Package admin implements the commands of shardcron.Client over the typed calls of [registry.AdminStore].
//
// A command that writes reads a snapshot, validates against it, and writes on condition that the records it read are unchanged.
// retryOnConflict repeats all three steps. Build new commands on it, or on its two users: updateJob for a job's settings, and
// enqueueRequests for its queue. Errors match one of the sentinels of package job.
package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/coalesce"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// Admin executes operator commands on one namespace. It is safe for concurrent use.
type Admin struct {
	store *registry.AdminStore
	// planReads lets concurrent requests for one job share the read of its plan.
	planReads coalesce.Group[*state.Snapshot]
	// batchers holds a *taskBatcher for each queue that has been edited, by name.
	batchers sync.Map
	// IsLocalQueue, if set, reports whether this process has registered a queue, which may not be in etcd yet.
	IsLocalQueue func(name string) bool
}

// New returns an Admin that uses store.
func New(store *registry.AdminStore) *Admin { return &Admin{store: store} }

// retryOnConflict calls attempt until it returns something other than [registry.ErrStaleRead], at most maxAttemptCount times.
func retryOnConflict(ctx context.Context, attempt func() error) error {
	const maxAttemptCount = 50
	attemptCount := 0
	isRetryable := func(err error) bool { return errors.Is(err, registry.ErrStaleRead) && attemptCount < maxAttemptCount }
	_, err := retryutil.Retry(ctx, isRetryable, func() (struct{}, error) {
		attemptCount++
		return struct{}{}, attempt()
	})
	if isRetryable(err) { // ctx ended between two attempts
		return context.Cause(ctx)
	}
	return err
}

// readJob returns a snapshot with all records of the named job, which must exist, and of those upstream of it.
func (a *Admin) readJob(ctx context.Context, name string) (*state.Snapshot, error) {
	snapshot, err := a.store.ReadJobs(ctx, name)
	if err == nil && snapshot.Jobs[name] == nil {
		return nil, newJobNotFoundError(snapshot, name)
	}
	return snapshot, err
}

// readMutableJob returns all records of a job that passes [getMutableJob], and the time of the read.
func (a *Admin) readMutableJob(ctx context.Context, name string) (*state.Records, time.Time, error) {
	snapshot, err := a.store.ReadJobs(ctx, name)
	if err != nil {
		return nil, time.Time{}, err
	}
	records, err := getMutableJob(snapshot, name, job.AnyVersion)
	return records, snapshot.Now, err
}

func newJobNotFoundError(snapshot *state.Snapshot, name string) error {
	return errutil.Errorf(job.ErrNotFound, "namespace %q has no job %q", snapshot.Namespace, name)
}

// getMutableJob returns a job's records if it accepts edits and requests, and is at version or version is [job.AnyVersion].
func getMutableJob(snapshot *state.Snapshot, name string, version int64) (*state.Records, error) {
	switch records := snapshot.Jobs[name]; {
	case records == nil:
		return nil, newJobNotFoundError(snapshot, name)
	case len(records.DecodeErrors) > 0:
		return nil, errutil.Errorf(job.ErrConflict, "job %q is damaged: %s", name, records.DecodeErrors[0])
	case records.Settings.Deleted:
		return nil, errutil.Errorf(job.ErrConflict, "job %q is being deleted, which a leader does once its runs have ended", name)
	case version != job.AnyVersion && version != records.Settings.ChangedAt:
		return nil, errutil.Errorf(job.ErrConflict, "job %q has been edited since it was read: its version is %d, not %d",
			name, records.Settings.ChangedAt, version)
	default:
		return records, nil
	}
}

// SetDrained drains or undrains a node, given by its ID, short ID or name, and returns its ID.
func (a *Admin) SetDrained(ctx context.Context, node string, isDrained bool) (string, error) {
	snapshot, err := a.store.ReadNodes(ctx)
	if err != nil {
		return "", err
	}
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(snapshot.Nodes)), func(id string) bool { return !nodeid.Matches(id, node) })
	if len(ids) > 1 {
		return "", errutil.Errorf(job.ErrInvalid, "%d nodes are named %q; give one of the ids %s", len(ids), node, strings.Join(ids, ", "))
	}
	if len(ids) == 1 {
		if err := a.store.SetDrained(ctx, ids[0], isDrained); !errors.Is(err, registry.ErrStaleRead) {
			return ids[0], err
		}
	}
	return "", errutil.Errorf(job.ErrNotFound, "namespace %q has no live node %q", snapshot.Namespace, node)
}
