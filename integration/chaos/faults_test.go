//go:build unix

package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/proccluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// fault selects its target by randomValue and returns a function that reverts it, or nil if there is nothing to revert.
type fault func(randomValue int) (revertFault func())

func (r *round) listFaults() []fault {
	return []fault{
		r.newNodeFault(true, r.killNode),
		r.newNodeFault(false, r.killNode),
		r.newNodeFault(true, freezeNode),
		r.newNodeFault(false, freezeNode),
		r.newNodeFault(false, r.redeployNode),
		r.newNodeFault(false, r.newPartition("connections are closed", (*testutil.Proxy).Disconnect)),
		r.newNodeFault(true, r.newPartition("traffic is blackholed", func(p *testutil.Proxy) { p.Blackhole(testutil.BothDirections) })),
		r.newNodeFault(false, r.newPartition("requests are blackholed", func(p *testutil.Proxy) { p.Blackhole(testutil.ToServer) })),
		r.newNodeFault(false, r.newPartition("responses are blackholed", func(p *testutil.Proxy) { p.Blackhole(testutil.ToClient) })),
		r.newMemberFault(1, "killed"),
		r.newMemberFault(1, "frozen"),
		r.newMemberFault(1, "isolated"),
		r.newMemberFault(2, "killed"),
		r.triggerJob,
	}
}

// newNodeFault targets a node without an active fault: the leader, if preferLeader is set and it has none.
func (r *round) newNodeFault(preferLeader bool, applyFault func(*proccluster.Node) func()) fault {
	return func(randomValue int) func() {
		candidates := slices.DeleteFunc(r.ListLiveNodes(), func(n *proccluster.Node) bool { return r.hasFault[n.Name] })
		if len(candidates) == 0 {
			return nil
		}
		target := candidates[randomValue%len(candidates)]
		if i := slices.IndexFunc(candidates, func(n *proccluster.Node) bool { return n.Status().Leader }); preferLeader && i >= 0 {
			target = candidates[i]
		}
		r.hasFault[target.Name] = true
		revertFault := applyFault(target)
		return func() {
			revertFault()
			delete(r.hasFault, target.Name)
		}
	}
}

func (r *round) killNode(n *proccluster.Node) func() {
	n.Kill()
	return r.startNode
}

func freezeNode(n *proccluster.Node) func() {
	n.Freeze()
	return n.Unfreeze
}

// redeployNode replaces a node with one of the next release. Reverting kills it if it is still draining.
func (r *round) redeployNode(n *proccluster.Node) func() {
	n.Terminate()
	r.releaseIndex++
	r.startNode()
	return func() { n.Kill() }
}

func (r *round) newPartition(faultName string, apply func(*testutil.Proxy)) func(*proccluster.Node) func() {
	return func(n *proccluster.Node) func() {
		endFault := r.RecordFault(check.Disrupted, n.Name, faultName)
		for _, proxy := range r.proxies[n] {
			apply(proxy)
		}
		return func() {
			for _, proxy := range r.proxies[n] {
				proxy.Reconnect()
			}
			endFault()
		}
	}
}

// newMemberFault targets count etcd members without an active fault, starting at etcd's leader with probability 2/3.
func (r *round) newMemberFault(count int, faultName string) fault {
	return func(randomValue int) func() {
		candidates := slices.DeleteFunc(slices.Clone(r.etcd.Members), func(m *proccluster.Member) bool { return r.hasFault[m.Name] })
		if len(candidates) == 0 {
			return nil
		}
		firstIndex := randomValue / 3
		if i := slices.IndexFunc(candidates, r.etcd.IsLeader); i >= 0 && randomValue%3 > 0 {
			firstIndex = i
		}
		var reverts []func()
		for i := range min(count, len(candidates)) {
			target := candidates[(firstIndex+i)%len(candidates)]
			r.hasFault[target.Name] = true
			if faultName == "frozen" && r.etcd.IsLeader(target) {
				// See TestEtcdLeaderFreeze_PastLeaseTTLRecovers.
				reverts = append(reverts, func() { r.RecordFault(check.LeaseRevoked, "", "etcd's leader is resumed") })
			}
			endFault := r.RecordFault(check.Disrupted, "", target.Name+" is "+faultName)
			reverts = append(reverts, applyMemberFault(r.t, target, faultName), endFault, func() { delete(r.hasFault, target.Name) })
		}
		return func() {
			for _, revertFault := range reverts {
				revertFault()
			}
		}
	}
}

// triggerJob requests a run. If etcd does not respond, the request may or may not be stored.
func (r *round) triggerJob(randomValue int) func() {
	ctx, cancel := context.WithTimeout(r.t.Context(), 300*time.Millisecond)
	defer cancel()
	name := r.Spec.Jobs[randomValue%len(r.Spec.Jobs)].Name
	if _, err := r.client.Trigger(ctx, name, shardcron.TriggerOptions{}); err == nil {
		r.RecordFault(check.Annotation, "", name+" is triggered")
	}
	return nil
}
