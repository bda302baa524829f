package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// callIDKey is the context key of [Observation.CallID].
type callIDKey struct{}

// SetResult sets a result that identifies the call, and records it. ctx must be that of a wrapped handler.
func (o *Observer) SetResult(ctx context.Context, run job.Run) error {
	callID, _ := ctx.Value(callIDKey{}).(int64)
	value := fmt.Sprintf("result of call %d on %s", callID, o.Process)
	err := run.SetResult([]byte(value))
	if err == nil {
		o.Record(Observation{Kind: ResultSet, Process: o.Process, At: time.Now(), CallID: callID, Text: value})
	}
	return err
}

// ReadResults reads and records the results of source, a job that sets them only through [Observer.SetResult].
func (o *Observer) ReadResults(ctx context.Context, run job.Run, source string) error {
	read := Observation{Kind: ResultsRead, Process: o.Process, At: time.Now(), Run: &run, Text: source}
	results, err := run.GetUpstreamResults(ctx, source)
	if read.Results, read.Until = results, time.Now(); errors.Is(err, job.ErrResultGone) {
		read.Outcome = job.Unknown
	} else if err != nil {
		return err
	}
	o.Record(read)
	return err
}

// storedSuccess is a successful attempt whose outcome write stored.
type storedSuccess struct {
	run   *job.Run
	write Write
}

// findResult returns the result of the attempt at index among a run's stored successes.
func (j *jobHistory) findResult(key runKey, index int) string {
	successes := j.model.successes[key]
	run := successes[index].run
	calls := slices.DeleteFunc(slices.Clone(j.callsByTick[key.tickName]), func(a *call) bool {
		return a.Shard != key.shard || a.Fence != run.Fence || a.outcome != job.Succeeded
	})
	ordinal := countMatches(successes[:index], func(s storedSuccess) bool { return s.run.Fence == run.Fence })
	if ordinal >= len(calls) { // a hook slot without a handler
		return ""
	}
	// Only a request that repeats a tick deletes the result of the run before it.
	if calls[ordinal].result == "" && index > 0 && (run.Cause == job.CauseSchedule || !run.Recovered) {
		return j.findResult(key, index-1)
	}
	return calls[ordinal].result
}

// wasResultCurrent reports whether value, or no result if it is empty, was that of a run's last stored success at some time in [from, to].
func (j *jobHistory) wasResultCurrent(key runKey, value string, from, to time.Time) bool {
	successes := j.model.successes[key]
	if value == "" && (len(successes) == 0 || !successes[0].write.At.Before(from)) {
		return true
	}
	for i, s := range successes {
		if !s.write.At.After(to) && (i+1 == len(successes) || !successes[i+1].write.At.Before(from)) && j.findResult(key, i) == value {
			return true
		}
	}
	return false
}

// matchesResults reports whether read returned the stored results of one tick of j. from is when the node may have cached them.
func (j *jobHistory) matchesResults(read *Observation, tickName string, from time.Time) bool {
	values, shardCount := map[int]string{}, job.MaxShards
	for _, result := range read.Results {
		values[result.Shard] = string(result.Value)
	}
	// After a reshard, a rerun hides the results of the shards that the job no longer has.
	for _, a := range j.callsByTick[tickName] {
		shardCount = min(shardCount, a.Shards)
	}
	switch {
	case read.Run.Job == j.name && read.Run.Shard >= 0:
		values[job.BeforeHook] += ""
	case len(j.callsByTick[tickName]) == 0:
		return false
	default:
		for shard := range shardCount {
			values[shard] += ""
		}
	}
	for shard, value := range values {
		if !j.wasResultCurrent(runKey{tickName, shard}, value, from, read.Until) {
			return false
		}
	}
	return true
}

// checkResultReads checks that each read returned exactly the results of the attempts whose success was stored.
func (c *checker) checkResultReads(j *jobHistory) {
	for i, read := range j.resultReads {
		run, source, tickName := read.Run, c.ensureJob(read.Text), parseTickName(read.Run)
		if read.Outcome == job.Unknown && run.Cause == job.CauseDependency {
			c.addViolation(ResultReads, j.name, "%s finds the results of %s deleted", formatRun(run), source.name)
		}
		if read.Outcome == job.Unknown || source.model == nil || source.wasDeleted {
			continue
		}
		// The shards of one tick on a node share a read.
		first := j.resultReads[slices.IndexFunc(j.resultReads[:i+1], func(o Observation) bool {
			return o.Process == read.Process && o.Text == read.Text && o.Run.Cause == run.Cause && parseTickName(o.Run) == tickName
		})]
		ticks := []string{tickName}
		if source != j {
			isParent := slices.ContainsFunc(j.plans, func(p *state.Plan) bool { return p.Definition.DependsOn == source.name })
			ticks, _ = c.listInputTicks(source, isParent, tickName, run.Scheduled.UnixMilli())
		}
		// A run that no join queued may follow a tick that an operator has acknowledged, even one that never ran.
		if len(read.Results) == 0 && run.Cause != job.CauseDependency && source != j && source.model.hasResolvedRun(run.Scheduled.UnixMilli()) {
			continue
		}
		if !slices.ContainsFunc(ticks, func(tick string) bool { return source.matchesResults(&read, tick, first.At) }) {
			c.addViolation(ResultReads, j.name, "%s on %s read %s of %s at %s, which are not the stored results of any of %v",
				formatRun(run), read.Process, formatResults(read.Results), source.name, formatTime(read.At), ticks)
		}
	}
}

func formatResults(results []job.Result) (texts []string) {
	for _, result := range results {
		texts = append(texts, fmt.Sprintf("%s=%q", job.FormatShard(result.Shard), result.Value))
	}
	return texts
}

func (m *failureModel) hasResolvedRun(through job.Millis) bool {
	for _, r := range m.runs {
		if r.isResolved && r.scheduled <= through {
			return true
		}
	}
	return false
}
