package alert

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/registry"
)

func TestWatcher_ContinuesFromStoredState(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.replaceWatcher(func() { f.failJob(); f.setJobState(shardcron.StateOK) })
		f.requireMessagesAfter(time.Minute, "settle failing")
		f.replaceWatcher(f.failJob)
		f.requireMessagesAfter(time.Hour)
		f.replaceWatcher(func() { f.setJobState(shardcron.StateOK) })
		f.requireMessagesAfter(time.Hour, "settle recovered")
		f.replaceWatcher(func() {})
		f.requireMessagesAfter(24 * time.Hour)
	})
}

func TestWatcher_ResendsOnlyToChannelThatFailed(t *testing.T) {
	var otherSendCount atomic.Int64
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.sendErr = errors.New("connection refused") })
		f.failJob()
		f.requireMessagesAfter(time.Hour)
		f.replaceWatcher(func() { f.sendErr = nil })
		require.True(f.t, f.requireMessagesAfter(time.Hour, "settle failing")[0].Alerts[0].Resent)
		require.EqualValues(f.t, 1, otherSendCount.Load())
	}, ChannelFunc(func(context.Context, Message) error { otherSendCount.Add(1); return nil }))
}

func TestWatcher_SendsAfterWriteErrorUnlessDeposed(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.writeErr = registry.ErrStaleRead })
		f.failJob()
		f.requireMessagesAfter(time.Hour)
		f.withLock(func() { f.writeErr = errors.New("database space exceeded") })
		f.requireMessagesAfter(time.Hour, "settle failing")
	})
}

func TestWatcher_DoesNotWriteForEachFailure(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.failJob()
		f.requireMessagesAfter(time.Minute, "settle failing")
		f.withLock(func() { f.writeCount = 0 })
		for range 100 {
			f.failJob()
			f.requireMessagesAfter(time.Minute)
		}
		f.withLock(func() { require.Zero(f.t, f.writeCount) })
	})
}

func TestWatcher_ReplacesDamagedState(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.replaceWatcher(func() { f.storedState = []byte("damaged"); f.failJob() })
		f.requireMessagesAfter(time.Minute, "settle failing")
		f.replaceWatcher(func() {})
		f.requireMessagesAfter(time.Hour)
	})
}

func TestEncodeState_OmitsInactiveSubjectsFirst(t *testing.T) {
	source := newTracker(&Config{Channels: make([]Channel, 1)})
	for i := range 20_000 {
		s := source.ensureSubject(subjectKey{Job: fmt.Sprintf("job-%05d", i)})
		if s.FailureCount, s.Created = int64(i+1), time.UnixMilli(int64(i)*7919); i%2 == 1 {
			source.raiseAlert(time.Now(), s, Failing, rand.Text)
		}
	}
	for _, maxBytes := range []int{registry.MaxAlertStateBytes, 50_000} {
		value, omittedCount, err := source.encodeState(maxBytes)
		require.NoError(t, err)
		require.LessOrEqual(t, len(value), maxBytes)
		decoded := newTracker(source.config)
		require.NoError(t, decoded.decodeState(value))
		require.Len(t, decoded.subjects, 20_000-omittedCount)
		require.Len(t, decoded.listPending(0), min(10_000, len(decoded.subjects)))
		t.Logf("%d bytes hold %d subjects", len(value), len(decoded.subjects))
	}
}
