package registry

import (
	"bytes"
	"maps"
	"slices"
	"sort"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
)

// A job's outbox is folded minFoldDelay after its first batch, plus foldDelayPerByte for each byte of the ledger, which
// bounds the rate at which a ledger is rewritten. Readers fold the outbox themselves, so the delay hides nothing.
const (
	minFoldDelay     = 5 * time.Second
	foldDelayPerByte = time.Millisecond
	maxFoldDelay     = time.Minute
)

// cachedLedger is the leader's copy of one job's ledger and outbox, encoded, as of the cache's revision.
type cachedLedger struct {
	stored *mvccpb.KeyValue
	outbox map[string]*mvccpb.KeyValue
	// foldTime is when the outbox is due, and is zero while it is empty.
	foldTime time.Time
	// writeRevision is that of the leader's last write for the job. Until the cache has reached it, the copy is stale.
	writeRevision int64
	// folded caches the result of fold for joins, until the next event.
	folded *state.Ledger
}

// ledgerCache holds the ledgers by job, and indexes those that have work.
type ledgerCache struct {
	ledgers map[string]*cachedLedger
	// foldQueue is ordered by time. An item whose time is not its ledger's foldTime is obsolete.
	foldQueue []foldItem
	// rerunning holds the jobs whose records may request a rerun. The value is true if those or the job's queue have changed.
	rerunning map[string]bool
}

type foldItem struct {
	time time.Time
	name string
}

// apply applies an event of ledgersDir or, with isOutbox, of outboxDir.
func (c *ledgerCache) apply(name string, event keyEvent, isOutbox bool) {
	ledger := c.ledgers[name]
	if ledger == nil {
		ledger = &cachedLedger{}
		c.ledgers[name] = ledger
	}
	ledger.folded = nil
	switch {
	case isOutbox && event.deleted:
		delete(ledger.outbox, string(event.Key))
	case isOutbox && ledger.outbox == nil:
		ledger.outbox = map[string]*mvccpb.KeyValue{string(event.Key): event.KeyValue}
	case isOutbox:
		ledger.outbox[string(event.Key)] = event.KeyValue
	case event.deleted:
		ledger.stored = nil
	default:
		ledger.stored = event.KeyValue
	}
	if _, isRerunning := c.rerunning[name]; isRerunning || bytes.Contains(event.Value, []byte(`"rerun_epoch":`)) {
		c.rerunning[name] = true
	}
	if len(ledger.outbox) == 0 {
		ledger.outbox, ledger.foldTime = nil, time.Time{} // an empty map keeps its memory
		if ledger.stored == nil {
			delete(c.ledgers, name)
		}
	} else if ledger.foldTime.IsZero() {
		c.scheduleFold(name, ledger.computeFoldDelay())
	}
}

func (c *ledgerCache) scheduleFold(name string, delay time.Duration) {
	item := foldItem{time.Now().Add(delay), name}
	c.ledgers[name].foldTime = item.time
	index := sort.Search(len(c.foldQueue), func(i int) bool { return c.foldQueue[i].time.After(item.time) })
	c.foldQueue = slices.Insert(c.foldQueue, index, item)
}

// markQueueChanged has a job's reruns reconsidered after a change of its request queue.
func (c *ledgerCache) markQueueChanged(name string) {
	if _, isRerunning := c.rerunning[name]; isRerunning {
		c.rerunning[name] = true
	}
}

// fold returns the ledger with its outbox applied.
func (l *cachedLedger) fold(plan *state.Plan) (ledger *state.Ledger, err error) {
	if l.stored != nil {
		if ledger, err = decodeValid[state.Ledger](l.stored); err != nil {
			return nil, err
		}
	}
	batches := make([]*state.OutboxBatch, len(l.outbox))
	for i, kv := range slices.SortedFunc(maps.Values(l.outbox), compareOutboxKeys) {
		if batches[i], err = decodeOutboxBatch(kv); err != nil {
			return nil, err
		}
	}
	return ledger.Fold(plan.CreatedAt, batches), nil
}

func (l *cachedLedger) computeFoldDelay() time.Duration {
	return min(minFoldDelay+time.Duration(len(l.stored.GetValue()))*foldDelayPerByte, maxFoldDelay)
}

// getFolded is fold for a reader that does not modify the result.
func (l *cachedLedger) getFolded(plan *state.Plan) (_ *state.Ledger, err error) {
	if l.folded == nil {
		l.folded, err = l.fold(plan)
	}
	return l.folded, err
}
