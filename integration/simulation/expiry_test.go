package simulation

import (
	"context"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

// finiteJob is a stored job whose triggers end. It may have a TTLAfterFinished.
const finiteJob = "finite"

// scheduleFiniteJob stores finiteJob in some seeds, and then gives it more work at about the time at which it expires.
func (s *simulator) scheduleFiniteJob() {
	r, c := newRand(s.seed, finiteJob), s.adminClient
	if !drawBool(r, 0.5) {
		return
	}
	finite := generateJob(r, finiteJob).Job
	endDelay := pickDuration(r, 2*time.Second, 8*time.Second).Truncate(time.Second)
	endTime := time.Now().Add(endDelay)
	finite.Handler, finite.Cron, finite.Spread = storedJob, "", 0
	finite.Triggers = []job.Trigger{pickOne(r, job.Trigger{Name: extraTrigger, At: endTime}, job.Trigger{Name: extraTrigger, Every: time.Second, End: endTime})}
	if s.usesFormat2 {
		finite.TTLAfterFinished = pickOne(r, 0, time.Millisecond, time.Second, 3*time.Second)
	}
	// With a next tick that is this far away, its owners pack the job between requests.
	if drawBool(r, 0.2) {
		finite.Triggers = append(finite.Triggers, job.Trigger{Name: "distant", At: endTime.Add(24 * time.Hour)})
	}
	s.runAdminCommand("put "+finiteJob, func(ctx context.Context) error { return c.PutJobs(ctx, finite) })

	for range r.IntN(4) {
		command := pickOne(r, "trigger", "trigger", "reschedule", "rerun", "acknowledge")
		delay := endDelay + finite.TTLAfterFinished + pickDuration(r, 0, pickOne(r, 30*s.latency, 500*time.Millisecond, 5*time.Second))
		s.scheduleAfter(min(delay, faultWindow), func() {
			s.runAdminCommand(command+" "+finiteJob, func(ctx context.Context) error {
				switch command {
				case "trigger":
					return discardValue(c.Trigger(ctx, finiteJob, shardcron.TriggerOptions{}))
				case "reschedule":
					return c.Reschedule(ctx, finiteJob, job.Trigger{Name: extraTrigger, At: time.Now().Add(2 * time.Second)}, shardcron.AnyVersion)
				case "rerun":
					return discardValue(c.RerunFailures(ctx, finiteJob, shardcron.RerunFailuresOptions{}))
				}
				return discardValue(c.AcknowledgeFailures(ctx, finiteJob, shardcron.AcknowledgeOptions{}))
			})
		})
	}
}
