//go:build unix

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "seed of the first round")
	roundCount    = flag.Uint64("rounds", 1, "number of rounds")
	roundDuration = flag.Duration("length", 0, "fault injection time per round; each kind of fault is attempted at least once")
)

func TestMain(m *testing.M) { proccluster.Main(m) }

// listJobs returns the jobs of one release. Releases differ in the shard counts of two jobs.
func listJobs(releaseIndex int) []proccluster.Job {
	const ms = time.Millisecond
	return []proccluster.Job{
		{Name: "quick", Shards: 4, Period: time.Second, RunDuration: ms},
		{Name: "every", Shards: 3 + releaseIndex%3, Period: time.Second, RunDuration: 100 * ms, MisfireAll: true},
		{Name: "once", Shards: 4, Period: time.Second, RunDuration: 100 * ms, MisfireAll: true, AtMostOnce: true},
		{Name: "busy", Shards: 4, Period: time.Second, RunDuration: 1200 * ms},
		{Name: "hooked", Shards: 2 + releaseIndex%2, Period: 2 * time.Second, RunDuration: 50 * ms, HasHooks: true},
		{Name: "dependent", Shards: 2, DependsOn: "hooked", RunDuration: ms},
	}
}

// round is one cluster under one seed's faults.
type round struct {
	*proccluster.Cluster
	t            *testing.T
	random       *rand.Rand
	etcd         *proccluster.Etcd
	client       *shardcron.Client
	releaseIndex int
	// proxies holds each node's proxy to each etcd member.
	proxies map[*proccluster.Node][]*testutil.Proxy
	// hasFault holds the names of the nodes and members with an active fault.
	hasFault map[string]bool
	reverts  []scheduledRevert
}

type scheduledRevert struct {
	due time.Time
	run func()
}

func TestChaos(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*roundCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newRound(t, seed)
			verifyTasks := r.startTaskWorkload(seed)
			faultCount := r.injectFaults(time.Now().Add(*roundDuration))
			r.etcd.WaitForHealthy()
			verifyTasks()
			r.VerifyInvariants()

			recovered := r.FilterCalls(func(c testutil.Call) bool { return c.Recovered })
			t.Logf("lease %v: %d faults, %d runs, %d recovered, %d moves, %d leases in doubt, %d leader terms", r.Spec.LeaseTTL, faultCount,
				len(r.Calls()), len(recovered), len(r.FilterEvents(job.ShardMoved)),
				len(r.FilterEvents(job.LeaseDoubted)), len(r.FilterEvents(job.LeadingStarted)))
			require.NotEmpty(t, recovered, "no fault caused a recovered run")
		})
	}
}

func newRound(t *testing.T, seed uint64) *round {
	t.Helper()
	r := &round{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), etcd: proccluster.StartEtcd(t),
		proxies: map[*proccluster.Node][]*testutil.Proxy{}, hasFault: map[string]bool{},
	}
	r.Cluster = proccluster.NewCluster(t, r.etcd.Client, proccluster.Spec{LeaseTTL: time.Duration(2+seed%4) * time.Second})
	var err error
	r.client, err = shardcron.NewClient(shardcron.Config{Etcd: r.etcd.Client, Namespace: proccluster.Namespace})
	require.NoError(t, err)
	for range 4 {
		r.startNode()
	}
	r.WaitForBalance()
	return r
}

func (r *round) startNode() {
	var proxies []*testutil.Proxy
	r.Spec.Endpoints = nil
	r.Spec.Jobs, r.Spec.Queues = listJobs(r.releaseIndex), listQueues()
	for _, member := range r.etcd.Endpoints() {
		proxy := testutil.NewProxy(r.t, member)
		proxies = append(proxies, proxy)
		r.Spec.Endpoints = append(r.Spec.Endpoints, proxy.Addr())
	}
	r.proxies[r.StartNode()] = proxies
}

// injectFaults injects all faults in shuffled passes until end, and then reverts those still active.
func (r *round) injectFaults(end time.Time) (faultCount int) {
	// Each etcd election extends all leases, so a lease expires only in the passes with longer intervals.
	maxIntervals := []time.Duration{2400 * time.Millisecond, 8 * time.Second, 5 * time.Second}
	for pass := 0; pass == 0 || time.Now().Before(end); pass++ {
		faults := r.listFaults()
		r.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		for _, inject := range faults {
			if pass > 0 && time.Now().After(end) {
				break
			}
			duration, interval := r.pickDuration(2*r.Spec.LeaseTTL), r.pickDuration(maxIntervals[pass%len(maxIntervals)])
			// The random value is always consumed, so that the sequence does not depend on which targets are available.
			if revert := inject(r.random.Int()); revert != nil {
				faultCount++
				r.reverts = append(r.reverts, scheduledRevert{time.Now().Add(duration), revert})
			}
			next := time.Now().Add(interval)
			r.revertFaultsUntil(next)
			time.Sleep(time.Until(next))
		}
	}
	r.revertFaultsUntil(time.Now().Add(time.Hour))
	return faultCount
}

func (r *round) pickDuration(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

// revertFaultsUntil reverts each fault that is due before limit, at its due time.
func (r *round) revertFaultsUntil(limit time.Time) {
	slices.SortFunc(r.reverts, func(a, b scheduledRevert) int { return a.due.Compare(b.due) })
	for ; len(r.reverts) > 0 && r.reverts[0].due.Before(limit); r.reverts = r.reverts[1:] {
		time.Sleep(time.Until(r.reverts[0].due))
		r.reverts[0].run()
	}
}
