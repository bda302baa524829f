package console

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardcron/shardcron"
)

// clusterView is an immutable overview, with the values that requests would otherwise derive from every job each time.
type clusterView struct {
	// Overview.Jobs is nil; jobs replaces it, so that withJob copies only pointers.
	shardcron.Overview
	jobs       []*listedJob
	getSummary func() overviewResponse
}

type listedJob struct {
	*shardcron.JobStatus
	// searchText is in lower case.
	searchText string
}

func newListedJob(j *shardcron.JobStatus) *listedJob {
	return &listedJob{j, strings.ToLower(j.Name + " " + j.Group + " " + j.Handler + " " + j.Description)}
}

func newClusterView(overview shardcron.Overview, jobs []*listedJob) *clusterView {
	overview.Jobs = nil
	view := &clusterView{Overview: overview, jobs: jobs}
	view.getSummary = sync.OnceValue(view.summarize)
	return view
}

func (s *apiServer) loadClusterView(ctx context.Context) (*clusterView, error) {
	overview, err := s.client.Overview(ctx)
	jobs := make([]*listedJob, len(overview.Jobs))
	for i := range jobs {
		jobs[i] = newListedJob(&overview.Jobs[i])
	}
	return newClusterView(overview, jobs), err
}

// withJob returns a copy of v in which j replaces the job of its name, or is added.
func (v *clusterView) withJob(j *shardcron.JobStatus) *clusterView {
	i, found := slices.BinarySearchFunc(v.jobs, j.Name, func(listed *listedJob, name string) int { return strings.Compare(listed.Name, name) })
	rest := v.jobs[i:]
	if found {
		rest = rest[1:]
	}
	return newClusterView(v.Overview, slices.Concat(v.jobs[:i], []*listedJob{newListedJob(j)}, rest))
}

// updateCaches makes the next request see a write, which may have been applied in part even if it failed. In a namespace that is
// slow to read, a write to one job rereads only that job.
func (s *apiServer) updateCaches(rt route, req *request) {
	const describeTimeout = 2 * time.Second
	s.pipelineCache.invalidate()
	s.poolsCache.invalidate()
	if !s.queuesCache.isSlow() { // else a stream of enqueues would make each poll count the tasks
		s.queuesCache.invalidate()
	}
	isOneJob := strings.HasPrefix(rt.path, apiRoot+"jobs/{name}") || strings.HasPrefix(rt.path, apiRoot+"queues/{name}")
	if isOneJob && s.viewCache.isSlow() {
		ctx, cancel := context.WithTimeout(req.ctx, describeTimeout)
		defer cancel()
		if detail, err := s.client.Describe(ctx, req.name); err == nil {
			s.viewCache.update(func(view *clusterView) *clusterView { return view.withJob(new(detail.Job)) })
			return
		}
	}
	s.viewCache.invalidate()
}
