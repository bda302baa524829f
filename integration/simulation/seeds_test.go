package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/shardcron/shardcron/integration/internal/check"
)

var (
	seedsFlag    = flag.String("seeds", fixedSeeds, "seeds to run, for example 1-100,4711")
	timelineFlag = flag.Bool("timeline", false, "print each seed's timeline of all jobs, even if it passes")
	failuresFlag = flag.Int("failures", 1, "stop after this many seeds have failed")
)

// fixedSeeds are a sample plus seeds that found bugs. Prefer a scenario for a regression test, because
// adding a kind of fault changes what every seed does.
const fixedSeeds = "1-200,637,1303,1771,2771,6854,8410"

func TestMain(m *testing.M) {
	wal.SegmentSizeBytes = 256 << 10 // etcd would allocate 128 MB for each seed
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestSeeds(t *testing.T) {
	seedCount, failureCount, callCount := 0, 0, 0
	for _, seed := range parseSeeds(t, *seedsFlag) {
		history, violations := runSeed(t, seed, (*simulator).scheduleRandomFaults)
		seedCount++
		for _, o := range history.Observations {
			if o.Kind == check.Started {
				callCount++
			}
		}
		if len(violations) == 0 {
			if *timelineFlag {
				fmt.Printf("seed %d:\n%s", seed, history.FormatTimeline(""))
			}
			continue
		}
		reportViolations(t, seed, history, violations)
		failureCount++
		if failureCount == *failuresFlag {
			break
		}
	}
	t.Logf("%d seeds played, %d failed, %d handlers called", seedCount, failureCount, callCount)
}

func reportViolations(t *testing.T, seed uint64, history *check.History, violations []check.Violation) {
	t.Helper()
	var text strings.Builder
	for _, v := range violations {
		fmt.Fprintf(&text, "seed %d: %v\n", seed, v)
	}
	jobName := violations[0].Job
	if *timelineFlag {
		jobName = ""
	}
	t.Errorf("seed %d fails:\n%s%s", seed, history.FormatTimeline(jobName), &text)
}

func runSeed(t *testing.T, seed uint64, script func(*simulator)) (history *check.History, violations []check.Violation) {
	// A busy loop stops the fake clock, and the timeout of go test does not report the seed.
	watchdog := time.AfterFunc(2*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d hangs", seed))
	})
	defer watchdog.Stop()
	defer func() {
		if history == nil {
			fmt.Printf("seed %d did not end\n", seed)
		}
	}()
	synctest.Test(t, func(t *testing.T) { history, violations = simulateSeed(t, seed, script) })
	return history, violations
}

func parseSeeds(t *testing.T, list string) (seeds []uint64) {
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 32)
		require.True(t, err == nil && lastErr == nil && first <= last, "-seeds: %q is neither a number nor a range such as 1-100", span)
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}
