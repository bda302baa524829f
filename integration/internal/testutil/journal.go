package testutil

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

// Journal records the observations of a test's nodes and the faults that the test injects. If the test
// fails, the latest are logged as a timeline. It is safe for concurrent use.
type Journal struct {
	t testing.TB

	mu                sync.Mutex
	observations      []check.Observation
	calls             []Call
	openCallIndexes   map[callID]int  // into calls
	hasCrashed        map[string]bool // by process
	hasLoggedTimeline bool
}

type callID struct {
	process string
	number  int64
}

// Call is one call of a handler or hook.
type Call struct {
	job.Run
	Process string
	// End is zero if the handler has not returned.
	Start, End time.Time
	// Error is the text of the returned error.
	Error string
}

// Succeeded reports whether the handler has returned nil.
func (c Call) Succeeded() bool { return !c.End.IsZero() && c.Error == "" }

func (c Call) String() string {
	return fmt.Sprintf("[%s on %s at %s, fence %d, missed %d, recovered %t, error %q]",
		c.Key, c.Process, c.Start.UTC().Format("15:04:05.000"), c.Fence, c.Missed, c.Recovered, c.Error)
}

// NewJournal returns an empty journal.
func NewJournal(t testing.TB) *Journal {
	t.Helper()
	j := &Journal{t: t, openCallIndexes: map[callID]int{}, hasCrashed: map[string]bool{}}
	t.Cleanup(func() {
		if t.Failed() && !j.hasLoggedTimeline {
			const maxObservationCount = 2000
			observations := j.Observations()
			t.Logf("timeline:\n%s", (&check.History{Observations: observations[max(0, len(observations)-maxObservationCount):]}).FormatTimeline(""))
		}
	})
	return j
}

// Record adds an observation.
func (j *Journal) Record(o check.Observation) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.hasCrashed[o.Process] {
		return
	}
	j.observations = append(j.observations, o)
	if id := (callID{o.Process, o.CallID}); o.Kind == check.Started {
		j.openCallIndexes[id] = len(j.calls)
		j.calls = append(j.calls, Call{Run: *o.Run, Process: o.Process, Start: o.At})
	} else if o.Kind == check.Ended {
		call := &j.calls[j.openCallIndexes[id]]
		call.End, call.Error = o.At, o.Text
		delete(j.openCallIndexes, id)
	}
}

// RecordFault records a fault of process, or of all processes if that is empty. Call endFault when
// it ends.
func (j *Journal) RecordFault(kind check.Kind, process, text string) (endFault func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	index := len(j.observations)
	j.observations = append(j.observations, check.Observation{Kind: kind, Process: process, At: time.Now(), Text: text})
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.observations[index].Until = time.Now()
	}
}

// RecordCrash ends the open calls of an in-process node, and discards its later observations.
func (j *Journal) RecordCrash(process string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.hasCrashed[process] = true
	j.observations = append(j.observations, check.Observation{Kind: check.Crashed, Process: process, At: time.Now()})
	for id, index := range j.openCallIndexes {
		if id.process == process {
			j.calls[index].End, j.calls[index].Error = time.Now(), "the process crashed"
		}
	}
}

// Observations returns a copy of all observations.
func (j *Journal) Observations() []check.Observation {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.observations)
}

// FilterEvents returns the emitted events of one kind. Starts and successes of runs are not
// recorded.
func (j *Journal) FilterEvents(kind job.EventKind) (events []job.Event) {
	for _, o := range j.Observations() {
		if e := o.Event; e != nil && e.Kind == kind {
			events = append(events, *e)
		}
	}
	return events
}

// Calls returns all calls in the order of their starts.
func (j *Journal) Calls() []Call { return j.FilterCalls(func(Call) bool { return true }) }

// FilterCalls returns the calls that match, in the order of their starts.
func (j *Journal) FilterCalls(match func(Call) bool) []Call {
	j.mu.Lock()
	calls := slices.Clone(j.calls)
	j.mu.Unlock()
	calls = slices.DeleteFunc(calls, func(c Call) bool { return !match(c) })
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.Start.UnixNano(), b.Start.UnixNano()) })
	return calls
}

// WaitForCall waits for a call that matches, and returns the first.
func (j *Journal) WaitForCall(description string, match func(Call) bool) Call {
	j.t.Helper()
	var found []Call
	WaitUntil(j.t, description, func() bool {
		found = j.FilterCalls(match)
		return len(found) > 0
	})
	return found[0]
}

// ListOwners returns, for each shard under a job's latest shard count, the process that last
// succeeded at a tick scheduled later than after, or "" if none has.
func (j *Journal) ListOwners(name string, after time.Time) (owners []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range j.calls {
		if c := &j.calls[i]; c.Job == name && c.Shard >= 0 && c.Succeeded() && c.Scheduled.After(after) {
			if len(owners) != c.Shards {
				owners = make([]string, c.Shards)
			}
			owners[c.Shard] = c.Process
		}
	}
	return owners
}

// VerifyOptions locates a cluster's records and parameterizes the invariant checker.
type VerifyOptions struct {
	Etcd      *clientv3.Client
	Namespace string
	// Due is a time after the last fault. Every tick up to it must be finalized within [WaitTimeout].
	Due      time.Time
	LeaseTTL time.Duration
}

// VerifyInvariants waits until the cluster has recovered and collected its garbage. It fails
// the test with a timeline on a timeout, or if any other invariant is violated.
func (j *Journal) VerifyInvariants(options VerifyOptions) {
	j.t.Helper()
	var previous []check.Violation
	for deadline := time.Now().Add(WaitTimeout); ; time.Sleep(500 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(j.t.Context(), WaitTimeout)
		records, err := check.ReadRecords(ctx, options.Etcd, options.Namespace)
		cancel()
		require.NoError(j.t, err)
		history := &check.History{
			Observations: j.Observations(), Records: records, Due: options.Due, LeaseTTL: options.LeaseTTL, LeaseGracePeriod: time.Second,
		}
		violations := history.Check()
		if len(violations) == 0 {
			return
		}
		// A node's report may still be in flight, so a violation must persist across two checks.
		persistentIndex := slices.IndexFunc(violations, func(v check.Violation) bool { return !v.IsTransient() && slices.Contains(previous, v) })
		previous = violations
		if persistentIndex < 0 && time.Now().Before(deadline) {
			continue
		}
		for _, v := range violations {
			j.t.Error(v)
		}
		j.hasLoggedTimeline = true
		name := violations[max(0, persistentIndex)].Job
		j.t.Fatalf("timeline of %q:\n%s", name, history.FormatTimeline(name))
	}
}
