//go:build unix

package upgrade

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRollingUpgrade_AndRollbackLoseNoTick(t *testing.T) {
	release, current := buildCommit(t, releaseCommit), buildWorkingTree(t)
	c := newCluster(t, listJobs())
	c.startMissingNodes(release)

	c.rollOut(release, current)
	c.rollOut(current, release)

	c.VerifyInvariants()
	c.requireOnlyFormat1Writes()
	c.requireParticipation(release)
	c.requireParticipation(current)
}

// rollOut replaces every node of version from with one of version to. The cluster has both versions
// until its last step, and each version recovers the shards of a killed node of the other.
func (c *mixedCluster) rollOut(from, to version) {
	c.t.Helper()
	c.t.Logf("rolling out %s over %s", to.name, from.name)

	leader := c.WaitForLeader()
	for _, n := range c.ListLiveNodes() {
		if n != leader {
			c.replaceNode(n, to)
		}
	}

	// The old leader reads a new node's reports, and both versions must honor the in-doubt marks in its plan.
	c.killDuringRuns(c.listNodes(to)[0], from, to)
	c.startMissingNodes(to)

	// The last old node is the leader, so the new version must continue from the old version's plans and reports.
	require.Equal(c.t, from, c.versions[c.WaitForLeader().Name], "version of the leader before it is killed")
	c.killDuringRuns(c.WaitForLeader(), to)
	require.Equal(c.t, to, c.versions[c.WaitForLeader().Name], "version of the leader after the election")
	c.startMissingNodes(to)
}
