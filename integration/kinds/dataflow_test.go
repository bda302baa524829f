//go:build unix

package kinds

import (
	"database/sql"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// ledgerFixture is an orders database and an etcd server, for nodes that run the ledger job.
type ledgerFixture struct {
	t          *testing.T
	db         *sql.DB
	orderCount int
	spec       nodeSpec
}

func newLedgerFixture(t *testing.T, orderCount int) *ledgerFixture {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := openLedger(path)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	const insertOrders = `WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ?) INSERT INTO orders SELECT id FROM n`
	_, err = db.Exec(ledgerSchema+insertOrders, orderCount)
	require.NoError(t, err)
	return &ledgerFixture{t, db, orderCount, nodeSpec{Endpoints: testutil.StartEtcd(t).Endpoints(), Ledger: ledgerSpec{Database: path}}}
}

// startBlockedNode starts a node and waits until it blocks at breakpoint in the given batch.
func (f *ledgerFixture) startBlockedNode(breakpoint string, batch int) *node {
	f.t.Helper()
	spec := f.spec
	spec.Ledger.Breakpoint, spec.Ledger.BreakpointBatch = breakpoint, batch
	n := startNode(f.t, spec)
	n.waitForOutput("blocked")
	return n
}

func (f *ledgerFixture) queryCount(query string) (count int) {
	f.t.Helper()
	require.NoError(f.t, f.db.QueryRow(query).Scan(&count))
	return count
}

func (f *ledgerFixture) waitForSuccess(n *node) {
	f.t.Helper()
	n.waitForOutput("ledger/0 succeeded recovered=true")
	n.waitForOutput("ledger/1 succeeded recovered=true")
}

// requireExactlyOnce checks that each order is in the ledger once, from a single tick, with at least minOwnerCount fences.
func (f *ledgerFixture) requireExactlyOnce(minOwnerCount, maxRefetchedCount int) {
	f.t.Helper()
	require.Equal(f.t, f.orderCount, f.queryCount(`SELECT count(*) FROM ledger`))
	require.Equal(f.t, f.orderCount, f.queryCount(`SELECT count(DISTINCT order_id) FROM ledger`))
	require.Equal(f.t, ledgerShardCount, f.queryCount(`SELECT count(DISTINCT run_key) FROM ledger`), "one run key per shard")
	require.GreaterOrEqual(f.t, f.queryCount(`SELECT count(DISTINCT fence) FROM ledger`), minOwnerCount)
	require.LessOrEqual(f.t, f.queryCount(`SELECT sum(fetched) FROM progress`)-f.orderCount, maxRefetchedCount, "rows processed again")
}

func TestDataflow_CommitsEachRowOnceAcrossKills(t *testing.T) {
	f := newLedgerFixture(t, 100_000)
	for _, breakpoint := range []string{beforeCommit, beforeCheckpoint, afterCheckpoint} {
		f.startBlockedNode(breakpoint, 40).kill()
	}
	f.waitForSuccess(startNode(t, f.spec))
	// A stalled host can put a node's lease in doubt, which repeats a batch just as a kill does.
	f.requireExactlyOnce(4, 3*ledgerShardCount*batchRowCount)
}

func TestDataflow_ResumesOnNextOwnerAfterDrain(t *testing.T) {
	f := newLedgerFixture(t, 10_000)
	first := f.startBlockedNode(untilYieldRequested, 4)
	second := startNode(t, f.spec)
	first.drain()
	f.waitForSuccess(second)
	f.requireExactlyOnce(2, ledgerShardCount*batchRowCount)
	require.Contains(t, first.log.String(), " yielded ")
	require.NotContains(t, first.log.String(), " failed ")
}

func TestDataflow_FenceRejectsBatchOfFrozenOwner(t *testing.T) {
	f := newLedgerFixture(t, 10_000)
	frozen := f.startBlockedNode(beforeTransaction, 4)
	frozen.signal(syscall.SIGSTOP)
	f.waitForSuccess(startNode(t, f.spec))
	frozen.signal(syscall.SIGCONT)
	frozen.signal(syscall.SIGUSR1)
	frozen.waitForOutput("stale fence rejected")
	f.requireExactlyOnce(2, ledgerShardCount*batchRowCount)
}
