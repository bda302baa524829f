package console

import (
	"context"
	"log/slog"
	"reflect"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
	"github.com/shardcron/shardcron/sharding/status"
)

// precondition is part of each edit's input. Version is required, so that no edit overwrites a concurrent one by default.
type precondition struct {
	Version *int64 `json:"version" jsonschema:"The job's version as it was read; a stale one gives 409. -1 overwrites any version."`
}

func (p precondition) applyEdit(edit func(version int64) error) (empty, error) {
	if p.Version == nil {
		return empty{}, newBadRequestError("version is required: the job's version as you read it, or %d to overwrite any", shardcron.AnyVersion)
	}
	return empty{}, edit(*p.Version)
}

// auditChangedFields logs the JSON names, but not the values, of the fields in which before and after differ.
func auditChangedFields[T job.Job | job.Override](req *request, before, after T) {
	var names []string
	for field, value := range reflect.ValueOf(after).Fields() {
		if !reflect.DeepEqual(value.Interface(), reflect.ValueOf(before).FieldByIndex(field.Index).Interface()) {
			names = append(names, getJSONName(field))
		}
	}
	req.addAuditAttrs(slog.Any("settings", names))
}

// applyBatch logs jobNames and calls write. It rejects an empty batch.
func applyBatch(req *request, jobNames []string, write func() error) (empty, error) {
	if len(jobNames) == 0 {
		return empty{}, newBadRequestError("the request names no job; at least one is required")
	}
	req.addAuditAttrs(slog.Int("count", len(jobNames)), newTruncatedListAttr("jobs", jobNames))
	return empty{}, write()
}

type batchInput struct {
	Jobs []job.Job `json:"jobs"`
}

// wrapBatchWrite adapts Client.CreateJobs or Client.PutJobs.
func wrapBatchWrite(write func(context.Context, ...job.Job) error) handlerFunc[batchInput, empty] {
	return func(req *request, input batchInput) (empty, error) {
		var jobNames []string
		for _, j := range input.Jobs {
			jobNames = append(jobNames, j.Name)
		}
		return applyBatch(req, jobNames, func() error { return write(req.ctx, input.Jobs...) })
	}
}

type deleteJobsQuery struct {
	Names        []string `json:"name" jsonschema:"Repeat it for each job."`
	SkipsMissing bool     `json:"skip_missing,omitempty" jsonschema:"Skip the names that no job has, instead of deleting nothing."`
}

type deleteJobsResponse struct {
	Deleted []string `json:"deleted,omitzero" jsonschema:"With skip_missing, the jobs whose deletion this call began."`
}

func (s *apiServer) deleteJobs(req *request, query deleteJobsQuery) (response deleteJobsResponse, err error) {
	_, err = applyBatch(req, query.Names, func() error {
		if !query.SkipsMissing {
			return s.client.DeleteJobs(req.ctx, query.Names...)
		}
		deleted, err := s.client.DeleteExistingJobs(req.ctx, query.Names...)
		response.Deleted = cloneNonNil(deleted)
		return err
	})
	return response, err
}

func (s *apiServer) deleteJob(req *request, _ empty) (empty, error) {
	return empty{}, s.client.DeleteJobs(req.ctx, req.name)
}

type replaceJobInput struct {
	Job job.Job `json:"job"`
	precondition
}

func (s *apiServer) replaceJob(req *request, input replaceJobInput) (empty, error) {
	if input.Job.Name != req.name {
		return empty{}, newBadRequestError("job.name is %.200q but the path has %.200q; jobs cannot be renamed", input.Job.Name, req.name)
	}
	return input.applyEdit(func(version int64) error {
		before, err := s.client.Describe(req.ctx, req.name)
		if err != nil {
			return err
		}
		auditChangedFields(req, before.Origin, input.Job)
		return s.client.ReplaceJob(req.ctx, input.Job, version)
	})
}

type overrideInput struct {
	Override job.Override `json:"override"`
	precondition
}

func (s *apiServer) putOverride(req *request, input overrideInput) (empty, error) {
	auditChangedFields(req, job.Override{}, input.Override)
	return input.applyEdit(func(version int64) error { return s.client.Override(req.ctx, req.name, input.Override, version) })
}

func (s *apiServer) resetOverride(req *request, query precondition) (empty, error) {
	return query.applyEdit(func(version int64) error { return s.client.ResetOverride(req.ctx, req.name, version) })
}

type putTriggerInput struct {
	Trigger job.Trigger `json:"trigger"`
	precondition
}

func (s *apiServer) putTrigger(req *request, input putTriggerInput) (empty, error) {
	req.addAuditAttrs(newTruncatedAttr("trigger", input.Trigger.Name))
	return input.applyEdit(func(version int64) error { return s.client.Reschedule(req.ctx, req.name, input.Trigger, version) })
}

type deleteTriggerQuery struct {
	Trigger string `json:"trigger"`
	precondition
}

func (s *apiServer) deleteTrigger(req *request, query deleteTriggerQuery) (empty, error) {
	req.addAuditAttrs(newTruncatedAttr("trigger", query.Trigger))
	return query.applyEdit(func(version int64) error { return s.client.Unschedule(req.ctx, req.name, query.Trigger, version) })
}

type previewResponse struct {
	ValidationError string                    `json:"problem,omitempty" jsonschema:"The job's validation errors, one per line."`
	Triggers        []shardcron.TriggerStatus `json:"triggers" jsonschema:"The valid triggers, with their next five ticks."`
}

func previewJob(_ *request, j job.Job) (previewResponse, error) {
	response, now := previewResponse{Triggers: []shardcron.TriggerStatus{}}, time.Now()
	if err := j.Validate(); err != nil {
		response.ValidationError = formatError(err)
	}
	for _, trigger := range takeFirst(j.AllTriggers(), job.MaxTriggers) {
		// A compile error is already part of ValidationError.
		if compiled, err := schedule.Compile(trigger.Spec(), now, j.Name); err == nil {
			response.Triggers = append(response.Triggers, status.NewTrigger(trigger, compiled, now))
		}
	}
	return response, nil
}
