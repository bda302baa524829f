// Package election campaigns for a namespace's leadership, and holds the leader's reconcile loop.
//
// Only the leader moves shards. It plans from stored state, and uses watch events only to mark jobs dirty, so
// any node can take over at any point. Nodes keep starting runs while there is no leader.
package election
