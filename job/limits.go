package job

import "time"

// Limits, chosen so that a job's largest record fits in one etcd request.
const (
	MaxShards           = 1024
	MaxTriggers         = 32
	MaxCursors          = 2048 // shards × triggers
	MaxNameBytes        = 200
	MaxTriggerNameBytes = 40
	MaxDefinitionBytes  = 64 << 10 // a job as JSON, with its parameters and data
	MaxRequestBytes     = 16 << 10 // a request as JSON, with its data
	MaxPendingRequests  = 1000     // per job
	MaxPauses           = 512      // of one job's triggers and shards
	MaxDependents       = 100      // jobs that depend on one job
	MaxPayloadBytes     = 64 << 10 // of a task
	MaxTaskPageSize     = 1000
	maxTaskCronBytes    = 1 << 10
	MaxWaitFor          = 32 // jobs in one WaitFor
	MaxResultBytes      = 64 << 10
	MaxCheckpointBytes  = 64 << 10
	MaxNoteBytes        = 200 // of an acknowledgement
	MaxTakeoverDelay    = time.Hour
	MaxListedTicks      = 500
	MaxPageSize         = 10_000
	MaxOutputBytes      = 8 << 10
)
