package job

import "time"

// Listener observes a scheduler. Each listener is called on its own goroutine, one event at a time. It never
// delays a run: when its queue is full it loses events, and [EventsDropped] reports how many.
type Listener = func(Event)

// EventKind says what happened, and which fields of the [Event] are set.
type EventKind string

// Events of runs, emitted by the shard's owner. A hook's events have a negative Run.Shard.
const (
	// ShardAssigned reports that this node has received shard Run.Shard of Run.Job, under Run.Fence. It comes before every
	// other event of that grant.
	ShardAssigned EventKind = "shard assigned"
	// RunStarted comes before each attempt. Run is set, and Due.
	RunStarted EventKind = "run started"
	// RunFinished comes after each attempt. Run, Due, Started, Outcome, Reason, Output and Overran are set.
	RunFinished EventKind = "run finished"
	// RunOutput reports about once a second that a running attempt's output has changed. Run, Output and OutputOffset are set. An
	// attempt of less than a second has none.
	RunOutput EventKind = "run output"
	// RunStuck reports that an attempt has become stuck. Run, Started and Reason are set.
	RunStuck EventKind = "run stuck"
	// TicksPassed reports Count ticks of one shard, from Run.Scheduled to Through, that were finalized without
	// a handler call. Run, Outcome and Reason are set. The leader emits it for a dependent job's blocked or skipped ticks.
	TicksPassed EventKind = "ticks passed"
)

// Events of the cluster, emitted by the leader only.
const (
	// ShardMoved reports that shard Run.Shard of Run.Job moved From one node To another, under Run.Fence, for a
	// Reason. From is empty if the shard had no owner, and To if it has none now.
	ShardMoved EventKind = "shard moved"
	// NodeGone reports that the node From has left or crashed. Its runs have ended.
	NodeGone EventKind = "node gone"
	// JobTroubled reports that Run.Job cannot run as defined, for a Reason.
	JobTroubled EventKind = "job troubled"
)

// Events of the node itself.
const (
	NodeJoined     EventKind = "node joined"
	NodeLeft       EventKind = "node left" // it shut down or lost its lease; Reason says which
	LeaseDoubted   EventKind = "lease doubted"
	LeaseConfirmed EventKind = "lease confirmed"
	LeadingStarted EventKind = "leading started"
	LeadingStopped EventKind = "leading stopped"
	EventsDropped  EventKind = "events dropped" // this listener lost Count events
)

// Event is something that happened on a node.
type Event struct {
	Kind      EventKind
	Time      time.Time
	Namespace string
	// Node is the id of the node that emitted the event.
	Node string

	Run Run
	// Due is when the run should have started: its tick plus the job's spread, or the time of
	// its request.
	Due time.Time
	// Started is when the attempt began.
	Started time.Time
	Outcome Outcome
	// Reason is the error's text, or the cause of the event.
	Reason string
	// Output is the tail of the attempt's output, and OutputOffset the number of characters that were cut before it.
	Output       string
	OutputOffset int64
	// Overran means that the handler returned nil after its timeout. Reason then says so.
	Overran bool

	Through  time.Time
	Count    int64
	From, To string
}
