package console

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/taskjson"
)

// queuesTTLFactor limits Client.ListQueues, for which etcd counts every pending task, to a tenth of the time.
const queuesTTLFactor = 9

func (s *apiServer) listTasks(req *request, options shardcron.ListTasksOptions) (taskjson.Page, error) {
	page, err := s.client.ListTasks(req.ctx, req.name, options)
	return taskjson.NewPage(page), err
}

type taskQuery struct {
	ID string `json:"id"`
}

func (s *apiServer) getTask(req *request, query taskQuery) (taskjson.Detail, error) {
	task, err := s.client.GetTask(req.ctx, req.name, query.ID)
	return taskjson.NewDetail(task), err
}

type enqueueTasksRequest struct {
	Tasks []taskjson.Input `json:"tasks"`
}

func (s *apiServer) enqueueTasks(req *request, body enqueueTasksRequest) (taskResultsResponse, error) {
	if len(body.Tasks) == 0 {
		return taskResultsResponse{}, newBadRequestError("tasks must have at least one element")
	}
	tasks := make([]shardcron.Task, len(body.Tasks))
	for i := range body.Tasks {
		var err error
		if tasks[i], err = body.Tasks[i].ToTask(); err != nil {
			return taskResultsResponse{}, newBadRequestError("tasks[%d]: %v", i, err)
		}
	}
	results, err := s.client.EnqueueTasks(req.ctx, req.name, tasks...)
	return newTaskResultsResponse(req, results, err)
}

type taskIDsRequest struct {
	IDs []string `json:"ids"`
}

// wrapTaskEdit adapts a client method that cancels or retries tasks.
func wrapTaskEdit(edit func(context.Context, string, ...string) ([]shardcron.TaskResult, error)) handlerFunc[taskIDsRequest, taskResultsResponse] {
	return func(req *request, body taskIDsRequest) (taskResultsResponse, error) {
		if len(body.IDs) == 0 {
			return taskResultsResponse{}, newBadRequestError("ids must have at least one element")
		}
		results, err := edit(req.ctx, req.name, body.IDs...)
		return newTaskResultsResponse(req, results, err)
	}
}

type taskResultsResponse struct {
	Results    []taskjson.Result `json:"results" jsonschema:"One for each task, in the order of the request."`
	ErrorCount int               `json:"error_count" jsonschema:"The results that have an error. If all have one, the status is not 200."`
}

// newTaskResultsResponse returns callErr only if every result has an error, since the caller must learn which tasks changed.
func newTaskResultsResponse(req *request, results []shardcron.TaskResult, callErr error) (taskResultsResponse, error) {
	response, ids := taskResultsResponse{Results: make([]taskjson.Result, len(results))}, make([]string, len(results))
	hasUnknown := false
	for i, result := range results {
		response.Results[i], ids[i] = taskjson.NewResult(result), result.ID
		if result.Err != nil {
			response.ErrorCount++
		}
		hasUnknown = hasUnknown || result.Status == shardcron.TaskUnknown
	}
	req.addAuditAttrs(newTruncatedListAttr("tasks", ids), slog.Int("count", len(results)), slog.Int("errors", response.ErrorCount))
	switch {
	case response.ErrorCount < len(results):
		return response, nil
	case hasUnknown: // callErr may also match ErrInvalid, whose status would claim that nothing changed
		return response, newHTTPError(http.StatusServiceUnavailable, "%v", callErr)
	}
	return response, callErr
}
