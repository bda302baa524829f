package embedded_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/embedded"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const mib = 1 << 20

func getDatabaseSize(t testing.TB, client *clientv3.Client) int64 {
	t.Helper()
	status, err := client.Status(t.Context(), client.Endpoints()[0])
	require.NoError(t, err)
	return status.DbSize
}

func TestMaintenance_ShrinksDatabaseAndRetainsRecentHistory(t *testing.T) {
	t.Parallel()
	_, client := startServer(t, embedded.Config{NoFsync: true})
	value := strings.Repeat("x", mib/2)
	var (
		revision    int64
		lastPutTime time.Time
	)
	for range 128 {
		lastPutTime = time.Now()
		response, err := client.Put(t.Context(), "k", value)
		require.NoError(t, err)
		revision = response.Header.Revision
	}

	testutil.WaitUntil(t, "history to be compacted", func() bool {
		_, err := client.Get(t.Context(), "k", clientv3.WithRev(revision-1), clientv3.WithCountOnly())
		return errors.Is(err, rpctypes.ErrCompacted)
	})
	require.GreaterOrEqual(t, time.Since(lastPutTime), 5*time.Second, "age of the compacted revision")
	testutil.WaitUntil(t, "the file to shrink", func() bool { return getDatabaseSize(t, client) < 16*mib })
	response, err := client.Get(t.Context(), "k")
	require.NoError(t, err)
	require.Equal(t, value, string(response.Kvs[0].Value))
}

// BenchmarkSteadyWrites sends 20,000 puts of 300 B a second, one second per
// iteration, and reports the largest sizes in each third of the run: they
// should stop growing. Run it with -benchtime 180x.
func BenchmarkSteadyWrites(b *testing.B) {
	dir := b.TempDir()
	_, client := startServer(b, embedded.Config{Dir: dir})
	batch := make([]clientv3.Op, 100)
	for i := range batch {
		batch[i] = clientv3.OpPut("key/"+strconv.Itoa(i), strings.Repeat("x", 300))
	}
	const batchesPerSecond = 200
	var databaseSizes, directorySizes []int64
	next := time.Now()
	for b.Loop() {
		for range batchesPerSecond {
			next = next.Add(time.Second / batchesPerSecond)
			time.Sleep(time.Until(next))
			_, err := client.Txn(b.Context()).Then(batch...).Commit()
			require.NoError(b, err)
		}
		databaseSizes = append(databaseSizes, getDatabaseSize(b, client))
		directorySizes = append(directorySizes, getDirectorySize(dir))
	}
	b.ReportMetric(float64(b.N*batchesPerSecond*len(batch))/b.Elapsed().Seconds(), "puts/s")
	for name, sizes := range map[string][]int64{"db": databaseSizes, "directory": directorySizes} {
		var peaks [3]int64
		for i, size := range sizes {
			third := i * len(peaks) / len(sizes)
			peaks[third] = max(peaks[third], size)
		}
		for third, peak := range peaks {
			b.ReportMetric(float64(peak)/mib, name+"-MiB-"+strconv.Itoa(third+1)+"/3")
		}
	}
}

// getDirectorySize skips files that etcd removes during the walk.
func getDirectorySize(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
