package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/integration/internal/check"
)

// These occur in the value of a join, of a permit and of a report that claims requests.
const joinAdvanced, permitRequested, requestClaimed = `"cursors":`, `"requested":`, `"doubt":`

// deployRelease deploys a new release or the previous one, by a rolling restart or by Replace in the running processes.
func (s *simulator) deployRelease() {
	r := s.random
	next, text := s.releases[len(s.releases)-1].deriveNext(r, s.usesFormat2)
	if len(s.releases) > 1 && drawBool(r, 0.4) {
		next = s.releases[len(s.releases)-2]
		text = "rollback"
	}
	s.releases = append(s.releases, next)
	s.recordFault(nil, check.Annotation, 0, "deploy: "+text)
	s.injectFaultAfterWrites()
	skipRestart, delay := drawBool(r, 0.3), time.Duration(0)
	for _, p := range s.liveProcesses {
		s.scheduleAfter(delay, func() {
			switch {
			case !slices.Contains(s.liveProcesses, p):
			case skipRestart:
				p.registerJobs(s.releases[len(s.releases)-1])
			default:
				s.replaceProcess(p)
			}
		})
		delay += pickDuration(r, 0, pickOne(r, 100*time.Millisecond, 3*time.Second))
	}
}

func (s *simulator) replaceProcess(old *process) {
	s.liveProcesses = slices.DeleteFunc(s.liveProcesses, func(p *process) bool { return p == old })
	s.startProcess(0)
	s.scheduleAfter(pickDuration(s.random, 0, time.Second), func() {
		s.recordFault(old, check.Annotation, 0, "stop requested")
		old.stop()
	})
}

// unregisterJob temporarily unregisters a job from one process.
func (s *simulator) unregisterJob() {
	if p := s.pickTarget(); p != nil {
		name := pickOne(s.random, s.releases[0]...).Name
		if p.scheduler.Unregister(name) == nil {
			s.recordFault(p, check.Annotation, 0, "unregisters "+name)
			s.scheduleAfter(s.pickFaultDuration(), func() { p.registerJobs(s.releases[len(s.releases)-1]) })
		}
	}
}

// injectFaultAfterWrites injects a fault in the middle of a protocol step, once successive writes have matched a list of patterns.
func (s *simulator) injectFaultAfterWrites() {
	const cutoverStarted, cutoverPositions, granted, released = `"cutover":`, `"cuts":`, `"owner":`, `"released":true`
	patterns := pickOne(s.random,
		nil, []string{cutoverStarted}, []string{cutoverStarted, released},
		[]string{cutoverPositions}, []string{cutoverPositions, released}, []string{cutoverPositions, granted},
		[]string{`"earlier":`}, []string{`"retired":`}, []string{`"revoked":true`}, []string{released}, []string{granted},
		[]string{joinAdvanced}, []string{permitRequested})
	s.awaitPatterns(patterns...)
}

func (s *simulator) awaitPatterns(patterns ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitedPatterns = patterns
}

// delayMatchingWrite delays one process's next write that matches a random pattern.
func (s *simulator) delayMatchingWrite() {
	if p := s.pickTarget(); p != nil {
		text := pickOne(s.random, `"slots":`, `"cutover":`, `"cuts":`, `"revoked":true`, `"released":true`,
			`"flight":`, `"request":`, `"cause":`, `"state":"`, "checkpoint ", joinAdvanced, joinAdvanced, permitRequested)
		delay := pickDuration(s.random, time.Second, maxRequestDelay)
		watchStall := time.Duration(0)
		if drawBool(s.random, 0.4) { // the write is applied at once, and only its response is lost
			delay, watchStall = time.Microsecond, delay
		}
		p.link.stallAtNextWrite(text, delay, watchStall)
		s.recordFault(p, check.Disrupted, 0, fmt.Sprintf("next write containing %s is delayed by %v, and stalls watches for %v", text, delay, watchStall))
	}
}

func (s *simulator) matchWrite(write check.Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.awaitedPatterns) > 0 && strings.Contains(write.Value, s.awaitedPatterns[0]) {
		s.awaitedPatterns = s.awaitedPatterns[1:]
		if len(s.awaitedPatterns) == 0 {
			s.patternsMatched.Notify()
		}
	}
}
