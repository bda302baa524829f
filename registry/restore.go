package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/internal/util/errutil"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// restoringKey holds a [restoreRecord] while a restore is unfinished.
const restoringKey = "restoring"

// restoreRecord lets an interrupted restore resume after its first CommittedCount writes.
type restoreRecord struct {
	Digest         string `json:"digest"`
	CommittedCount int    `json:"done"`
}

// Restore writes a dump into the namespace, which must be empty. validateStored checks each stored job before any write.
func (s *AdminStore) Restore(ctx context.Context, r io.Reader, validateStored func(job.Job) error) (status.DumpSummary, error) {
	dump, err := parseDump(r, validateStored)
	if err != nil {
		return status.DumpSummary{}, errutil.Errorf(job.ErrInvalid, "%w", err)
	}
	_, revision, err := s.connect(ctx)
	if err != nil {
		return status.DumpSummary{}, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(encode(dump))))
	resumeIndex, err := s.findResumeIndex(ctx, digest, revision)
	if err != nil {
		return status.DumpSummary{}, err
	}
	rounds := dump.buildRounds(s.keys, time.Now().Add(s.maxClockSkew).UnixMilli())
	recordKey, roundOffset := s.keys.key(restoringKey), 0
	for roundIndex, round := range rounds {
		skipCount := min(max(0, resumeIndex-roundOffset), len(round))
		_, err := s.commitParts(ctx, round[skipCount:], func(partCount int, previousRevision int64) (guard txnPart) {
			guard.conditions = []clientv3.Cmp{keyAbsent(s.keys.key(nodesDir)).WithPrefix()}
			// The namespace takes the dump's format, so that the release that wrote the dump can join, unless its own is higher.
			isNewer := clientv3.Compare(clientv3.Value(s.keys.key(formatKey)), ">", strconv.Itoa(dump.Format))
			guard.ops = []clientv3.Op{clientv3.OpTxn([]clientv3.Cmp{isNewer}, nil, s.keys.buildFormatPuts(dump.Format))}
			if since := max(previousRevision, revision); roundIndex == 0 { // excludes other clients and restores while the jobs are written
				guard.conditions = append(guard.conditions, prefixUnchanged(s.keys.key(settingsDir), since), prefixUnchanged(recordKey, since))
			}
			if roundIndex < len(rounds)-1 {
				guard.ops = append(guard.ops, clientv3.OpPut(recordKey, encode(restoreRecord{digest, roundOffset + skipCount + partCount})))
			}
			return guard
		})
		if errors.Is(err, ErrStaleRead) {
			err = errutil.Errorf(job.ErrConflict, "a node or another client is using the namespace")
		}
		if err != nil {
			return status.DumpSummary{}, fmt.Errorf("the restore is unfinished; with no node up, restore the same dump again: %w", err)
		}
		roundOffset += len(round)
	}
	return dump.summarize(), nil
}

// findResumeIndex returns how many writes of the dump with digest are committed. It rejects a namespace that holds anything else.
func (s *AdminStore) findResumeIndex(ctx context.Context, digest string, revision int64) (int, error) {
	kvs, err := s.getKeys(ctx, clientv3.OpGet(s.keys.key(restoringKey), clientv3.WithRev(revision)),
		// The range starts after alertsDir, which a watcher writes even in a namespace with no job.
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(s.keys.key(alertsDir)), clientv3.WithRange(clientv3.GetPrefixRangeEnd(string(s.keys))),
			clientv3.WithLimit(10), clientv3.WithRev(revision)))
	for _, kv := range kvs {
		switch string(kv.Key) {
		case s.keys.key(formatKey), s.keys.key(watchedFormatKey), s.keys.key(sessionsKey), s.keys.key(survivorsKey),
			s.keys.key(deletedFenceKey), s.keys.key(syncKey), s.keys.key(enqueuedKey):
			continue
		case s.keys.key(restoringKey):
			if record, err := decode[restoreRecord](kv); err == nil && record.Digest == digest {
				return record.CommittedCount, nil
			}
		}
		return 0, errutil.Errorf(job.ErrExists, "namespace %q is not empty (it has the key %s); restore into a new one",
			s.registry.config.Namespace, kv.Key)
	}
	return 0, err
}
