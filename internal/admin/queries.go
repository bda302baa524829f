package admin

import (
	"context"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/sharding/status"
)

// GetOverview summarizes the whole namespace.
func (a *Admin) GetOverview(ctx context.Context) (status.Overview, error) {
	snapshot, err := a.store.ReadAll(ctx)
	if err != nil {
		return status.Overview{}, err
	}
	return inspect.BuildOverview(snapshot), nil
}

// DescribeJob returns the full status of a job.
func (a *Admin) DescribeJob(ctx context.Context, name string) (*status.Detail, error) {
	snapshot, err := a.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	return inspect.DescribeJob(snapshot, name), nil
}

// ListRecentTicks returns at most limit of a job's latest ticks.
func (a *Admin) ListRecentTicks(ctx context.Context, name string, limit int) ([]status.Tick, error) {
	snapshot, err := a.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	return inspect.ListRecentTicks(snapshot, name, limit), nil
}

// ExplainJob says why a job is or is not running. comparesNodes reads the whole namespace if the job has unresolved runs.
func (a *Admin) ExplainJob(ctx context.Context, name string, comparesNodes bool) (*status.Explanation, error) {
	snapshot, err := a.readJob(ctx, name)
	if err != nil {
		return nil, err
	}
	if unresolvedCount, _ := snapshot.Jobs[name].BuildLedger().CountUnresolved(); comparesNodes && unresolvedCount > 0 {
		all, err := a.store.ReadAll(ctx)
		if err != nil {
			return nil, err
		}
		if all.Jobs[name] != nil {
			return inspect.ExplainJob(all, name), nil
		}
	}
	return inspect.ExplainJob(snapshot, name), nil
}

// CheckHealth diagnoses etcd and the namespace.
func (a *Admin) CheckHealth(ctx context.Context) (*status.Checkup, error) {
	snapshot, err := a.store.ReadAll(ctx)
	if err != nil {
		return nil, err
	}
	members, wasCompacted, err := a.store.GetEtcdStatus(ctx)
	if err != nil {
		return nil, err
	}
	return inspect.CheckHealth(snapshot, members, wasCompacted), nil
}
