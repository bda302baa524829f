package node

import "time"

// Status has the fields of the root package's Status, where they are described.
type Status struct {
	NodeID                            string
	Ready, Leader, Standby, Draining  bool
	Shards, Running, Stuck            int
	LeaseLeft, WriterLag, ClockOffset time.Duration
	EventsDropped                     int64
}

// Status never waits for etcd.
func (n *Node) Status() Status {
	n.mu.Lock()
	status := Status{Standby: n.standby || n.delayed, Draining: n.draining, EventsDropped: n.bus.Dropped()}
	n.mu.Unlock()
	runner := n.runner.Load()
	if runner == nil {
		return status
	}
	status.Running, status.Stuck = n.host.RunningCount(), n.host.StuckCount()
	status.ClockOffset = n.clock.Offset()
	if runner.session.Context().Err() == nil {
		status.NodeID = runner.session.ID()
		status.Leader = runner.candidate.IsLeader()
		status.Shards = runner.SlotCount()
		status.LeaseLeft = max(0, runner.session.LeaseRemaining())
		status.WriterLag = runner.session.WriterLag()
		status.Ready = runner.manifestStored.Load() && status.LeaseLeft > 0 && !status.Draining
	}
	return status
}
