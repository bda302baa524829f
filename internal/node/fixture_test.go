package node

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/registry"
)

// fakeSession records the calls that change the node's registration. It never wins an election.
type fakeSession struct {
	session     // the methods that no test reaches
	fixture     *fixture
	ctx         context.Context
	cancel      context.CancelCauseFunc
	handler     registry.SessionHandler
	peerOffsets []time.Duration
}

func (s *fakeSession) ID() string                            { return "node" }
func (s *fakeSession) Context() context.Context              { return s.ctx }
func (s *fakeSession) Start(handler registry.SessionHandler) { s.handler = handler }
func (s *fakeSession) IsLeaseValid() bool                    { return s.ctx.Err() == nil }
func (s *fakeSession) LeaseRemaining() time.Duration         { return time.Second }
func (s *fakeSession) WriterLag() time.Duration              { return 0 }
func (s *fakeSession) SaveReport(string)                     {}
func (s *fakeSession) CommitReport(string) <-chan struct{}   { return s.ctx.Done() }
func (s *fakeSession) SetState(nodeState state.NodeState) {
	_ = s.fixture.recordCall(string(nodeState))
}
func (s *fakeSession) Flush(context.Context) error { return s.fixture.recordCall("flush") }
func (s *fakeSession) Leave(context.Context) error { return s.fixture.recordCall("leave") }
func (s *fakeSession) Revoke(context.Context)      { _ = s.fixture.recordCall("revoke") }
func (s *fakeSession) Close()                      { s.cancel(job.ErrShutdown) }

func (s *fakeSession) PublishManifest(context.Context, []state.EncodedDefinition, []string) error {
	return s.fixture.recordCall("manifest")
}

func (s *fakeSession) SamplePeerClocks(context.Context, time.Duration) ([]time.Duration, bool) {
	return s.peerOffsets, true
}

func (s *fakeSession) Campaign() (*registry.Term, error) {
	<-s.ctx.Done()
	return nil, s.ctx.Err()
}

// fixture is a node with fake sessions. It must be used in a synctest bubble.
type fixture struct {
	*Node
	// joinErrors are returned by the next attempts to join.
	joinErrors  []error
	peerOffsets []time.Duration
	// stop drains the node and returns the result of Run.
	stop func() error

	mu      sync.Mutex
	session *fakeSession
	calls   []string
}

func newFixture(config Config) *fixture {
	config.Catalog, config.Logger = NewCatalog(nil), slog.New(slog.DiscardHandler)
	config.LeaseTTL, config.DrainTimeout, config.MaxClockSkew = 10*time.Second, 10*time.Second, 2*time.Second
	f := &fixture{Node: New(config)}
	f.openSession = func(context.Context, state.Node) (session, error) {
		if len(f.joinErrors) > 0 {
			err := f.joinErrors[0]
			f.joinErrors = f.joinErrors[1:]
			return nil, err
		}
		f.session = &fakeSession{fixture: f, peerOffsets: f.peerOffsets}
		f.session.ctx, f.session.cancel = context.WithCancelCause(context.Background())
		return f.session, f.recordCall("join")
	}
	return f
}

func (f *fixture) start(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- f.Run(ctx) }()
	f.stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	t.Cleanup(func() { _ = f.stop() })
	synctest.Wait()
}

// startRun grants the node a shard, and returns once handler is running its first tick.
func (f *fixture) startRun(t *testing.T, handler job.Handler) {
	t.Helper()
	definition := job.Job{Name: "j", Cron: "@every 1m"}
	require.NoError(t, f.config.Catalog.DeclareJob(definition, handler, false))
	f.session.handler.Assign("j", &state.Assignment{Grants: []state.Grant{{Fence: 1}}, Spec: &state.EffectiveSpec{
		Definition: state.NewDefinition(definition), TriggerStartTimes: map[string]job.Millis{job.DefaultTrigger: time.Now().UnixMilli()},
	}})
	synctest.Sleep(time.Minute)
	require.Equal(t, 1, f.Status().Running)
	f.takeCalls()
}

func (f *fixture) recordCall(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, name)
	return nil
}

// takeCalls returns the calls recorded since it was last called.
func (f *fixture) takeCalls() []string {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := slices.Clone(f.calls)
	f.calls = nil
	return calls
}
