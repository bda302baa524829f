package state

import "github.com/shardcron/shardcron/job"

// ResultTick identifies the tick of a job's results.
type ResultTick struct {
	Scheduled job.Millis `json:"scheduled"`
	// Name is the tick's [job.FormatDependentTickName], which is the same in every job of a pipeline.
	Name string `json:"tick"`
}

// StoredResult is the result of one successful run.
type StoredResult struct {
	// ShardCount is the job's at the time of the run. It hides the results that an earlier layout left on higher shards.
	ShardCount int `json:"shards"`
	// Value is empty in a write that deletes the result of an earlier run.
	Value []byte `json:"value"`

	Tick  ResultTick `json:"-"`
	Shard int        `json:"-"`
	// IsInherited means that the tick came through DependsOn. A trigger of the job itself may have one of the same name and time.
	IsInherited bool `json:"-"`
}

// ResultIndex lists the ticks for which a job has results.
type ResultIndex struct {
	// WriteTimes holds when each tick's latest result was stored.
	WriteTimes map[ResultTick]job.Millis
	// ExpiredThrough is the scheduled time of the latest tick whose results were deleted.
	ExpiredThrough job.Millis
}

// ResultQuery asks for the results that Source stored for a tick of Reader.
type ResultQuery struct {
	Reader, Source string
	Tick           ResultTick
	Series         Series
	// IsBeforeHook selects the before hook's result in place of the shards'.
	IsBeforeHook bool
	// IsInherited means that Tick is one of Source's. Otherwise, unless Source is Reader, its latest at or before Tick applies.
	IsInherited bool
	// IsJoined means that the run was queued because its upstream runs had succeeded.
	IsJoined bool
	// IsWholeTick means that all of Reader's shards and hooks run the tick, so that its own results are complete.
	IsWholeTick bool
}
