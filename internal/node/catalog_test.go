package node

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func doNothing(context.Context, job.Run) error { return nil }

func TestDeclareJob_RejectsConflictsAndKeepsCatalog(t *testing.T) {
	catalog := NewCatalog(nil)
	require.NoError(t, catalog.DeclareJob(job.Job{Name: "b", DependsOn: "a"}, doNothing, false))
	require.NoError(t, catalog.DeclareJob(job.Job{Name: "a"}, doNothing, false))
	require.ErrorContains(t, catalog.DeclareJob(job.Job{Name: "a"}, doNothing, false), "is registered already")
	require.ErrorContains(t, catalog.DeclareJob(job.Job{Name: "a", DependsOn: "b"}, doNothing, true), "a → b → a")
	require.ErrorContains(t, catalog.DeclareJob(job.Job{Name: "c"}, nil, false), "must be a function")
	jobs, _ := catalog.buildManifest()
	require.Len(t, jobs, 2)
	require.JSONEq(t, `{"name":"a","shards":1}`, string(jobs[0].JSON))
}

func TestDeclareJob_WrapsJobMiddlewareInNodeMiddleware(t *testing.T) {
	var calls []string
	newMiddleware := func(name string) job.Middleware {
		return func(next job.Handler) job.Handler {
			return func(ctx context.Context, run job.Run) error {
				calls = append(calls, name)
				return next(ctx, run)
			}
		}
	}
	catalog := NewCatalog([]job.Middleware{newMiddleware("node 1"), newMiddleware("node 2")})
	definition := job.Job{Name: "j", Middleware: []job.Middleware{newMiddleware("job")}}
	require.NoError(t, catalog.DeclareJob(definition, doNothing, false))
	require.NoError(t, catalog.getHandlers(state.NewDefinition(definition)).Shard(t.Context(), job.Run{}))
	require.Equal(t, []string{"node 1", "node 2", "job"}, calls)
}
