package registry

import (
	"bytes"
	"runtime"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// decodeCache carries decoded records from one [AdminStore.ReadAll] to the next, whose cost is mostly decoding.
// previous and its records are shared between goroutines, and are never modified.
type decodeCache struct{ previous, current cacheEntries }

type cacheEntries map[string]cacheEntry

type cacheEntry struct {
	kv     *mvccpb.KeyValue
	record any
}

// decodeCached returns the cached record for kv, or calls decoder. cache may be nil.
func decodeCached[T any](cache *decodeCache, kv *mvccpb.KeyValue, decoder func(*mvccpb.KeyValue) (*T, error)) (record *T, err error) {
	if cache == nil {
		return decoder(kv)
	}
	key := string(kv.Key)
	entry := cache.previous[key]
	record, found := entry.record.(*T)
	// Revisions repeat after etcd is restored from a snapshot, so the value is compared too.
	if !found || entry.kv.ModRevision != kv.ModRevision || !bytes.Equal(entry.kv.Value, kv.Value) {
		if record, err = decoder(kv); err != nil {
			return nil, err
		}
	}
	cache.current[key] = cacheEntry{kv, record}
	return record, nil
}

// predecodeRecords decodes the settings, plans and reports among kvs on all processors. It leaves out corrupt ones, whose errors
// [snapshotBuilder.decodeRecords] then reports.
func (k keyspace) predecodeRecords(kvs []*mvccpb.KeyValue) cacheEntries {
	records, workerCount := make([]any, len(kvs)), runtime.GOMAXPROCS(0)
	var wg sync.WaitGroup
	for worker := range workerCount {
		wg.Go(func() {
			for i := worker; i < len(kvs); i += workerCount {
				var err error
				switch dir, _, _ := k.parseKey(string(kvs[i].Key)); dir {
				case settingsDir:
					records[i], err = decodeSettings(kvs[i])
				case plansDir:
					records[i], err = decodePlan(kvs[i])
				case progressDir, reportsDir:
					records[i], err = decode[state.Report](kvs[i])
				}
				if err != nil {
					records[i] = nil
				}
			}
		})
	}
	wg.Wait()
	entries := make(cacheEntries, len(kvs))
	for i, record := range records {
		if record != nil {
			entries[string(kvs[i].Key)] = cacheEntry{kvs[i], record}
		}
	}
	return entries
}
