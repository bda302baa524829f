package node

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

func TestRun_RetriesJoinUnlessErrorIsPermanent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(Config{})
		f.joinErrors = []error{assert.AnError, assert.AnError}
		f.start(t)
		require.False(t, f.Status().Ready)
		synctest.Sleep(time.Second)
		require.Equal(t, []string{"join", "active", "manifest"}, f.takeCalls())
		require.True(t, f.Status().Ready)

		f = newFixture(Config{})
		f.joinErrors = []error{assert.AnError, registry.ErrNewerFormat}
		require.ErrorIs(t, f.Run(t.Context()), registry.ErrNewerFormat)
	})
}

func TestRun_CancelsRunsAndRejoinsAfterLeaseLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(Config{})
		f.start(t)
		causes := make(chan error, 1)
		f.startRun(t, func(ctx context.Context, _ job.Run) error {
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return nil
		})
		f.session.cancel(job.ErrShardLost)
		require.ErrorIs(t, <-causes, job.ErrShardLost)
		require.Equal(t, []string{"revoke", "join", "active", "manifest"}, f.takeCalls())
		require.Zero(t, f.Status().Shards)
	})
}

func TestPublishState_FollowsStartDelayAndStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(Config{StartDelay: time.Minute})
		f.start(t)
		require.Equal(t, []string{"join", "standby", "manifest"}, f.takeCalls())
		synctest.Sleep(time.Minute)
		f.SetStandby(true)
		f.SetStandby(false)
		require.Equal(t, []string{"active", "standby", "active"}, f.takeCalls())
	})
}

func TestSyncClock_AdoptsTimeOfPeers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(Config{})
		f.peerOffsets = []time.Duration{-time.Hour, -time.Hour}
		f.start(t)
		require.Equal(t, time.Hour, f.Status().ClockOffset)
	})
}

func TestDrain_WaitsThenCancelsThenAbandons(t *testing.T) {
	for name, test := range map[string]struct {
		handler       job.Handler
		expectedCalls []string
		expectedError string
	}{
		"finishes": {
			handler:       func(context.Context, job.Run) error { time.Sleep(5 * time.Second); return nil },
			expectedCalls: []string{"draining", "flush", "leave"},
		},
		"is cancelled": {
			handler:       func(ctx context.Context, _ job.Run) error { <-ctx.Done(); return ctx.Err() },
			expectedCalls: []string{"draining", "flush", "leave"}, expectedError: "1 runs were cancelled",
		},
		// The lease is kept, so that no successor overlaps the straggler before it expires.
		"ignores cancellation": {
			handler:       func(context.Context, job.Run) error { time.Sleep(time.Minute); return nil },
			expectedCalls: []string{"draining", "flush"}, expectedError: "still running (j/2000-01-01T00:01:00Z/0)",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(Config{})
			f.start(t)
			f.startRun(t, test.handler)
			startTime := time.Now()
			if err := f.stop(); test.expectedError == "" {
				require.NoError(t, err, name)
			} else {
				require.ErrorContains(t, err, test.expectedError, name)
			}
			require.LessOrEqual(t, time.Since(startTime), f.config.DrainTimeout, name)
			require.Equal(t, test.expectedCalls, f.takeCalls(), name)
			<-f.host.IdleSignal()
		})
	}
}
