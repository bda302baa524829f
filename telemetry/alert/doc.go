// Package alert sends notifications when jobs fail, become stuck, overdue or late, and recover: by JSON webhook, Slack,
// DingTalk, WeCom or email. It does not link Prometheus.
//
// Invariants:
//   - One process sends the cluster's alerts, computed from the job states in etcd. The number of messages
//     therefore does not grow with shards or nodes, and a job that no node registers is still reported.
//   - An alert is written to etcd before it is sent, and removed once every channel has accepted it. A new leader
//     continues from that state, and marks the alerts that it finds undelivered as [Alert.Resent].
//   - A job does not recover while it has an unresolved run.
//   - A channel receives at most one message per [Config.Gap], with all of its pending alerts. A channel that
//     is down or slow does not block the others, and receives its pending alerts when it recovers.
//   - A channel's URL and secrets appear in no error and no log.
//   - Job names and errors are escaped: they cannot mention users, or inject markup or headers.
package alert
