package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

// fixture is both the fake cluster that a watcher polls and the channel that it sends to.
type fixture struct {
	t           *testing.T
	config      Config
	stopWatcher func()

	mu                   sync.Mutex
	jobs                 []shardcron.JobStatus
	status               shardcron.Status
	readErr, sendErr     error
	readCount, sendCount int
	received             []Message
	space                shardcron.EtcdSpace
	warnings             []shardcron.Finding
	storedState          []byte
	term                 int64
	writeErr             error
	writeCount           int
}

// runWithWatcher runs test on a fake clock, with a watcher that has the default intervals.
func runWithWatcher(t *testing.T, test func(*fixture), extraChannels ...Channel) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, term: 1, status: shardcron.Status{Leader: true}, jobs: []shardcron.JobStatus{{Name: "settle", State: shardcron.StateOK}}}
		f.jobs[0].Counts.Failed = 7 // failures before the first poll must not be reported
		f.config = Config{Namespace: "billing", Channels: append(extraChannels, f), Logger: slog.New(slog.DiscardHandler)}
		f.startWatcher()
		defer func() { f.stopWatcher() }()
		f.requireMessagesAfter(time.Second)
		test(f)
	})
}

func (f *fixture) startWatcher() {
	watcher, err := newWatcher(Watcher{cluster: f, store: f, getStatus: f.getStatus, getTerm: f.getTerm}, f.config)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	var group sync.WaitGroup
	group.Go(func() { watcher.Run(ctx) })
	f.stopWatcher = func() { cancel(); group.Wait() }
}

// replaceWatcher starts a new term with a new watcher. whileStopped runs between the two.
func (f *fixture) replaceWatcher(whileStopped func()) {
	f.stopWatcher()
	f.term++
	whileStopped()
	f.startWatcher()
}

func (f *fixture) getTerm(context.Context) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.status.Leader {
		return 0, f.readErr
	}
	return f.term, f.readErr
}

func (f *fixture) ReadAlertState(context.Context, string) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.storedState, nil
}

func (f *fixture) WriteAlertState(_ context.Context, _ string, _ int64, value []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writeCount++; f.writeErr == nil {
		f.storedState = value
	}
	return f.writeErr
}

func (f *fixture) Space(context.Context) (shardcron.EtcdSpace, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.space, nil
}

func (f *fixture) HasForeignKeys(context.Context) (bool, error) { return false, nil }

func (f *fixture) editJob(edit func(*shardcron.JobStatus)) { f.withLock(func() { edit(&f.jobs[0]) }) }

func (f *fixture) withLock(operation func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	operation()
}

func (f *fixture) getStatus() shardcron.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *fixture) Overview(context.Context) (shardcron.Overview, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readCount++
	return shardcron.Overview{Jobs: slices.Clone(f.jobs), Warnings: f.warnings}, f.readErr
}

func (f *fixture) RecentTicks(context.Context, string, int) ([]shardcron.TickStatus, error) {
	results := []job.Result{{Outcome: job.Succeeded}, {Shard: 1, Outcome: job.Failed, Reason: "transient error"}}
	return []shardcron.TickStatus{{Results: results}}, nil
}

func (f *fixture) Send(_ context.Context, m Message) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sendCount++
	if f.sendErr == nil {
		f.received = append(f.received, m)
	}
	return f.sendErr
}

// requireMessagesAfter advances the clock by duration, checks the titles of the messages received meanwhile, and returns them.
func (f *fixture) requireMessagesAfter(duration time.Duration, expectedTitles ...string) (messages []Message) {
	f.t.Helper()
	time.Sleep(duration)
	synctest.Wait()
	f.withLock(func() { messages, f.received = f.received, nil })
	var actualTitles []string
	for _, m := range messages {
		actualTitles = append(actualTitles, strings.TrimPrefix(m.Title(), "shardcron billing: "))
	}
	require.Equal(f.t, expectedTitles, actualTitles)
	return messages
}

func (f *fixture) failJob() {
	f.withLock(func() {
		j := &f.jobs[0]
		j.State = shardcron.StateFailing
		j.Summary = "failing"
		j.Last.Outcome = job.Failed
		j.Last.Reason = "no funds"
		j.Counts.Failed++
		j.Unresolved++
	})
}

// setJobState also resolves every failure.
func (f *fixture) setJobState(state shardcron.JobState) {
	f.withLock(func() {
		f.jobs[0].State, f.jobs[0].Last.Outcome, f.jobs[0].OverdueSince = state, job.Succeeded, time.Time{}
		f.jobs[0].Unresolved = 0
	})
}

func (f *fixture) requireDetailSuffix(messages []Message, expected string) {
	f.t.Helper()
	require.Regexp(f.t, regexp.QuoteMeta(expected)+"$", messages[0].Alerts[0].Detail)
}

func TestWatcher_AlertsOnceThenRemindsThenRecovers(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.failJob()
		f.requireDetailSuffix(f.requireMessagesAfter(15*time.Second, "settle failing"), "no funds")
		for range 100 {
			f.setJobState(shardcron.StateOK)
			f.requireMessagesAfter(time.Minute)
			f.failJob()
			f.requireMessagesAfter(time.Minute)
		}
		f.requireMessagesAfter(time.Hour, "settle failing")
		f.setJobState(shardcron.StatePaused)
		f.requireMessagesAfter(24 * time.Hour)
		f.setJobState(shardcron.StateRunning)
		f.requireMessagesAfter(24*time.Hour, "settle recovered")
	})
}

func TestWatcher_AlertsFailureBetweenPollsButNotRetry(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.setJobState(shardcron.StateFailing) // retrying
		f.requireMessagesAfter(time.Hour)
		f.failJob()
		f.setJobState(shardcron.StateOK)
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "settle failing", "settle recovered"), "transient error")
	})
}

func TestWatcher_AlertsOverdueAfterGrace(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		for _, overdueDuration := range []time.Duration{45 * time.Second, 59 * time.Second} {
			f.setJobState(shardcron.StateOK)
			f.requireMessagesAfter(time.Hour)
			f.withLock(func() { f.jobs[0].State, f.jobs[0].OverdueSince = shardcron.StateOverdue, time.Now() })
			f.requireMessagesAfter(overdueDuration)
		}
		f.requireMessagesAfter(time.Minute, "settle overdue")
		f.withLock(func() { f.jobs = nil })
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "settle recovered"), "deleted")
	})
}

func TestWatcher_RateLimitsMessages(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		for i := range 1000 {
			f.withLock(func() {
				f.jobs = append(f.jobs, shardcron.JobStatus{Name: fmt.Sprint(i), State: shardcron.StateDamaged})
			})
			time.Sleep(53 * time.Millisecond)
		}
		messages := f.requireMessagesAfter(time.Hour, "265 jobs failing", "735 jobs failing")
		require.GreaterOrEqual(f.t, messages[1].Time.Sub(messages[0].Time), time.Minute)
	})
}

func TestWatcher_IsolatesAndRetriesFailingChannels(t *testing.T) {
	blockingChannel := ChannelFunc(func(ctx context.Context, _ Message) error { <-ctx.Done(); return ctx.Err() })
	panickingChannel := ChannelFunc(func(context.Context, Message) error { panic("injected panic") })
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.sendErr = throttledError{errors.New("too fast"), 10 * time.Minute} })
		f.failJob()
		f.requireMessagesAfter(time.Minute)
		f.setJobState(shardcron.StateOK)
		f.requireMessagesAfter(14 * time.Minute)
		f.withLock(func() {
			f.sendErr = nil
			require.Equal(f.t, 2, f.sendCount, "sends in 15 minutes with a retry delay of 10")
		})
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "settle failing, settle recovered"), "no funds")
	}, blockingChannel, panickingChannel)
}

func TestWatcher_DoesNotResendPartialDelivery(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.sendErr = fmt.Errorf("email: %w", partialDeliveryError{errors.New("no such user")}) })
		f.failJob()
		f.requireMessagesAfter(time.Minute / 2)
		f.withLock(func() { f.sendErr = nil })
		f.requireMessagesAfter(time.Hour)
	})
}

func TestWatcher_SendsOnlyOnLeader(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() { f.status.Leader = false })
		f.requireMessagesAfter(time.Minute)
		f.withLock(func() { f.readCount = 0 })
		f.failJob()
		f.requireMessagesAfter(time.Hour)
		f.withLock(func() {
			f.status.Leader = true
			require.Zero(f.t, f.readCount, "a follower must not read the cluster")
		})
		f.requireMessagesAfter(time.Second, "settle failing")
	})
}

func TestWatcher_AlertsWhenLeaderLosesEtcd(t *testing.T) {
	runWithWatcher(t, func(f *fixture) {
		f.withLock(func() {
			f.status.Leader = false
			f.readErr = errors.New("no response")
		})
		f.requireMessagesAfter(time.Minute)
		f.requireDetailSuffix(f.requireMessagesAfter(time.Hour, "etcd unreachable"), "no response")
		f.withLock(func() { f.readErr = nil })
		f.requireMessagesAfter(time.Minute, "etcd recovered")
	})
}

func TestNewWatcher_ReportsAllConfigErrors(t *testing.T) {
	_, err := newWatcher(Watcher{}, Config{EtcdQuota: -1, Channels: []Channel{nil}, Gap: -1, Link: strings.Repeat("x", 201)})
	for _, expected := range []string{"Namespace", "Channels", "Gap -1ns", "Link", "EtcdQuota -1"} {
		require.ErrorContains(t, err, expected)
	}
}

func TestPackage_DoesNotLinkPrometheus(t *testing.T) {
	dependencies, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(dependencies), "go-mail/smtp")
	require.NotContains(t, string(dependencies), "prometheus")
}
