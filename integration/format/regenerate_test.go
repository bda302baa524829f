package format

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/jsontext"
	"github.com/shardcron/shardcron/job"
)

var regenerate = flag.Bool("regenerate", false, "rewrite the sample of the latest format")

// newSampleHandler returns the handler and hooks that produce the sample. The job "stuck" returns when release is closed.
func newSampleHandler(start time.Time, release <-chan struct{}) shardcron.Handler {
	return func(_ context.Context, run shardcron.Run) error {
		tick := int(run.Scheduled.Sub(start) / time.Second)
		switch name := run.Job; {
		case run.Cause == shardcron.CauseRerun:
		case name == "stuck":
			run.SetProgress(3, 10)
			<-release
		case name == "late":
			time.Sleep(1500 * time.Millisecond)
			return run.SetResult([]byte("total=7"))
		case name == "hooked" && tick == 2 && run.Shard == job.AfterHook:
			return errors.New("the totals do not match")
		case run.Cause == shardcron.CauseManual,
			name == "plain" && (run.Shard == 0 && tick%2 == 0 || run.Shard == 1 && tick == 1),
			name == "hooked" && (tick == 0 && run.Shard == job.BeforeHook || tick == 1 && run.Shard != job.BeforeHook),
			name == "dependent" && tick == 4, name == "cumulative" && tick == 0, name == "resharded" && run.Shard == 1:
			return errors.New("the database is locked")
		}
		return nil
	}
}

// listConstructedEntries returns records with the fields that take a full ledger, a clock fault, an upgrade or lost nodes to produce.
func listConstructedEntries() []sampleEntry {
	merged := state.RunRange{
		Outcome: job.Failed, From: 1000, To: 9000, Step: 1000, Shards: state.NewShardSet(0, 1), ReasonsVary: true, MergedCount: 7,
	}
	rerunning := state.RunRange{Outcome: job.Failed, RerunEpoch: 7, From: 10_000, To: 10_000, Shards: state.NewShardSet(0)}
	rewound := state.ShardState{Progress: []state.TriggerProgress{{Cursor: 1000, OverwriteThrough: 9000}}}
	quarantined := state.ShardState{
		InFlight:   state.InFlightTick{Position: 1000, ResumeAt: 9000},
		Crashes:    state.Crashes{Count: 5, Nodes: state.HashNodeID("n1")},
		Quarantine: state.Quarantine{Since: 2000, Build: "build-1"},
	}
	resumed := map[int]job.Millis{0: 2000}
	plan := state.Plan{
		Definition: state.NewDefinition(job.Job{Name: "constructed", Shards: 2}), ResumedQuarantines: resumed,
		ExpiredTicks: []state.ExpiredTick{{Trigger: "once", Time: 500}},
		Slots:        state.Slots{{Shard: 0, State: quarantined}, {Shard: 1, State: rewound}},
	}
	plan.AnnouncedThrough, plan.ManualTicks = map[string]job.Millis{"tick": 3000}, []state.ManualTick{{Tick: "request-1", Scheduled: 4000}}
	waiting := state.RunRange{Outcome: job.Skipped, IsUpstreamSkip: true, IsRepeat: true, From: 1000, To: 1000, Shards: state.NewShardSet(0)}
	vacant := state.RunRange{Outcome: job.Skipped, IsVacant: true, Node: "n1", From: 2000, To: 2000, Shards: state.NewShardSet(0)}
	layouts := []state.ShardLayout{{Shards: 2, InheritedThrough: map[string]job.Millis{"tick": 3000}}}
	return []sampleEntry{
		{Key: "replies/constructed/1", Record: jsontext.Encode(state.Reply{Shards: []job.Result{{Value: []byte("7")}}})},
		{Key: "cluster/ledgers/skips", Record: jsontext.Encode(state.Ledger{Skips: []state.RunRange{waiting, vacant}, Layouts: layouts})},
		{Key: "cluster/joins/constructed", Record: jsontext.Encode(state.Join{IsAbsent: true, MisfireThrough: 1000, MissedCount: 2, InDoubtUntil: 9000})},
		{Key: "cluster/announcements/constructed/1", Record: jsontext.Encode(state.Request{MissedCount: 2, IsInDoubt: true, HasUpstreamSucceeded: true})},
		{Key: "cluster/feed/permits/database/n1/1", Record: jsontext.Encode(state.Permit{Job: "constructed", Shard: 1})},
		{Key: "cluster/ledgers/constructed", Record: jsontext.Encode(state.Ledger{Runs: []state.RunRange{merged, rerunning}, CompleteAfter: 5000})},
		{Key: "cluster/feed/plans/constructed", Record: jsontext.Encode(plan)},
		{Key: "cluster/feed/plans/expiring", Record: jsontext.Encode(state.Plan{
			Definition: state.NewDefinition(job.Job{Name: "expiring", TTLAfterFinished: time.Hour}), TTLStartedAt: 9000, Slots: state.Slots{{}},
		})},
		{Key: "cluster/jobs/constructed", Record: jsontext.Encode(state.Settings{ResumedQuarantines: resumed})},
		{Key: "cluster/jobs/inheriting", Record: jsontext.Encode(state.Settings{
			Override: &job.Override{Retry: &job.Retry{}, RetryInherits: job.RetryFields{Max: true, Backoff: true, MaxBackoff: true}},
		})},
	}
}

func getError[T any](_ T, err error) error { return err }

func TestSample_Regenerate(t *testing.T) { //nolint:paralleltest // the other tests read the files that it writes
	if !*regenerate {
		t.Skip("needs -regenerate")
	}
	c := testcluster.NewWithEtcd(t, shardcron.Config{LeaseTTL: time.Hour, DrainTimeout: time.Second})
	ctx, start, release := t.Context(), time.Now().Add(4*time.Second).Truncate(time.Second), make(chan struct{})
	defer close(release)
	c.Handler = newSampleHandler(start, release)
	c.Jobs = listFormat2Jobs(start, c.Handler)
	node, client := c.StartNode().WaitUntilReady(), c.NewClient()
	getTickTime := func(index int) time.Time { return start.Add(time.Duration(index) * time.Second) }
	selectRuns := func(fromTick, toTick int, shards ...int) shardcron.RunFilter {
		return shardcron.RunFilter{Trigger: "tick", From: getTickTime(fromTick), To: getTickTime(toTick), Shards: shards}
	}
	require.NoError(t, getError(client.Pause(ctx, shardcron.Scope{Job: "paused", Trigger: "tick"})))
	waitForFailures(t, client, shardcron.ListFailuresOptions{Job: "dependent"}, start, []string{"dependent dependency 0-1 [0]: 2 blocked", "dependent dependency 4-4 [0]: 1 failed"})

	require.NoError(t, errors.Join(
		getError(client.Resume(ctx, shardcron.Scope{Job: "paused", Trigger: "tick"})),
		getError(client.Trigger(ctx, "plain", shardcron.TriggerOptions{Data: map[string]string{"customer": "7"}})),
		getError(client.AcknowledgeFailures(ctx, "plain", shardcron.AcknowledgeOptions{RunFilter: selectRuns(1, 1, 1), Note: "folded"})),
		getError(client.RerunFailures(ctx, "hooked", shardcron.RerunFailuresOptions{RunFilter: selectRuns(1, 2, 0, job.AfterHook)})),
		client.Override(ctx, "resharded", shardcron.Override{Shards: new(3)}, shardcron.AnyVersion),
		client.Reschedule(ctx, "cumulative", shardcron.Trigger{Name: "tick", Cron: inFarFuture}, shardcron.AnyVersion),
	))
	testutil.WaitUntil(t, "the stuck run to be reported", func() bool {
		detail, err := client.Describe(ctx, "stuck")
		return err == nil && detail.State == shardcron.StateStuck
	})
	require.NoError(t, getError(client.RerunFailures(ctx, "hooked", shardcron.RerunFailuresOptions{RunFilter: selectRuns(1, 1)})))
	waitForFailures(t, client, shardcron.ListFailuresOptions{Job: "dependent"}, start, listFormat2Failures()[:2])
	testutil.WaitUntil(t, "the reruns to end and the outboxes to be folded", func() bool {
		return len(c.ReadKeys("cluster/outbox/"))+len(c.ReadKeys("cluster/feed/requests/")) == 0
	})

	// From here on no leader folds an outbox.
	node.Disconnect()
	require.NoError(t, errors.Join(
		getError(client.AcknowledgeFailures(ctx, "plain", shardcron.AcknowledgeOptions{RunFilter: selectRuns(4, 4), Note: "in the outbox"})),
		getError(client.RerunFailures(ctx, "hooked", shardcron.RerunFailuresOptions{})),
		getError(client.RerunFailures(ctx, "paused", shardcron.RerunFailuresOptions{Skipped: true})),
	))
	var dump bytes.Buffer
	require.NoError(t, getError(client.Dump(ctx, &dump)))
	require.NoError(t, os.WriteFile(format2DumpPath, dump.Bytes(), 0o600))
	writeSample(t, c.Etcd.Client())
}

// writeSample writes the namespace's keys, and then each earlier or constructed record that sets a further field.
func writeSample(t *testing.T, etcd *clientv3.Client) {
	t.Helper()
	response, err := etcd.Get(t.Context(), testcluster.KeyPrefix, clientv3.WithPrefix())
	require.NoError(t, err)
	var entries, otherEntries []sampleEntry
	for _, kv := range response.Kvs {
		entries = append(entries, newSampleEntry(kv))
	}
	writeEntries(t, format2Path, entries)

	for changes := range etcd.Watch(t.Context(), testcluster.KeyPrefix, clientv3.WithPrefix(), clientv3.WithRev(1)) {
		require.NoError(t, changes.Err())
		for _, event := range changes.Events {
			otherEntries = append(otherEntries, newSampleEntry(event.Kv))
		}
		if otherEntries[len(otherEntries)-1].Modified >= response.Header.Revision {
			break
		}
	}
	otherEntries = append(otherEntries, listConstructedEntries()...)
	isFieldSet := map[string]bool{}
	for _, e := range entries {
		recordSetFields(reflect.ValueOf(decodeRecord(t, e)), isFieldSet)
	}
	writeEntries(t, format2RecordsPath, slices.DeleteFunc(otherEntries, func(e sampleEntry) bool {
		return !recordSetFields(reflect.ValueOf(decodeRecord(t, e)), isFieldSet)
	}))
}

func newSampleEntry(kv *mvccpb.KeyValue) sampleEntry {
	key := strings.TrimPrefix(string(kv.Key), testcluster.KeyPrefix)
	e := sampleEntry{Key: key, Created: kv.CreateRevision, Modified: kv.ModRevision, Leased: kv.Lease != 0}
	if bytes.HasPrefix(kv.Value, []byte("{")) {
		e.Record = kv.Value
	} else {
		e.Text = string(kv.Value)
	}
	return e
}

func writeEntries(t *testing.T, path string, entries []sampleEntry) {
	t.Helper()
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		require.NoError(t, encoder.Encode(e))
	}
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
}
