package limits

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

const (
	everySecond   = "* * * * * ?"
	inFarFuture   = "0 0 0 1 1 ? 2099"
	shortLeaseTTL = 3 * time.Second
)

// makeNameNeedingEscapes returns a name of n bytes, all of which keys, URLs or JSON may have to escape.
func makeNameNeedingEscapes(n int) string { return strings.Repeat(`"</%&\`, n)[:n] }

// padJobToSize returns j with a Param that makes its JSON size bytes long.
func padJobToSize(j shardcron.Job, size int) shardcron.Job {
	j.Param, j.Shards = "p", max(1, j.Shards)
	encoded, _ := json.Marshal(j)
	j.Param = strings.Repeat("p", size-len(encoded)+1)
	return j
}

func makeTriggers(n int) (triggers []shardcron.Trigger) {
	for i := range n {
		triggers = append(triggers, shardcron.Trigger{Name: fmt.Sprint("t", i), Cron: inFarFuture})
	}
	return triggers
}

// fieldLimit is a documented limit, and a function that sets the limited quantity to n.
type fieldLimit[T any] struct {
	limit    int
	setField func(value *T, n int)
}

func listJobLimits() map[string]fieldLimit[shardcron.Job] {
	type job = shardcron.Job
	return map[string]fieldLimit[job]{
		"Name":    {200, func(j *job, n int) { j.Name = makeNameNeedingEscapes(n) }},
		"Group":   {200, func(j *job, n int) { j.Group = makeNameNeedingEscapes(n) }},
		"Handler": {200, func(j *job, n int) { j.Handler = makeNameNeedingEscapes(n) }},
		"Triggers[0].Name": {40, func(j *job, n int) {
			j.Triggers = []shardcron.Trigger{{Name: makeNameNeedingEscapes(n), Cron: inFarFuture}}
		}},
		"Triggers":          {32, func(j *job, n int) { j.Triggers = makeTriggers(n - 1) }},
		"Shards":            {1024, func(j *job, n int) { j.Shards, j.Cron = n, "" }},
		"Shards × triggers": {2048, func(j *job, n int) { j.Shards, j.Cron, j.Triggers = (n+31)/32, "", makeTriggers(32) }},
		"size":              {65536, func(j *job, n int) { *j = padJobToSize(*j, n) }},
		"Cron":              {2048, func(j *job, n int) { j.Cron = "*" + strings.Repeat(" ", n-len(everySecond)) + everySecond[1:] }},
		"Exclude.Dates":     {4000, func(j *job, n int) { j.Exclude.Dates = slices.Repeat([]string{"2020-02-29"}, n) }},
		"Exclude.Yearly": {1000, func(j *job, n int) {
			j.Exclude.Yearly = slices.Repeat([]string{time.Now().AddDate(0, 6, 0).Format("01-02")}, n)
		}},
		"Exclude.Weekdays": {64, func(j *job, n int) {
			j.Exclude.Weekdays = slices.Repeat([]string{time.Now().AddDate(0, 0, 3).Weekday().String()}, n)
		}},
		"Exclude.Windows": {48, func(j *job, n int) { j.Exclude.Windows = slices.Repeat([]string{"03:00:00-03:00:01"}, n) }},
		"Exclude.Crons":   {16, func(j *job, n int) { j.Exclude.Crons = slices.Repeat([]string{inFarFuture}, n) }},
	}
}

func listConfigLimits() map[string]fieldLimit[shardcron.Config] {
	type config = shardcron.Config
	return map[string]fieldLimit[config]{
		"Namespace": {200, func(c *config, n int) { c.Namespace = strings.Repeat("n", n) }},
		"NodeName":  {63, func(c *config, n int) { c.NodeName = strings.Repeat(`"`, n) }},
		"Weight":    {1000, func(c *config, n int) { c.Weight = n }},
		"Labels":    {16384, func(c *config, n int) { c.Labels = map[string]string{"k": makeNameNeedingEscapes(n - len("map[k:]"))} }},
	}
}

// assertLimitError asserts that err contains every substring, and is too short to quote an oversized value.
func assertLimitError(t *testing.T, err error, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		assert.ErrorContains(t, err, substring)
	}
	assert.LessOrEqual(t, len(fmt.Sprint(err)), 600, "length of the error with %q", substrings)
}

// The endpoint never responds, so a check that depends on etcd would fail with another error.
func TestFields_OverLimitAreRejectedWithoutEtcd(t *testing.T) {
	t.Parallel()
	valid := shardcron.Config{Endpoints: testutil.NewProxy(t, "").Endpoints(), Namespace: "limits"}
	scheduler, err := shardcron.New(valid)
	require.NoError(t, err)
	client, err := shardcron.NewClient(valid)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	for field, tc := range listJobLimits() {
		for _, n := range []int{tc.limit + 1, tc.limit * 100} {
			j := shardcron.Job{Name: "j", Cron: everySecond, Handler: "h"}
			tc.setField(&j, n)
			assertLimitError(t, client.CreateJobs(t.Context(), j), field, fmt.Sprint(tc.limit))
			if field != "Handler" {
				j = shardcron.Job{Name: "j", Cron: everySecond}
				tc.setField(&j, n)
				assertLimitError(t, scheduler.Register(j, noopHandler), field, fmt.Sprint(tc.limit))
			}
		}
	}
	for field, tc := range listConfigLimits() {
		config := valid
		tc.setField(&config, tc.limit+1)
		_, err := shardcron.New(config)
		assertLimitError(t, err, field, fmt.Sprint(tc.limit))
	}
	for _, ttl := range []time.Duration{2*time.Second - 1, 24*time.Hour + 1} {
		config := valid
		config.LeaseTTL = ttl
		_, err := shardcron.New(config)
		assertLimitError(t, err, "LeaseTTL", "from 2s to 24h")
	}
	late := shardcron.Trigger{Name: "late", At: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}
	assertLimitError(t, scheduler.Register(shardcron.Job{Name: "j", Triggers: []shardcron.Trigger{late}}, noopHandler), "At", "9999")
}

func TestFields_AtLimitSurviveTakeover(t *testing.T) {
	t.Parallel()
	config := shardcron.Config{LeaseTTL: 2 * time.Second}
	for _, tc := range listConfigLimits() {
		tc.setField(&config, tc.limit)
	}
	c := testcluster.NewWithEtcd(t, config)
	client := c.NewClient()
	for field, tc := range listJobLimits() {
		j := shardcron.Job{Name: field, Cron: everySecond}
		tc.setField(&j, tc.limit)
		c.Jobs = append(c.Jobs, j)
		if j.Handler != "" {
			require.NoError(t, client.CreateJobs(t.Context(), j))
		}
	}
	last := shardcron.Trigger{Name: "last", At: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	c.Jobs = append(c.Jobs, shardcron.Job{Name: "At", Triggers: []shardcron.Trigger{last}})
	requireAllJobsRunOn := func(n *testcluster.Node) {
		n.WaitUntilReady()
		since := time.Now()
		for _, j := range c.Jobs {
			testcluster.RequireManualRun(t, client, j.Name)
		}
		for _, j := range c.Jobs {
			if j.Cron != "" {
				c.WaitForCall("a tick of "+j.Name, func(call testutil.Call) bool {
					return call.Job == j.Name && call.Process == n.Name && call.Cause == shardcron.CauseSchedule && call.Scheduled.After(since)
				})
			}
		}
	}
	first := c.StartNode()
	requireAllJobsRunOn(first)
	first.Disconnect()
	c.Config.LeaseTTL = 24 * time.Hour
	requireAllJobsRunOn(c.StartNode())
	c.VerifyInvariants()
}

func TestValidate_MeasuresStoredSize(t *testing.T) {
	t.Parallel()
	j := padJobToSize(shardcron.Job{Name: "j"}, 64<<10+1)
	j.Shards = 0 // which is stored as 1
	assertLimitError(t, j.Validate(), "size", "65537")
}

// During a cutover the plan combines the old Param with the new Selector, which exceeds the size limit.
func TestReshard_LargestJobChangesShardsAndSelector(t *testing.T) {
	t.Parallel()
	oldJob := padJobToSize(shardcron.Job{Name: "j", Cron: everySecond, Handler: "h"}, 64<<10)
	c := newCluster(t, oldJob)
	c.Config.Labels = map[string]string{"tier": "main"}
	client, n := c.NewClient(), c.StartNode()
	require.NoError(t, client.CreateJobs(t.Context(), oldJob))
	c.WaitForOwners("j", n)
	newJob := shardcron.Job{Name: "j", Cron: everySecond, Handler: "h", Shards: 2, Selector: c.Config.Labels}
	require.NoError(t, client.PutJobs(t.Context(), newJob))
	c.WaitForCall("the new shard count", func(call testutil.Call) bool { return call.Shards == 2 })
	c.VerifyInvariants()
}
