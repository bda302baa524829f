package simulation

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

// resolveFailures reruns, acknowledges or backfills some of a job's failures.
func (s *simulator) resolveFailures() {
	r, c := s.random, s.adminClient
	name := pickOne(r, s.releases[0]...).Name
	filter := pickOne(r, job.RunFilter{}, job.RunFilter{}, job.RunFilter{Shards: []int{0}}, job.RunFilter{Trigger: job.DefaultTrigger},
		job.RunFilter{From: time.Now().Add(-5 * time.Second), To: time.Now().Add(-2 * time.Second)})
	switch r.IntN(5) {
	case 0:
		s.runAdminCommand("acknowledge "+name, func(ctx context.Context) error {
			return discardValue(c.AcknowledgeFailures(ctx, name, shardcron.AcknowledgeOptions{RunFilter: filter}))
		})
	case 1:
		options := shardcron.BackfillOptions{
			Trigger: job.DefaultTrigger, From: time.Now().Add(-8 * time.Second), Shards: filter.Shards, OnlyIncomplete: true,
		}
		s.runAdminCommand("backfill incomplete "+name, func(ctx context.Context) error { return discardValue(c.Backfill(ctx, name, options)) })
	default:
		options := shardcron.RerunFailuresOptions{RunFilter: filter, PresentShards: drawBool(r, 0.5), Skipped: drawBool(r, 0.2)}
		for i := range pickOne(r, 1, 2) {
			s.scheduleAfter(time.Duration(i)*pickDuration(r, 0, 20*s.latency), func() {
				s.runAdminCommand("rerun failures "+name, func(ctx context.Context) error { return discardValue(c.RerunFailures(ctx, name, options)) })
			})
		}
		if drawBool(r, 0.3) {
			s.scheduleAfter(pickDuration(r, 0, 30*s.latency), func() {
				s.runAdminCommand("withdraw "+name, func(ctx context.Context) error { return discardValue(c.Withdraw(ctx, name)) })
			})
		}
	}
}

// recreateStoredJob stores a job, and later deletes it and stores it again.
func (s *simulator) recreateStoredJob() {
	r, c := s.random, s.adminClient
	stored := s.generateStoredJob()
	putJob := func() {
		s.runAdminCommand("put "+storedJob, func(ctx context.Context) error { return c.PutJobs(ctx, stored) })
	}
	putJob()
	s.scheduleAfter(pickDuration(r, 2*time.Second, 5*time.Second), func() {
		s.runAdminCommand("delete "+storedJob, func(ctx context.Context) error { return c.DeleteJobs(ctx, storedJob) })
		s.scheduleAfter(pickDuration(r, 0, 2*time.Second), putJob)
	})
}

func (s *simulator) generateStoredJob() job.Job {
	stored := generateJob(s.random, storedJob).Job
	stored.Handler = storedJob
	return stored
}

// chooseFormat either starts the namespace at format 1 and schedules its upgrade, or gives some jobs the settings of format 2.
func (s *simulator) chooseFormat() {
	r := s.random
	if drawBool(r, 0.7) {
		s.usesFormat2, s.releases[0] = true, addPipelineSettings(r, s.releases[0])
		for i := range s.releases[0] {
			d := &s.releases[0][i]
			d.ResolveOnSuccess, d.Deadline = drawBool(r, 0.25), pickOne(r, 0, 0, 2*time.Second)
			d.TakeoverDelay = pickOne(r, 0, 0, 4*time.Second) // no run is long enough to claim the default
		}
		return
	}
	s.startAtFormat1()
	s.scheduleAfter(pickDuration(r, 3*time.Second, faultWindow), func() {
		// Half of the upgrades race with a cutover or a takeover.
		pickOne(r, func() {}, func() {}, s.deployRelease, s.stopAllProcesses)()
		s.scheduleAfter(pickDuration(r, 0, time.Second), func() {
			s.runAdminCommand("upgrade", func(ctx context.Context) error { return discardValue(s.adminClient.UpgradeFormat(ctx)) })
		})
	})
}

func (s *simulator) startAtFormat1() {
	_, err := s.etcd.kv.Put(context.Background(), &pb.PutRequest{Key: []byte(check.FormatKeyPrefix(namespace) + "format"), Value: []byte("1")})
	assert.NoError(s.t, err, "seed %d", s.seed)
}
