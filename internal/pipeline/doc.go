// Package pipeline holds the leader's decisions about dependent jobs: which upstream tick runs next, and which results are no
// longer needed. It does no I/O and reads no clock.
//
// Every decision follows from stored outcomes, not from events, so a new leader goes on from the same records. A [Step] is
// committed only if the job's join is unchanged, which makes each tick leave its trace once.
package pipeline
