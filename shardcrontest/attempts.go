package shardcrontest

import (
	"cmp"
	"slices"
	"testing/synctest"
	"time"

	"github.com/shardcron/shardcron"
)

// Attempt is one call of a handler or a hook.
type Attempt struct {
	shardcron.Run
	Node *Node
	// Finished is zero while the attempt is in progress.
	Started, Finished time.Time
	// Outcome is Pending while the attempt is in progress, and Unknown if its node crashed during it.
	Outcome shardcron.Outcome
	// Reason is the text of the handler's error, and Output what it passed to Run.SetOutput.
	Reason, Output string
}

// Attempts returns a job's attempts so far, on all nodes, ordered by start, tick and shard. A hook's has a negative Shard.
func (c *Cluster) Attempts(jobName string) []Attempt {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	var attempts []Attempt
	for _, attempt := range c.attempts {
		if attempt.Job == jobName {
			attempts = append(attempts, *attempt)
		}
	}
	slices.SortStableFunc(attempts, func(a, b Attempt) int {
		return cmp.Or(a.Started.Compare(b.Started), a.Scheduled.Compare(b.Scheduled), cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Key, b.Key))
	})
	return attempts
}

// Events returns what the nodes have emitted so far, including the ticks that were skipped without an attempt.
// Events of the same instant are in order only within each node.
func (c *Cluster) Events() []shardcron.Event {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

func (n *Node) recordEvent(event shardcron.Event) {
	c := n.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if n.activeAttempts == nil {
		return
	}
	c.events = append(c.events, event)
	switch attempt := n.activeAttempts[event.Run.Key]; {
	case event.Kind == shardcron.RunStarted:
		attempt = &Attempt{Run: event.Run, Node: n, Started: event.Time, Outcome: shardcron.Pending}
		n.activeAttempts[event.Run.Key], c.attempts = attempt, append(c.attempts, attempt)
	case event.Kind == shardcron.RunFinished && attempt != nil:
		attempt.Finished, attempt.Outcome, attempt.Reason, attempt.Output = event.Time, event.Outcome, event.Reason, event.Output
		delete(n.activeAttempts, event.Run.Key)
	case event.Kind == shardcron.EventsDropped:
		c.t.Errorf("shardcrontest: %s emitted too many events at one instant, and %d were not recorded", n.Name, event.Count)
	}
}

// abortAttempts ends the attempts in progress, and the recording of the node's events.
func (n *Node) abortAttempts() {
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	for _, attempt := range n.activeAttempts {
		attempt.Finished, attempt.Outcome, attempt.Reason = time.Now(), shardcron.Unknown, "its node crashed"
	}
	n.activeAttempts = nil
}
