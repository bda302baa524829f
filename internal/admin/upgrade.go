package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// UpgradeFormat raises the namespace to the latest format, if every live node knows it.
func (a *Admin) UpgradeFormat(ctx context.Context) (upgrade status.Upgrade, err error) {
	err = retryOnConflict(ctx, func() error {
		snapshot, err := a.store.ReadNodes(ctx)
		if err != nil {
			return err
		}
		upgrade = status.Upgrade{PreviousFormat: snapshot.Format, Format: state.LatestFormat}
		return a.raiseFormat(ctx, snapshot)
	})
	return upgrade, err
}

func (a *Admin) raiseFormat(ctx context.Context, snapshot *state.Snapshot) error {
	if snapshot.Format == state.LatestFormat {
		return nil
	}
	if ids := state.ListOutdatedNodes(snapshot.Nodes, state.LatestFormat); len(ids) > 0 {
		return errutil.Errorf(job.ErrConflict, "namespace %q cannot have format %d until these nodes of an older release are upgraded or stopped: %s",
			snapshot.Namespace, state.LatestFormat, strings.Join(ids, ", "))
	}
	return a.store.UpgradeFormat(ctx, snapshot)
}

// ensureFormat raises the format if one of the named jobs is to be stored or overridden with a setting that an older node would misread.
func (a *Admin) ensureFormat(ctx context.Context, snapshot *state.Snapshot, names []string) error {
	for _, name := range names {
		settings := &snapshot.Jobs[name].Settings
		written := &state.Definition{Job: settings.Override.Apply(*cmp.Or(settings.Stored, &job.Job{}))}
		if written.RequiredFormat() > max(snapshot.Format, state.Format1) {
			if err := a.raiseFormat(ctx, snapshot); err != nil {
				return fmt.Errorf("job %q has a setting of a newer format: %w", name, err)
			}
			break
		}
	}
	return nil
}
