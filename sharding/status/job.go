package status

import (
	"slices"
	"time"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// State is the one-word status of a job or a shard.
type State string

// The states. If several apply, the first one is reported.
const (
	Damaged      State = "damaged"       // one of its records cannot be read
	Deleting     State = "deleting"      // it waits for the leader to remove it
	Quarantined  State = "quarantined"   // a shard is stopped, since its runs kept dying with their node
	Stuck        State = "stuck"         // a handler ignores its cancellation, or has been inactive for far too long
	Paused       State = "paused"        // all of its ticks are skipped
	NoUpstream   State = "no_upstream"   // a job in its DependsOn or WaitFor does not exist
	Cutover      State = "cutover"       // a change of Shards or parameters is blocked by some shards
	Overdue      State = "overdue"       // a tick or request is due and has not started
	NoNode       State = "no_node"       // no live node is eligible for it
	Placing      State = "placing"       // a node is eligible, and the leader has not granted it yet
	Failing      State = "failing"       // a shard's latest run or attempt failed
	Incomplete   State = "incomplete"    // it has unresolved runs
	PastDeadline State = "past_deadline" // a tick is still incomplete after the job's Deadline
	Running      State = "running"       // a run is in flight
	Finished     State = "finished"      // its triggers have no more ticks
	OnRequest    State = "on_request"    // it has no trigger
	OK           State = "ok"            // it waits for its next tick
)

// States returns every state, in the order in which they are declared.
func States() []State {
	return []State{Damaged, Deleting, Quarantined, Stuck, Paused, NoUpstream, Cutover, Overdue, NoNode, Placing, Failing, Incomplete, PastDeadline, Running, Finished, OnRequest, OK}
}

// NeedsAttention reports whether the state persists until an operator intervenes.
func (s State) NeedsAttention() bool {
	return slices.Contains([]State{Damaged, Quarantined, Stuck, NoUpstream, Overdue, NoNode, Failing, Incomplete, PastDeadline}, s)
}

// Job is the summary status of one job.
type Job struct {
	Name        string `json:"name"`
	Group       string `json:"group,omitempty"`
	Description string `json:"description,omitempty"`
	State       State  `json:"state"`
	// Summary describes State, such as "cutover waiting for shard 2".
	Summary string `json:"summary"`
	// Problem says why the job cannot run exactly as defined.
	Problem string `json:"problem,omitempty"`

	// Stored means that the job was created through the Client, and names a Handler. Otherwise code declares it.
	Stored     bool   `json:"stored"`
	Handler    string `json:"handler,omitempty"`
	Overridden bool   `json:"overridden"`
	// Version changes with each edit of the stored job or the override. An edit that passes a stale Version fails.
	Version int64 `json:"version"`

	// Schedule lists the triggers briefly, such as "0 5 * * *; every 1h0m0s".
	Schedule string `json:"schedule"`
	Shards   int    `json:"shards"`
	// Queue means that the job is a task queue.
	Queue bool `json:"queue,omitempty"`
	// Broadcast means that Shards counts the nodes that run it.
	Broadcast bool `json:"broadcast,omitempty"`
	// Pauses are the active pauses: of the whole job, of triggers or of shards.
	Pauses []Pause `json:"pauses,omitempty"`
	// Running counts the runs in flight, and Pending the requests that have no reply yet.
	Running int `json:"running"`
	Pending int `json:"pending"`
	// Next is the next tick that is not paused.
	Next time.Time `json:"next,omitzero"`
	// OverdueSince is when the oldest overdue tick or request should have started.
	OverdueSince time.Time `json:"overdue_since,omitzero"`
	// Last is the latest finalized run. Among the shards of one tick, an unsuccessful run takes precedence.
	Last LastRun `json:"last,omitzero"`
	// LastSuccess is the scheduled time at or after which every shard has had a run succeed.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Counts totals the ticks of all shards.
	Counts job.Counts `json:"counts"`

	// Unresolved counts the runs that need a rerun or an acknowledgement, in any State. OldestUnresolved is when the first was scheduled.
	Unresolved       int64     `json:"unresolved"`
	OldestUnresolved time.Time `json:"oldest_unresolved,omitzero"`
	// Blocked counts those of the unresolved runs that wait for the repair of an upstream job, and BlockedTicks their ticks.
	Blocked      int64 `json:"blocked,omitempty"`
	BlockedTicks int64 `json:"blocked_ticks,omitempty"`
	// Stuck counts the stuck runs.
	Stuck int `json:"stuck,omitempty"`
	// Quarantined lists the shards whose ticks are skipped until the job is resumed or a new build runs them.
	Quarantined []int `json:"quarantined,omitempty"`
	// DeadlineMissed is the scheduled time of the latest tick that was not complete at the job's Deadline. PastDeadline means that
	// such a tick is still incomplete.
	DeadlineMissed time.Time `json:"deadline_missed,omitzero"`
	PastDeadline   bool      `json:"past_deadline,omitempty"`
	// Expires is when TTLAfterFinished deletes the job. It is zero while that time does not run, or the job has an unresolved run.
	Expires time.Time `json:"expires,omitzero"`
	// Created is when a leader first planned the job, if that is known. Earlier runs under its name belong to a deleted job.
	Created time.Time `json:"created,omitzero"`
}

// NeedsAttention reports whether the job's state, an unresolved run or a missed deadline calls for an operator.
func (j *Job) NeedsAttention() bool {
	return j.State.NeedsAttention() || j.State != Deleting && (j.Unresolved > 0 || j.PastDeadline)
}

// Pause is an active pause. With neither Trigger nor Shard it covers the whole job.
type Pause struct {
	Trigger string    `json:"trigger,omitempty"`
	Shard   *int      `json:"shard,omitempty"`
	Since   time.Time `json:"since"`
}

// LastRun is a finalized run.
type LastRun struct {
	Scheduled time.Time   `json:"scheduled"`
	Outcome   job.Outcome `json:"outcome"`
	Reason    string      `json:"reason,omitempty"`
	// Overran means that the run succeeded after its timeout.
	Overran bool `json:"overran,omitempty"`
}

// Detail is the full status of one job.
type Detail struct {
	Job
	// Definition is the job with any override applied. During a cutover it is the new one.
	Definition job.Job `json:"definition"`
	// Origin is the job as code declared it or the Client stored it.
	Origin      job.Job       `json:"origin"`
	Override    *job.Override `json:"override,omitempty"`
	Differences []Difference  `json:"differences,omitempty"`
	// Declared means that a live node declares the job, so that it cannot be deleted.
	Declared bool `json:"declared,omitempty"`
	// HasEligibleNode means that a live node can be granted the job's shards.
	HasEligibleNode bool `json:"has_eligible_node"`
	// Format is the namespace's stored format.
	Format int `json:"format"`
	// Dependents are the jobs that name this one in DependsOn or WaitFor.
	Dependents []string  `json:"dependents,omitempty"`
	Triggers   []Trigger `json:"triggers"`
	// ShardStates holds the shards in order, then any hooks.
	ShardStates []Shard `json:"shard_states"`
	// WaitingFor lists the shards that block a cutover.
	WaitingFor []int `json:"waiting_for,omitempty"`
	// BeforeCutover is the latest tick that ran before the shards, parameters or hooks last changed.
	BeforeCutover time.Time `json:"before_cutover,omitzero"`
	// Requests are the pending ones, in order.
	Requests []Ticket `json:"requests"`
	// Replies are those of the latest requests, oldest first.
	Replies []Reply `json:"replies"`
	// Damage describes the records that cannot be read.
	Damage []string `json:"damage,omitempty"`
}

// Difference is one setting that an override changes. The values are JSON, or plain for text and durations.
type Difference struct {
	Field    string `json:"field"`
	Declared string `json:"declared"`
	Override string `json:"override"`
}

// Trigger is one of a job's schedules.
type Trigger struct {
	job.Trigger
	// Description is the schedule in English.
	Description string `json:"description"`
	Paused      bool   `json:"paused"`
	// Next holds the next few ticks, in the trigger's zone. It is empty once the trigger has ended.
	Next []time.Time `json:"next"`
}

// NewTrigger describes trigger with the first five ticks of timetable after now.
func NewTrigger(trigger job.Trigger, timetable *schedule.Timetable, now time.Time) Trigger {
	const nextTickCount = 5
	result := Trigger{Trigger: trigger, Description: timetable.Describe(), Next: []time.Time{}}
	for tick := timetable.Next(now); !tick.IsZero() && len(result.Next) < nextTickCount; tick = timetable.Next(tick) {
		result.Next = append(result.Next, tick.In(timetable.Zone()))
	}
	return result
}

// Shard is one shard of a job, or with a negative number one of its hooks.
type Shard struct {
	Shard int    `json:"shard"`
	Param string `json:"param,omitempty"`
	State State  `json:"state"`
	// Node is the id of the owner. NodeGone means that it lost its lease and has not been replaced yet.
	Node     string `json:"node,omitempty"`
	NodeGone bool   `json:"node_gone,omitempty"`
	// NodeJoined is when the live owner joined. It is set only in a broadcast job, whose earlier ticks on this shard another node ran.
	NodeJoined time.Time `json:"node_joined,omitzero"`
	// Moving means that the owner has been asked to release the shard.
	Moving bool  `json:"moving,omitempty"`
	Fence  int64 `json:"fence,omitempty"`
	// Flight is the run that the shard has started and not finalized, if any.
	Flight       *Flight    `json:"flight,omitempty"`
	OverdueSince time.Time  `json:"overdue_since,omitzero"`
	Last         LastRun    `json:"last,omitzero"`
	Counts       job.Counts `json:"counts"`
}

// HasLiveOwner reports whether the shard is assigned to a node whose lease has not expired.
func (s Shard) HasLiveOwner() bool { return s.Node != "" && !s.NodeGone }

// Flight is a run that has started and is not finalized. A run shorter than 250 ms may never be reported.
type Flight struct {
	Job     string    `json:"job"`
	Shard   int       `json:"shard"`
	Node    string    `json:"node,omitempty"`
	Key     string    `json:"key"`
	Trigger string    `json:"trigger,omitempty"`
	Cause   job.Cause `json:"cause"`
	// Scheduled is the tick's due time, or the time of its request.
	Scheduled time.Time `json:"scheduled"`
	Attempt   int       `json:"attempt"`
	Recovered bool      `json:"recovered,omitempty"`
	// Waiting means that no handler is running it: it waits for a retry or for a new owner.
	Waiting bool `json:"waiting,omitempty"`
	// Progress is what the handler last gave to Run.SetProgress. Started is set, to within a second, if it has or is stuck.
	Progress job.Progress `json:"progress,omitzero"`
	Started  time.Time    `json:"started,omitzero"`
	// StuckSince is when the run became stuck. IgnoresCancellation means that its context had been cancelled.
	StuckSince          time.Time `json:"stuck_since,omitzero"`
	IgnoresCancellation bool      `json:"ignores_cancellation,omitempty"`
}
