package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/inspect"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// intactMarker is a key among a tick's results. It says that none of them was deleted, although later ticks' were.
const intactMarker = "intact"

// resultKey returns the key of one result of a tick, or with an empty last name their prefix.
func (k keyspace) resultKey(name string, tick state.ResultTick, last string) string {
	return k.key(resultsDir, name, formatSortable(tick.Scheduled), tick.Name, last)
}

func formatResultName(shard int, isInherited bool) string {
	if isInherited {
		return job.DependentPrefix + job.FormatShard(shard)
	}
	return job.FormatShard(shard)
}

// resultSelector selects among the results of one tick, which a job may have run both for its own trigger and through DependsOn.
type resultSelector struct {
	// isInherited selects the run through DependsOn. Unless isExact is set, the other run applies if the selected one has no result.
	isInherited, isExact bool
	isBeforeHook         bool
	// isIntact means that no result can have been deleted.
	isIntact bool
}

func (k keyspace) resultIndexKey(name string, tick state.ResultTick) string {
	return k.key(resultIndexDir, name, formatSortable(tick.Scheduled), tick.Name)
}

func (k keyspace) resultExpiryKey(name string) string { return k.key(resultIndexDir, name, "") }

// parseResultTick is for the second name of a key in resultIndexDir.
func parseResultTick(text string) (tick state.ResultTick) {
	scheduled, name, _ := strings.Cut(text, "/")
	tick.Name = name
	tick.Scheduled, _ = strconv.ParseInt(scheduled, 10, 64)
	return tick
}

// buildResultOps returns the writes of a report's results. etcd rejects a key that occurs twice, so the last write of each counts.
func (k keyspace) buildResultOps(name string, results []state.StoredResult, getTime func() time.Time) (ops []clientv3.Op) {
	if len(results) == 0 {
		return nil
	}
	now, isWritten := getTime().UnixMilli(), map[string]bool{}
	addOp := func(op clientv3.Op) {
		if key := string(op.KeyBytes()); !isWritten[key] {
			ops, isWritten[key] = append(ops, op), true
		}
	}
	for _, result := range slices.Backward(results) {
		if key := k.resultKey(name, result.Tick, formatResultName(result.Shard, result.IsInherited)); len(result.Value) == 0 {
			addOp(clientv3.OpDelete(key))
		} else {
			addOp(clientv3.OpPut(key, encode(result)))
			addOp(clientv3.OpPut(k.resultIndexKey(name, result.Tick), strconv.FormatInt(now, 10)))
		}
	}
	return ops
}

// LoadResults returns the results that query selects. It retries through outages until ctx or the session ends.
func (s *Session) LoadResults(ctx context.Context, query state.ResultQuery) ([]job.Result, error) {
	store := NewAdminStore(s.registry, 0)
	results, err := retryutil.Retry(ctx, s.isReadRetryable, func() ([]job.Result, error) {
		if isOwn := query.Source == query.Reader; isOwn || query.IsInherited && query.IsJoined {
			return store.readResults(ctx, query.Source, query.Tick, resultSelector{
				isInherited: query.Series.Cause() == job.CauseDependency, isExact: isOwn, isBeforeHook: query.IsBeforeHook, isIntact: isOwn && query.IsWholeTick,
			})
		}
		return store.readUpstreamResults(ctx, query)
	})
	if err != nil {
		return nil, fmt.Errorf("read the results of job %q: %w", query.Source, errors.Join(err, context.Cause(ctx)))
	}
	return slices.DeleteFunc(results, func(r job.Result) bool { return r.Shard < 0 && !query.IsBeforeHook }), nil
}

// LoadOutcomes returns each shard's effective outcome of a scheduled tick. It retries like [Session.LoadResults].
func (s *Session) LoadOutcomes(ctx context.Context, name, trigger string, tick job.Millis) ([]job.Result, error) {
	snapshot, err := retryutil.Retry(ctx, s.isReadRetryable, func() (*state.Snapshot, error) { return NewAdminStore(s.registry, 0).ReadJobs(ctx, name) })
	if err != nil {
		return nil, fmt.Errorf("read the outcomes of the shards: %w", errors.Join(err, context.Cause(ctx)))
	}
	return inspect.ListTickOutcomes(snapshot, name, trigger, tick), nil
}

func (s *Session) isReadRetryable(err error) bool {
	return errors.Is(err, job.ErrUnavailable) && !IsPermanentError(err) && s.ctx.Err() == nil
}

// readUpstreamResults returns the results of the tick of query.Source that the reader's tick follows. A run that no join queued,
// such as a rerun, is refused those of a tick that is incomplete, unless an operator has acknowledged that.
func (s *AdminStore) readUpstreamResults(ctx context.Context, query state.ResultQuery) ([]job.Result, error) {
	snapshot, err := s.readSnapshot(ctx, 0, []string{query.Reader}, func(b *snapshotBuilder) error {
		if _, err := b.loadUpstreams(ctx, []string{query.Reader}); err != nil {
			return err
		}
		return b.loadJobRecords(ctx)
	})
	if err != nil {
		return nil, err
	}
	if history := inspect.NewGraph(snapshot).GetHistory(query.Reader); history != nil {
		for _, input := range history.ListInputs(query.Series, query.Tick.Scheduled, query.Tick.Scheduled) {
			isIncomplete := input.IsUnresolved || input.Outcome == job.Pending || input.Outcome.IsPolicySkip()
			switch {
			case input.Job != query.Source:
			case input.Scheduled == 0 || isIncomplete && !query.IsJoined:
				return nil, fmt.Errorf("its tick is incomplete: %s", input.Describe())
			default:
				tick := state.ResultTick{Scheduled: input.Scheduled, Name: job.FormatDependentTickName(input.Series.FormatTickName(input.Scheduled))}
				results, err := s.readResults(ctx, query.Source, tick, resultSelector{isInherited: input.Series.Cause() == job.CauseDependency})
				if err == nil && len(results) == 0 && input.Outcome == job.Unknown && !query.IsJoined { // an empty list would mean that the tick ran
					return nil, fmt.Errorf("its tick has no results: %s", input.Describe())
				}
				return results, err
			}
		}
	}
	return nil, fmt.Errorf("job %q no longer depends on it", query.Reader)
}

// readResults returns the selected results of a tick.
func (s *AdminStore) readResults(ctx context.Context, name string, tick state.ResultTick, selector resultSelector) ([]job.Result, error) {
	only, isIntact := "", selector.isIntact
	if selector.isBeforeHook {
		only = formatResultName(job.BeforeHook, selector.isInherited)
	}
	expiryKey, markerKey := s.keys.resultExpiryKey(name), s.keys.resultKey(name, tick, intactMarker)
	kvs, err := s.getKeys(ctx, clientv3.OpGet(expiryKey), clientv3.OpGet(markerKey), clientv3.OpGet(s.keys.resultKey(name, tick, only), clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(kvs, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(b.ModRevision, a.ModRevision) })
	results, isExpired, shardCount, shardResultCount := []job.Result{}, false, 0, 0
	parseResultKey := func(kv *mvccpb.KeyValue) (shard int, isResult, isInherited bool) {
		_, last, _ := strings.CutLast(string(kv.Key), "/")
		last, isInherited = strings.CutPrefix(last, job.DependentPrefix)
		shard, isResult = job.ParseShard(last)
		return shard, isResult, isInherited
	}
	if !selector.isExact && !slices.ContainsFunc(kvs, func(kv *mvccpb.KeyValue) bool {
		_, isResult, isInherited := parseResultKey(kv)
		return isResult && isInherited == selector.isInherited
	}) {
		selector.isInherited = !selector.isInherited
	}
	for _, kv := range kvs {
		shard, isResult, isInherited := parseResultKey(kv)
		if !isResult {
			expiredThrough, _ := strconv.ParseInt(string(kv.Value), 10, 64)
			isExpired, isIntact = isExpired || tick.Scheduled <= expiredThrough, isIntact || string(kv.Key) == markerKey
		}
		if !isResult || isInherited != selector.isInherited {
			continue
		}
		stored, err := decode[state.StoredResult](kv)
		if err != nil {
			return nil, err
		}
		if shardCount = cmp.Or(shardCount, stored.ShardCount); shard < shardCount { // the latest write has the layout
			results = append(results, job.Result{Shard: shard, Outcome: job.Succeeded, Value: stored.Value})
			shardResultCount += min(1, max(0, shard+1))
		}
	}
	// After a deletion, a rerun of some shards writes only theirs.
	if isComplete := len(results) > 0 && (only != "" || shardResultCount == shardCount); isExpired && !isIntact && !isComplete {
		return nil, errutil.Errorf(job.ErrResultGone, "the results of job %q at the tick %s are no longer stored; rerun that tick whole to store them again",
			name, strings.TrimPrefix(tick.Name, job.DependentPrefix))
	}
	slices.SortFunc(results, func(a, b job.Result) int { return a.Shard - b.Shard })
	return results, nil
}

// ReadResults returns the results of a job's shards and hooks at the named tick, or with no name at the latest that has any.
func (s *AdminStore) ReadResults(ctx context.Context, name, tickName string) (state.ResultTick, []job.Result, error) {
	var tick state.ResultTick
	kvs, err := s.getKeys(ctx, clientv3.OpGet(s.keys.resultExpiryKey(name), clientv3.WithPrefix(), clientv3.WithKeysOnly()))
	if err != nil {
		return tick, nil, err
	}
	if _, scheduled, ok := job.ParseTickName(strings.TrimPrefix(tickName, job.DependentPrefix)); ok {
		tick.Scheduled = scheduled.UnixMilli()
	}
	if tickName != "" {
		tick.Name = job.FormatDependentTickName(tickName)
	}
	for _, kv := range kvs {
		_, _, second := s.keys.parseKey(string(kv.Key))
		if stored := parseResultTick(second); second != "" && (tickName == "" || stored.Name == tick.Name) {
			tick = stored
		}
	}
	results, err := s.readResults(ctx, name, tick, resultSelector{isInherited: strings.HasPrefix(tickName, job.DependentPrefix)})
	return tick, results, err
}
