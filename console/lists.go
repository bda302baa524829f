package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/nodeid"
	"github.com/shardcron/shardcron/sharding/status"
)

type itemList[T any] struct {
	Items []T `json:"items"`
}

type pageQuery struct {
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty" jsonschema:"100 by default."`
}

func selectPage[T any](items []T, query pageQuery) ([]T, error) {
	if query.Offset < 0 || query.Limit < 0 {
		return nil, newBadRequestError("offset (%d) and limit (%d) must not be negative", query.Offset, query.Limit)
	}
	return takeFirst(items[min(query.Offset, len(items)):], cmp.Or(query.Limit, 100)), nil
}

// cloneNonNil returns a copy that encodes as [] when it is empty, never as null.
func cloneNonNil[T any](items []T) []T { return append([]T{}, items...) }

func takeFirst[T any](items []T, limit int) []T { return cloneNonNil(items[:min(limit, len(items))]) }

func dereferenceAll[T any](pointers []*T) []T {
	values := make([]T, len(pointers))
	for i, pointer := range pointers {
		values[i] = *pointer
	}
	return values
}

type jobsQuery struct {
	Search         string               `json:"search,omitempty" jsonschema:"Case-insensitive words, each in the name, group, handler or description."`
	States         []shardcron.JobState `json:"state,omitempty" jsonschema:"Repeat it to match any of several."`
	NeedsAttention *bool                `json:"attention,omitempty" jsonschema:"Whether the job needs operator action, in whatever state."`
	IsUnresolved   bool                 `json:"unresolved,omitempty" jsonschema:"Only the jobs that have unresolved runs."`
	Group          string               `json:"group,omitempty"`
	Node           string               `json:"node,omitempty" jsonschema:"The id, short id or name of a node that owns one of the job's shards."`
	pageQuery
	cursorQuery
}

type jobPage struct {
	Time              time.Time             `json:"time" jsonschema:"When etcd was read."`
	Items             []shardcron.JobStatus `json:"items"`
	Next              string                `json:"next,omitempty" jsonschema:"With cursor, that of the next page; absent on the last. The counts are absent with cursor."`
	TotalCount        *int                  `json:"total,omitzero" jsonschema:"The number of matching jobs on all pages."`
	StateCounts       map[string]int        `json:"states,omitzero" jsonschema:"The number of jobs in each state that match the other filters."`
	UnhealthyCounts   map[string]int        `json:"attention_states,omitzero" jsonschema:"As states, for the jobs that need operator action."`
	PausedCount       *int                  `json:"paused,omitzero" jsonschema:"The number of matching jobs that are paused as a whole."`
	PartlyPausedCount *int                  `json:"partly_paused,omitzero" jsonschema:"The number of matching jobs that have a pause of a trigger or shard."`
}

func (s *apiServer) listJobs(req *request, query jobsQuery) (jobPage, error) {
	for _, state := range query.States {
		if !slices.Contains(status.States(), state) {
			return jobPage{}, newBadRequestError("unknown state %.40q; expected one of %q", state, status.States())
		}
	}
	if query.cursorQuery != (cursorQuery{}) {
		return s.listJobsByCursor(req, query)
	}
	view, err := s.viewCache.getValue(req.ctx)
	if err != nil {
		return jobPage{}, err
	}
	page := jobPage{Time: view.Time, StateCounts: map[string]int{}, UnhealthyCounts: map[string]int{}, PausedCount: new(0), PartlyPausedCount: new(0)}
	searchWords, jobsOnNode := strings.Fields(strings.ToLower(query.Search)), findJobsOnNode(view.Nodes, query.Node)
	var matches []*shardcron.JobStatus // pointers, since copying thousands of statuses would dominate the request time
	for _, j := range view.jobs {
		if query.Group != "" && j.Group != query.Group || query.Node != "" && !jobsOnNode[j.Name] ||
			query.IsUnresolved && (j.Unresolved == 0 || j.State == status.Deleting) ||
			slices.ContainsFunc(searchWords, func(word string) bool { return !strings.Contains(j.searchText, word) }) {
			continue
		}
		page.StateCounts[string(j.State)]++
		needsAttention := j.NeedsAttention()
		if needsAttention {
			page.UnhealthyCounts[string(j.State)]++
		}
		if query.NeedsAttention != nil && *query.NeedsAttention != needsAttention || len(query.States) > 0 && !slices.Contains(query.States, j.State) {
			continue
		}
		matches = append(matches, j.JobStatus)
		partialPauseCount := len(j.Pauses)
		if slices.ContainsFunc(j.Pauses, func(pause status.Pause) bool { return pause.Trigger == "" && pause.Shard == nil }) {
			*page.PausedCount++
			partialPauseCount--
		}
		*page.PartlyPausedCount += min(1, partialPauseCount)
	}
	items, err := selectPage(matches, query.pageQuery)
	page.Items, page.TotalCount = dereferenceAll(items), new(len(matches))
	return page, err
}

// findJobsOnNode returns the names of the jobs that have a shard on a node matching nameOrID.
func findJobsOnNode(nodes []shardcron.NodeStatus, nameOrID string) map[string]bool {
	jobNames := map[string]bool{}
	for _, node := range nodes {
		if nodeid.Matches(node.ID, nameOrID) {
			for _, owned := range node.Holds {
				jobNames[owned.Job] = true
			}
		}
	}
	return jobNames
}

type runningQuery struct {
	Job string `json:"job,omitempty"`
	pageQuery
}

type runningPage struct {
	Items      []shardcron.RunStatus `json:"items"`
	TotalCount int                   `json:"total"`
}

func (s *apiServer) listRunning(req *request, query runningQuery) (runningPage, error) {
	overview, err := s.viewCache.getValue(req.ctx)
	if err != nil {
		return runningPage{}, err
	}
	runs := slices.DeleteFunc(slices.Clone(overview.Running), func(run shardcron.RunStatus) bool { return query.Job != "" && run.Job != query.Job })
	slices.SortStableFunc(runs, func(a, b shardcron.RunStatus) int {
		if a.StuckSince.IsZero() != b.StuckSince.IsZero() {
			return b.StuckSince.Compare(a.StuckSince) // the zero time sorts last
		}
		return a.Scheduled.Compare(b.Scheduled)
	})
	items, err := selectPage(runs, query.pageQuery)
	return runningPage{items, len(runs)}, err
}

type nodesQuery struct {
	MaxJobCount *int `json:"holds,omitempty" jsonschema:"The maximum number of jobs in each node's holds."`
}

type nodeList struct {
	Items    []nodeEntry `json:"items"`
	Handlers []string    `json:"handlers" jsonschema:"The handlers that stored jobs can name."`
}

type nodeEntry struct {
	shardcron.NodeStatus
	JobCount int `json:"jobs" jsonschema:"The number of jobs of which it owns a shard."`
}

func (s *apiServer) listNodes(req *request, query nodesQuery) (nodeList, error) {
	overview, err := s.viewCache.getValue(req.ctx)
	if err != nil {
		return nodeList{}, err
	}
	entries, handlers := []nodeEntry{}, []string{}
	for _, node := range overview.Nodes {
		entry := nodeEntry{node, len(node.Holds)}
		if query.MaxJobCount != nil {
			entry.Holds = takeFirst(node.Holds, max(0, *query.MaxJobCount))
		}
		entries = append(entries, entry)
		handlers = append(handlers, node.Handlers...)
	}
	slices.Sort(handlers)
	return nodeList{entries, slices.Compact(handlers)}, nil
}
