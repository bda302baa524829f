package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// dumpFile is a namespace without its nodes.
type dumpFile struct {
	Format    int           `json:"shardcron_dump"`
	Namespace string        `json:"namespace"`
	Time      time.Time     `json:"time"`
	Jobs      []dumpedJob   `json:"jobs"`
	Entries   []dumpedEntry `json:"entries,omitempty"`
}

type dumpedJob struct {
	Name     string          `json:"name"`
	Settings *state.Settings `json:"settings,omitempty"`
	// Plan has the latest reported state in each slot.
	Plan     *state.Plan     `json:"plan,omitempty"`
	Requests []dumpedRequest `json:"requests,omitempty"`
	// Checkpoints holds the checkpoints of Plan.ShardEpoch, by shard.
	Checkpoints map[int][]byte `json:"checkpoints,omitempty"`
	Announced   string         `json:"announced,omitempty"`
	// Ledger has the outbox folded in.
	Ledger *state.Ledger `json:"ledger,omitempty"`
	Join   *state.Join   `json:"join,omitempty"`
}

type dumpedRequest struct {
	state.Request
	// Position is the request's revision in the source etcd, to which the cursors of the dumped states refer.
	Position int64 `json:"position"`
}

func (d *dumpFile) summarize() status.DumpSummary {
	summary := status.DumpSummary{Namespace: d.Namespace, Time: d.Time, Jobs: len(d.Jobs)}
	for _, j := range d.Jobs {
		summary.Requests += len(j.Requests)
		summary.Checkpoints += len(j.Checkpoints)
	}
	return summary
}

// Dump writes the namespace at one revision to w.
func (s *AdminStore) Dump(ctx context.Context, w io.Writer) (status.DumpSummary, error) {
	return retryIfCompacted(func() (status.DumpSummary, error) { return s.dumpOnce(ctx, w) })
}

// dumpOnce writes to w only after its last read.
func (s *AdminStore) dumpOnce(ctx context.Context, w io.Writer) (status.DumpSummary, error) {
	snapshot, err := s.readDirs(ctx, nil, settingsDir, plansDir, requestsDir, reportsDir, progressDir, ledgersDir, outboxDir, joinsDir)
	if err != nil {
		return status.DumpSummary{}, err
	}
	values := map[string][]byte{}
	for _, dir := range []string{checkpointsDir, announcedDir} {
		kvs, err := s.listDir(ctx, dir, snapshot.Revision)
		if err != nil {
			return status.DumpSummary{}, err
		}
		for _, kv := range kvs {
			values[string(kv.Key)] = kv.Value
		}
	}
	dump := dumpFile{Format: snapshot.Format, Namespace: snapshot.Namespace, Time: snapshot.Now, Jobs: []dumpedJob{}}
	if dump.Entries, err = s.dumpEntries(ctx, snapshot); err != nil {
		return status.DumpSummary{}, err
	}
	for _, name := range snapshot.ListJobNames() {
		records := snapshot.Jobs[name]
		if errs := records.DecodeErrors; len(errs) > 0 {
			return status.DumpSummary{}, errutil.Errorf(job.ErrConflict, "a dump would lack job %q, which is damaged: %s", name, errs[0])
		}
		if records.Settings.Deleted {
			continue
		}
		j := dumpedJob{Name: name, Plan: records.Plan, Join: records.Join, Announced: string(values[s.keys.key(announcedDir, name)]), Checkpoints: map[int][]byte{}}
		if records.Settings.Revision != 0 {
			j.Settings = &records.Settings
		}
		for _, request := range records.Requests {
			j.Requests = append(j.Requests, dumpedRequest{request, request.Revision})
		}
		if j.Plan != nil && snapshot.Format >= state.Format2 {
			ledger := records.BuildLedger().Fold(0, nil) // a copy
			ledger.Sequences = nil
			if ledger.Compact(); encode(ledger) != "{}" {
				j.Ledger = ledger
			}
		}
		if j.Plan != nil {
			for i, shardState := range j.Plan.ResolveStates(records.Reports) {
				slot := &j.Plan.Slots[i]
				slot.State = *shardState
				if value := values[s.keys.checkpointKey(name, j.Plan.ShardEpoch, slot.Shard)]; value != nil {
					j.Checkpoints[slot.Shard] = value
				}
			}
		}
		dump.Jobs = append(dump.Jobs, j)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(dump); err != nil {
		return status.DumpSummary{}, fmt.Errorf("write the dump: %w", err)
	}
	return dump.summarize(), nil
}
