// Package shardcron runs cron jobs across the instances of a service, split into shards.
//
// Every instance creates a [Scheduler] with [New], gives it jobs with [Scheduler.Register] and calls
// [Scheduler.Run]. The instances find each other through etcd and elect a leader, which assigns
// each job's shards to them. Each instance fires its own shards from local timers. When
// one stops, its shards move and their unfinished work is run.
//
// Every tick of every shard is run, or counted with the reason why not. A run that may have been
// started before says so in Run.Recovered, and has the same Run.Key.
//
// A [Client] inspects and operates a namespace from any process, without joining it.
//
// # Where the fields are
//
// [Config] is defined here. Most other types are aliases, and the comment of each struct alias has the path of its
// definition. Pass that path to go doc for the fields and methods:
//
//	go doc github.com/shardcron/shardcron/job.Job
//
// The packages that define them are:
//
//   - [github.com/shardcron/shardcron/job]: [Job], [Trigger], [Retry], [Pool], [Queue], [Task], [Run], [Event], and the inputs of a [Client]
//   - [github.com/shardcron/shardcron/schedule]: [Calendar]
//   - [github.com/shardcron/shardcron/executor/handlers]: [Dataflow], [Script] and [HTTP]
//   - [github.com/shardcron/shardcron/sharding]: [Placement] and [Candidate]
//   - [github.com/shardcron/shardcron/sharding/status]: [ListJobsOptions], and the results of a [Client]
package shardcron
