package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// dumpedEntry is a record that a dump copies as it is. A job can have any number of them.
type dumpedEntry struct {
	// Key is relative to the namespace.
	Key   string `json:"key"`
	Value string `json:"value"`
}

// entryDirs holds the directories of dumpedEntry, whose first name is a job's.
var entryDirs = []string{announcementsDir, resultIndexDir, resultsDir, tasksDir, taskIndexDir, failedTasksDir, claimsDir}

// dumpEntries returns the entries of the jobs in snapshot that are not being deleted.
func (s *AdminStore) dumpEntries(ctx context.Context, snapshot *state.Snapshot) (entries []dumpedEntry, err error) {
	kvs, err := s.listDirs(ctx, snapshot.Revision, entryDirs...)
	if err == nil {
		kvs, err = s.prepareTaskEntries(ctx, snapshot.Revision, kvs)
	}
	for _, kv := range kvs {
		dir, name, second := s.keys.parseKey(string(kv.Key))
		if records := snapshot.Jobs[name]; records == nil || records.Settings.Deleted {
			continue
		}
		key := strings.TrimPrefix(string(kv.Key), string(s.keys))
		if dir == announcementsDir { // its ID holds a revision of this etcd, and must sort before those of the next
			key = keyspace("").key(dir, name, "-"+second)
		}
		entries = append(entries, dumpedEntry{key, string(kv.Value)})
	}
	return entries, err
}

// validate requires that the entry belongs to one of the dump's jobs and can be read.
func (e *dumpedEntry) validate(isJob map[string]bool) (err error) {
	const maxKeyBytes, maxValueBytes = 2 << 10, 256 << 10
	dir, name, _ := keyspace("").parseKey(e.Key)
	kv := &mvccpb.KeyValue{Key: []byte(e.Key), Value: []byte(e.Value)}
	switch {
	case len(e.Key) > maxKeyBytes || len(e.Value) > maxValueBytes:
		err = fmt.Errorf("its key may take %d bytes, and its value %d", maxKeyBytes, maxValueBytes)
	case !slices.Contains(entryDirs, dir) || !isJob[name]:
		err = errors.New("it belongs to no job of the dump")
	case dir == announcementsDir:
		_, err = decode[state.Request](kv)
	case dir == tasksDir:
		_, err = decode[taskRecord](kv)
	case dir == taskIndexDir || dir == failedTasksDir:
		_, err = decode[state.FailedTask](kv)
	case dir == resultsDir && !strings.HasSuffix(e.Key, "/"+intactMarker):
		_, err = decode[state.StoredResult](kv)
	}
	if err != nil {
		return fmt.Errorf("the dump's entry %.200q: %w", e.Key, err)
	}
	return nil
}
