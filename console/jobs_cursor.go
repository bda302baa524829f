package console

import (
	"time"

	"github.com/shardcron/shardcron"
)

// cursorQuery holds the parameters of GET jobs that select paging by cursor.
type cursorQuery struct {
	Cursor   *string `json:"cursor,omitempty" jsonschema:"Empty for the first page, and then the last page's next. It reads a page from etcd without counting all jobs."`
	Prefix   string  `json:"prefix,omitempty" jsonschema:"The start of the name. It implies cursor."`
	Contains string  `json:"contains,omitempty" jsonschema:"Case-insensitive text in the name. It implies cursor."`
}

// listJobsByCursor returns a page without counts, whose cost does not follow the number of jobs.
func (s *apiServer) listJobsByCursor(req *request, query jobsQuery) (jobPage, error) {
	if query.Search != "" || query.IsUnresolved || query.Node != "" || query.Offset != 0 || query.NeedsAttention != nil && !*query.NeedsAttention {
		return jobPage{}, newBadRequestError("cursor, prefix and contains cannot be combined with search, unresolved, node, offset or attention=false")
	}
	options := shardcron.ListJobsOptions{
		Prefix: query.Prefix, Contains: query.Contains, Group: query.Group, States: query.States, NeedsAttention: query.NeedsAttention != nil, Limit: query.Limit,
	}
	if query.Cursor != nil {
		options.Cursor = *query.Cursor
	}
	readTime := time.Now().UTC()
	page, err := s.client.ListJobs(req.ctx, options)
	return jobPage{Time: readTime, Items: page.Jobs, Next: page.Next}, err
}
