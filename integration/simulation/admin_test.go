package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

func (s *simulator) startAdminClient() {
	l := s.newLink("operator")
	if drawBool(s.random, 0.2) {
		l.faults = linkFaults{flakyUntil: time.Now().Add(faultWindow), requestDelayRate: 0.1, responseLossRate: 0.2}
	}
	s.adminCtx = withSeededJitter(context.Background(), s.seed, l.processName)
	auditLink := s.newLink("auditor")
	auditLink.latency = 0
	s.adminClient, s.auditClient = s.newClient(l), s.newClient(auditLink)
}

func (s *simulator) newClient(l *link) *shardcron.Client {
	client, err := shardcron.NewClient(shardcron.Config{
		Etcd: l.newClient(), Namespace: namespace, MaxClockSkew: s.maxClockSkew, Logger: slog.New(slog.DiscardHandler),
	})
	assert.NoError(s.t, err, "seed %d", s.seed)
	return client
}

// runAdminCommand runs action in the background. An error is only annotated, because the checker uses what was stored.
func (s *simulator) runAdminCommand(text string, action func(context.Context) error) {
	s.recordFault(nil, check.Annotation, 0, "operator: "+text)
	s.background.Go(func() {
		ctx, cancel := context.WithTimeout(s.adminCtx, 3*time.Second)
		defer cancel()
		if err := action(ctx); err != nil {
			s.recordFault(nil, check.Annotation, 0, fmt.Sprintf("operator: %s: %v", text, err))
		}
	})
}

func discardValue[T any](_ T, err error) error { return err }

// sendRunRequest requests, withdraws or interrupts runs.
func (s *simulator) sendRunRequest() {
	r, c := s.random, s.adminClient
	name, shards := pickOne(r, s.releases[0]...).Name, pickOne(r, nil, nil, nil, []int{0}, []int{0, 3})
	switch r.IntN(6) {
	case 0:
		s.runAdminCommand("backfill "+name, func(ctx context.Context) error {
			options := shardcron.BackfillOptions{Trigger: job.DefaultTrigger, From: time.Now().Add(-4 * time.Second), Shards: shards}
			return discardValue(c.Backfill(ctx, name, options))
		})
	case 1:
		s.runAdminCommand("withdraw "+name, func(ctx context.Context) error { return discardValue(c.Withdraw(ctx, name)) })
	case 2:
		s.runAdminCommand("interrupt "+name, func(ctx context.Context) error { return discardValue(c.Interrupt(ctx, name)) })
	default:
		for range pickOne(r, 1, 3) {
			s.runAdminCommand("trigger "+name, func(ctx context.Context) error {
				return discardValue(c.Trigger(ctx, name, shardcron.TriggerOptions{Shards: shards}))
			})
		}
	}
}

// immediateKey in a run's Data makes its handler succeed at once.
const immediateKey = "immediate"

// sendRequestBurst queues runs that are fast enough for a shard to claim several in one write, and injects a fault after that write.
func (s *simulator) sendRequestBurst() {
	name, options := pickOne(s.random, s.releases[0]...).Name, shardcron.TriggerOptions{Data: map[string]string{immediateKey: "true"}}
	for range 6 {
		s.runAdminCommand("trigger "+name, func(ctx context.Context) error { return discardValue(s.adminClient.Trigger(ctx, name, options)) })
	}
	s.awaitPatterns(requestClaimed)
}

// pauseOrDrain drains a node, or temporarily pauses a job or puts a node on standby.
func (s *simulator) pauseOrDrain() {
	r, c := s.random, s.adminClient
	if p := s.pickTarget(); p != nil && drawBool(r, 0.4) {
		if drawBool(r, 0.5) {
			s.recordFault(p, check.Annotation, 0, "standby")
			p.scheduler.Standby()
			s.scheduleAfter(s.pickFaultDuration(), p.scheduler.Resume)
			return
		}
		s.runAdminCommand("drain "+p.name, func(ctx context.Context) error { return discardValue(c.Drain(ctx, p.name)) })
		s.hasDrainedNode = true
		return
	}
	scope := pickOne(r, shardcron.Scope{}, shardcron.Scope{Trigger: job.DefaultTrigger}, shardcron.Scope{Shard: new(0)})
	scope.Job = pickOne(r, s.releases[0]...).Name
	s.runAdminCommand("pause "+scope.Job, func(ctx context.Context) error { return discardValue(c.Pause(ctx, scope)) })
	s.scheduleAfter(s.pickFaultDuration(), func() {
		s.runAdminCommand("resume "+scope.Job, func(ctx context.Context) error { return discardValue(c.Resume(ctx, scope)) })
	})
}

// editJob changes a definition through the admin client.
func (s *simulator) editJob() {
	r, c := s.random, s.adminClient
	name := pickOne(r, s.releases[0]...).Name
	s.injectFaultAfterWrites()
	switch r.IntN(7) {
	case 0:
		trigger := pickOne(r, generateTrigger(r), job.Trigger{Cron: generateCron(r)})
		s.runAdminCommand("reschedule "+name, func(ctx context.Context) error {
			return c.Reschedule(ctx, name, trigger, shardcron.AnyVersion)
		})
	case 1:
		s.runAdminCommand("unschedule "+name, func(ctx context.Context) error {
			return c.Unschedule(ctx, name, extraTrigger, shardcron.AnyVersion)
		})
	case 2, 3:
		override := job.Override{Shards: new(pickOne(r, 2, 4, 7))}
		s.runAdminCommand("override "+name, func(ctx context.Context) error {
			return c.Override(ctx, name, override, shardcron.AnyVersion)
		})
		if drawBool(r, 0.5) {
			s.scheduleAfter(pickDuration(r, 0, pickOne(r, 10*s.latency, 3*time.Second)), func() {
				s.runAdminCommand("reset "+name, func(ctx context.Context) error {
					return c.ResetOverride(ctx, name, shardcron.AnyVersion)
				})
			})
		}
	default:
		stored := s.generateStoredJob()
		s.runAdminCommand("put "+storedJob, func(ctx context.Context) error { return c.PutJobs(ctx, stored) })
		if drawBool(r, 0.5) {
			s.scheduleAfter(s.pickFaultDuration(), func() {
				s.runAdminCommand("delete "+storedJob, func(ctx context.Context) error { return c.DeleteJobs(ctx, storedJob) })
			})
		}
	}
}
