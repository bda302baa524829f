package registry

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/retryutil"
	"github.com/shardcron/shardcron/job"
)

// assignmentWatcher turns the events under feedDir into this node's assignments.
type assignmentWatcher struct {
	session *Session
	// quotedID finds the plans that name this node without decoding the others.
	quotedID []byte

	// plans holds the plans that grant this node a slot, by job. A nil entry is an unreadable plan.
	plans map[string]*ownedPlan
	// reports holds every watched report, by job and node, since a grant that needs them may come later.
	reports    map[string]map[string]*lazyReport
	startTimes state.StartTimesInterner
	holds      map[string]bool
	permits    permitQueues
	rewoundAt  job.Millis
	// leaderChanged is notified whenever the leader key changes.
	leaderChanged retryutil.Notifier

	mu       sync.Mutex
	requests map[string][]state.Request
	// termRevision is the create revision of the leader key, or zero if there is no leader.
	termRevision int64
	revision     int64
	survivors    []string
}

// ownedPlan is what the watcher keeps of a plan that grants this node a slot.
type ownedPlan struct {
	spec     *state.EffectiveSpec
	declared *state.Definition
	// grants is dropped after the first assignment, since the executor reads it only with a new spec.
	grants []state.Grant
	// full is set only for a job with hook slots, whose peer states need every slot.
	full *state.Plan
}

// assignedPlan replaces a packable job's ownedPlan after its first assignment, so that only the executor references the spec.
// It is never modified.
var assignedPlan = &ownedPlan{}

// lazyReport defers decoding, since most watched reports are for the leader only.
type lazyReport struct {
	encoded *mvccpb.KeyValue
	decoded *state.Report
}

func newAssignmentWatcher(s *Session) *assignmentWatcher {
	return &assignmentWatcher{
		session: s, quotedID: []byte(encode(s.id)), plans: map[string]*ownedPlan{}, leaderChanged: retryutil.NewNotifier(),
		permits: permitQueues{waiters: map[string]func(){}},
	}
}

func (w *assignmentWatcher) apply(batch eventBatch) {
	s := w.session
	// After a restore from a snapshot, a new listing can contain grants that this node has since released. The
	// flush detects that first: its write guard ends the session if earlier writes are missing.
	if batch.isListing && w.revision > 0 && s.Flush(s.ctx) != nil {
		return
	}
	s.observeRevision(batch.revision)
	changed := map[string]bool{}
	isSyncRequested := batch.isListing && w.revision > 0 // the request may have been compacted
	// A plan that was held before a listing and is not listed again has been deleted.
	owned := w.plans
	w.mu.Lock()
	if batch.isListing {
		for name := range owned {
			changed[name] = true
		}
		w.plans = map[string]*ownedPlan{}
		w.reports = map[string]map[string]*lazyReport{}
		w.requests = map[string][]state.Request{}
		w.holds = map[string]bool{}
		w.permits.queues = map[string][]*state.Permit{}
		w.setTerm(0)
		s.clockSampler.reset()
	}
	plans, interrupts, changedPools := map[string]keyEvent{}, map[string][]string{}, map[string]bool{}
	for _, event := range batch.events {
		switch dir, first, second := s.registry.keys.parseKey(string(event.Key)); dir {
		case leaderKey:
			w.setTerm(event.CreateRevision) // zero in a deletion
		case plansDir:
			plans[first] = event // only the last event of a batch is decoded
		case requestsDir:
			w.requests[first], _ = applyRequestEvent(w.requests[first], event, second) // the leader logs an unreadable request
			if len(w.requests[first]) == 0 {
				delete(w.requests, first)
			}
			changed[first] = true
		case reportsDir:
			w.setReport(second, first, event)
			if plan := w.plans[second]; plan != nil && plan.full != nil {
				changed[second] = true
			}
		case interruptsDir:
			if record, err := decode[interruptRecord](event.KeyValue); err == nil && event.ModRevision > w.revision {
				interrupts[first] = append(interrupts[first], record.Keys...)
			}
		case holdsDir:
			if w.holds[first], changed[first] = true, true; event.deleted {
				delete(w.holds, first)
			}
		case permitsDir:
			w.permits.apply(s.registry.keys.decodePermit(event.KeyValue), event.deleted)
			changedPools[first] = true
		case survivorsKey:
			w.survivors = strings.Fields(string(event.Value))
		case syncKey:
			isSyncRequested = isSyncRequested || !batch.isListing
		case rewindKey:
			if record, err := decode[rewindRecord](event.KeyValue); err == nil {
				w.rewoundAt = record.Time
				for name := range w.plans {
					changed[name] = true
				}
			}
		case drainNoticesDir:
			if first == s.id && !event.deleted { // a deletion is the end of the lease
				s.isDrained.Store(string(event.Value) == "true")
			}
		case clocksDir:
			s.clockSampler.observe(first, event, batch.revision)
		}
	}
	w.revision = batch.revision
	w.mu.Unlock()
	s.clockSampler.notifyBatchApplied()

	for name, event := range plans {
		if _, wasOwned := owned[name]; wasOwned || bytes.Contains(event.Value, w.quotedID) {
			changed[name] = true
		} else {
			delete(plans, name)
		}
	}
	for name, keys := range interrupts {
		s.handler.Interrupt(name, keys)
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if event, found := plans[name]; found { // decoded one at a time, since the executor may pack it
			w.setPlan(name, event)
		}
		w.assign(name)
	}
	for _, pool := range slices.Sorted(maps.Keys(changedPools)) {
		w.permits.grant(pool, s.id)
	}
	if isSyncRequested {
		s.acknowledgeSync(batch.revision)
	}
}

// isForeignPlan reports whether kv is a plan that neither names this node nor replaces one that did.
func (w *assignmentWatcher) isForeignPlan(kv *mvccpb.KeyValue) bool {
	dir, name, _ := w.session.registry.keys.parseKey(string(kv.Key))
	_, wasOwned := w.plans[name]
	return dir == plansDir && !wasOwned && !bytes.Contains(kv.Value, w.quotedID)
}

func (w *assignmentWatcher) setTerm(term int64) {
	w.termRevision = term
	w.leaderChanged.Notify()
}

func (w *assignmentWatcher) setPlan(name string, event keyEvent) {
	delete(w.plans, name)
	if event.deleted {
		return
	}
	plan, err := decodePlan(event.KeyValue)
	if err != nil {
		w.session.log.Error("the job is stopped until its plan is repaired", "job", name, "error", err)
		w.plans[name] = nil
	} else if grants := plan.ListGrants(w.session.id); len(grants) > 0 {
		owned := &ownedPlan{spec: new(plan.EffectiveSpec), declared: plan.SourceDefinition(), grants: grants}
		owned.spec.TriggerStartTimes = w.startTimes.Intern(plan.TriggerStartTimes)
		if plan.HasHookSlots() {
			owned.full = plan
		}
		w.plans[name] = owned
		w.session.publishZones(plan.Definition)
	}
}

func (w *assignmentWatcher) setReport(name, node string, event keyEvent) {
	if event.deleted {
		delete(w.reports[name], node)
		if len(w.reports[name]) == 0 {
			delete(w.reports, name)
		}
		return
	}
	if w.reports[name] == nil {
		w.reports[name] = map[string]*lazyReport{}
	}
	w.reports[name][node] = &lazyReport{encoded: event.KeyValue}
}

func (w *assignmentWatcher) assign(name string) {
	handler := w.session.handler
	plan, isOwned := w.plans[name]
	switch {
	case !isOwned:
		handler.Assign(name, nil)
	case plan == nil:
		handler.Halt(name)
	default:
		assignment := &state.Assignment{Spec: plan.spec, Declared: plan.declared, Grants: plan.grants, Requests: w.requests[name]}
		assignment.IsHeld, assignment.RewoundAt = w.holds[name], w.rewoundAt
		if plan.grants != nil {
			plan.grants = nil
		}
		if plan.full != nil {
			assignment.PeerStates = plan.full.ResolveStates(w.decodeReports(name))
		}
		if plan.spec != nil && plan.spec.IsPackable() {
			w.plans[name] = assignedPlan
		}
		handler.Assign(name, assignment)
	}
}

func (w *assignmentWatcher) decodeReports(name string) map[string]*state.Report {
	reports := map[string]*state.Report{}
	for node, report := range w.reports[name] {
		if report.decoded == nil {
			report.decoded, _ = decode[state.Report](report.encoded) // the leader logs a corrupt report; here its peers just wait
		}
		if report.decoded != nil {
			reports[node] = report.decoded
		}
	}
	return reports
}

// countPendingRequests returns the length of a job's queue.
func (w *assignmentWatcher) countPendingRequests(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.requests[name])
}

// getCurrentTerm returns termRevision, and the revision that the watch has reached.
func (w *assignmentWatcher) getCurrentTerm() (term, revision int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.termRevision, w.revision
}
