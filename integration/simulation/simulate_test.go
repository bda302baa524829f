package simulation

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

const (
	// faultWindow is the interval in which faults start.
	faultWindow = 16 * time.Second
	// The invariants are checked every checkInterval, and the cluster must have recovered by the last check.
	checkInterval = 6 * time.Second
	maxCheckCount = 8
)

// simulateSeed runs one seed inside a synctest bubble.
func simulateSeed(t *testing.T, seed uint64, script func(*simulator)) (*check.History, []check.Violation) {
	s := newSimulator(t, seed)
	defer s.etcd.stop()
	synctest.Wait()
	goroutineCount := runtime.NumGoroutine()

	s.startAdminClient()
	script(s)
	s.runEventLoop()
	history, violations := s.waitForRecovery()
	simulatorViolations := slices.Concat(s.verifyTasks(history), s.checkRPCLimits(), s.checkClusterTime(history.Observations))

	for _, p := range s.processes {
		p.stop()
	}
	s.background.Wait()
	synctest.Wait()
	if runtime.NumGoroutine() > goroutineCount {
		history.LeakedGoroutineCount = countSchedulerGoroutines()
	}
	if history.LeakedGoroutineCount > 0 {
		violations = history.Check()
	}
	return history, append(violations, simulatorViolations...)
}

// scheduleRandomFaults queues the faults of a seed. Each seed omits some kinds, so that the others occur more often.
func (s *simulator) scheduleRandomFaults() {
	r := s.random
	s.chooseFormat()
	s.scheduleFiniteJob()
	for delay := auditInterval; delay < faultWindow; delay += auditInterval {
		s.scheduleAfter(delay, s.auditJobs)
	}
	for range pickOne(r, 1, 2, 2, 3, 3) {
		s.scheduleAfter(pickDuration(r, 0, time.Second), s.addProcess)
	}
	injectFault := func() { s.injectFault(s.pickTarget()) }
	kinds := []func(){s.addProcess}
	for _, kind := range []struct {
		action func()
		chance float64
	}{
		{injectFault, 0.8}, {injectFault, 0.6}, {injectFault, 0.4},
		{s.injectFaultAfterWrites, 0.4}, {s.delayMatchingWrite, 0.4},
		{s.deployRelease, 0.6}, {s.deployRelease, 0.3}, {s.sendRunRequest, 0.5}, {s.pauseOrDrain, 0.3},
		{s.unregisterJob, 0.2}, {s.editJob, 0.4}, {s.recreateStoredJob, 0.2},
		{s.resolveFailures, 0.7}, {s.resolveFailures, 0.4},
		{s.injectStartupFault, 0.3}, {s.partitionAll, 0.15}, {s.stopAllProcesses, 0.15},
		{s.sendRequestBurst, 0.2}, {s.stepClock, 0.3}, {s.skewClock, 0.12},
	} {
		if drawBool(r, kind.chance) {
			kinds = append(kinds, kind.action)
		}
	}
	// In some seeds an operator responds to failures throughout.
	for range pickOne(r, 0, 0, 8) {
		s.scheduleAfter(pickDuration(r, 3*time.Second, faultWindow), pickOne(r, s.resolveFailures, s.resolveFailures, s.sendRunRequest))
	}
	// In a burst, later faults hit the shard moves that the first one caused.
	delay := time.Second
	for range 3 + r.IntN(14) {
		delay = pickOne(r, pickDuration(r, time.Second, faultWindow), pickDuration(r, time.Second, faultWindow),
			delay+pickDuration(r, 0, 400*time.Millisecond))
		s.scheduleAfter(delay, pickOne(r, kinds...))
	}
	s.scheduleAfter(faultWindow, func() {})
}

// waitForRecovery ends fault injection, ensures that one node is eligible for shards, and waits for the cluster to converge.
func (s *simulator) waitForRecovery() (h *check.History, violations []check.Violation) {
	s.faultsEnded.Store(true)
	for _, p := range s.processes {
		p.link.delayNextWrite("", 0)
	}
	s.recordFault(nil, check.Annotation, 0, "fault injection ended")
	if s.hasDrainedNode || !slices.ContainsFunc(s.liveProcesses, func(p *process) bool { return p.zone == primaryZone }) {
		s.startProcess(0)
	}
	h = &check.History{Due: time.Now().Add(time.Second), LeaseTTL: s.leaseTTL, MaxClockSkew: s.maxClockSkew, LeaseGracePeriod: time.Millisecond}
	for range maxCheckCount {
		time.Sleep(checkInterval)
		s.auditJobs()
		time.Sleep(listenerDelay)
		h.Audits = s.audits
		synctest.Wait()
		s.mu.Lock()
		h.Observations = slices.Clone(s.observations)
		s.mu.Unlock()
		h.Records = s.etcd.copyRecords()
		violations = h.Check()
		if !slices.ContainsFunc(violations, check.Violation.IsTransient) && len(s.etcd.listLeases()) == len(s.liveProcesses) {
			return h, violations
		}
	}
	if leaseCount := len(s.etcd.listLeases()); leaseCount != len(s.liveProcesses) {
		text := fmt.Sprintf("%d nodes hold %d leases", len(s.liveProcesses), leaseCount)
		violations = append(violations, check.Violation{Rule: check.NoLeaks, Text: text})
	}
	return h, violations
}

// checkRPCLimits checks that each process kept its concurrent watches and total RPCs bounded.
func (s *simulator) checkRPCLimits() (violations []check.Violation) {
	// A node has one watch and a leader another. A closing watch may overlap with its replacement.
	const maxWatchCount, maxRPCCount = 4, 3000
	for _, p := range s.processes {
		p.link.mu.Lock()
		if l := p.link; l.peakWatchCount > maxWatchCount+2*s.tasks.getShardCount() || l.rpcCount > maxRPCCount {
			violations = append(violations, check.Violation{
				Rule: check.NoLeaks, Text: fmt.Sprintf("%s had %d concurrent watches and made %d RPCs", p.name, l.peakWatchCount, l.rpcCount),
			})
		}
		p.link.mu.Unlock()
	}
	return violations
}

// checkClusterTime checks that no network fault makes a node with a correct clock use a skewed cluster time.
func (s *simulator) checkClusterTime(observations []check.Observation) []check.Violation {
	for _, o := range observations {
		if o.Kind == check.ClockSkewed {
			break
		}
		// RunFinished has the handler's end as its time, and is emitted only once the result buffer has space.
		if o.Kind == check.EventEmitted && o.Event.Kind != job.RunFinished && o.Event.Time.Sub(o.At).Abs() > s.maxClockSkew {
			text := fmt.Sprintf("%s has a clock offset of %v at %v", o.Process, o.Event.Time.Sub(o.At), o.At)
			return []check.Violation{{Rule: "cluster time within MaxClockSkew", Text: text}}
		}
	}
	return nil
}

// countSchedulerGoroutines counts the goroutines that the library started.
func countSchedulerGoroutines() (count int) {
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "shardcron/shardcron/") && !strings.Contains(stack, "integration/simulation") {
			count++
		}
	}
	return count
}
