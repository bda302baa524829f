//go:build unix

package jobsfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/shardcrontest"
)

// fakeScheduler rejects a dependency cycle, as the real scheduler does.
type fakeScheduler struct {
	dependsOn map[string]string
	handlers  map[string]job.Handler
}

func (s fakeScheduler) Replace(j job.Job, _ job.Handler) error {
	s.dependsOn[j.Name] = j.DependsOn
	return job.CheckDependencyCycle(j.Name, func(name string) []string { return strings.Fields(s.dependsOn[name]) })
}

func (s fakeScheduler) ReplaceQueue(queue job.Queue, handler job.Handler) error {
	return s.Replace(queue.Job(), handler)
}

func (s fakeScheduler) Unregister(name string) error {
	delete(s.dependsOn, name)
	return nil
}

func (s fakeScheduler) Handle(name string, handler job.Handler) error {
	s.handlers[name] = handler
	return nil
}

func (s fakeScheduler) Unhandle(name string) error {
	delete(s.handlers, name)
	return nil
}

func TestApplier_ReplacesAndRemovesJobsAndHandlers(t *testing.T) {
	scheduler := fakeScheduler{map[string]string{"from code": ""}, map[string]job.Handler{}}
	applier := jobsfile.NewApplier(scheduler)
	for _, text := range []string{`
jobs: [{name: a, script: x}, {name: b, script: x, depends_on: a}, {name: c, script: x}]
queues: [{name: q, script: x}, {name: r, script: x}]
handlers: [{name: kept, script: echo old}, {name: dropped, script: echo old}]`, `
jobs: [{name: a, script: x, depends_on: b}, {name: b, script: x}]
queues: [{name: q, script: x}]
handlers: [{name: kept, script: echo new}]`,
	} {
		require.NoError(t, applier.Apply(loadFile(t, text)))
	}
	require.Equal(t, map[string]string{"from code": "", "a": "b", "b": "", "q": ""}, scheduler.dependsOn)
	var shard shardcrontest.Shard
	require.NoError(t, shard.Call(t.Context(), scheduler.handlers["kept"], job.Run{}))
	require.Equal(t, "new\n", shard.Output())
	require.NotContains(t, scheduler.handlers, "dropped")
}
