package simulation

import (
	"context"
	"errors"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/job"
)

// auditInterval is the interval between audits while faults are injected. Later successes may resolve a failure, so an audit at the
// end alone would miss errors.
const auditInterval = 2700 * time.Millisecond

// listenerDelay exceeds the time for which a node batches events before its listeners receive them.
const listenerDelay = 2 * time.Millisecond

// auditJobs records what the Client says of each job. Its link has no latency, so no other goroutine runs in between.
func (s *simulator) auditJobs() {
	names := []string{storedJob, finiteJob}
	for _, d := range s.releases[0] {
		names = append(names, d.Name)
	}
	for _, name := range names {
		synctest.Wait()
		audit := check.Audit{Job: name, At: time.Now(), Revision: s.etcd.server.KV().Rev()}
		err := s.readAudit(&audit)
		isDeleted := errors.Is(err, job.ErrNotFound) || (name == storedJob || name == finiteJob) && errors.Is(err, job.ErrConflict)
		if !isDeleted && assert.NoError(s.t, err, "seed %d", s.seed) {
			assert.Equal(s.t, audit.Revision, s.etcd.server.KV().Rev(), "seed %d: etcd changed during an audit", s.seed)
			s.audits = append(s.audits, audit)
		}
	}
}

func (s *simulator) readAudit(audit *check.Audit) error {
	ctx := context.Background()
	for options := (shardcron.ListFailuresOptions{Job: audit.Job, Limit: 25}); ; {
		page, err := s.auditClient.ListFailures(ctx, options)
		if err != nil {
			return err
		}
		audit.Failures.Failures, audit.Failures.Unresolved = append(audit.Failures.Failures, page.Failures...), page.Unresolved
		if options.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	verification, err := s.auditClient.VerifyTicks(ctx, audit.Job, shardcron.VerifyOptions{From: s.startTime, To: audit.At})
	if errors.Is(err, job.ErrNotFound) {
		return nil
	}
	audit.Verification = &verification
	return err
}
