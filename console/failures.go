package console

import (
	"log/slog"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/job"
)

func (s *apiServer) listFailures(req *request, options shardcron.ListFailuresOptions) (shardcron.FailurePage, error) {
	return s.client.ListFailures(req.ctx, options)
}

func (s *apiServer) verifyTicks(req *request, options shardcron.VerifyOptions) (shardcron.Verification, error) {
	return s.client.VerifyTicks(req.ctx, req.name, options)
}

func (s *apiServer) rerunFailures(req *request, options shardcron.RerunFailuresOptions) (shardcron.RerunSummary, error) {
	summary, err := s.client.RerunFailures(req.ctx, req.name, options)
	auditRunFilter(req, options.RunFilter)
	req.addAuditAttrs(slog.Bool("skipped", options.Skipped), slog.Int64("runs", summary.Queued))
	return summary, err
}

type acknowledgeResponse struct {
	RunCount int64 `json:"acknowledged" jsonschema:"The number of runs that this call resolved."`
}

func (s *apiServer) acknowledgeFailures(req *request, options shardcron.AcknowledgeOptions) (acknowledgeResponse, error) {
	runCount, err := s.client.AcknowledgeFailures(req.ctx, req.name, options)
	auditRunFilter(req, options.RunFilter)
	req.addAuditAttrs(newTruncatedAttr("note", options.Note), slog.Int64("runs", runCount))
	return acknowledgeResponse{runCount}, err
}

// auditRunFilter logs the fields of filter that are set. From is logged as since, because from is the caller's address.
func auditRunFilter(req *request, filter job.RunFilter) {
	if filter.Trigger != "" {
		req.addAuditAttrs(newTruncatedAttr("trigger", filter.Trigger))
	}
	if filter.Tick != "" {
		req.addAuditAttrs(newTruncatedAttr("tick", filter.Tick))
	}
	if !filter.From.IsZero() {
		req.addAuditAttrs(slog.Time("since", filter.From))
	}
	if !filter.To.IsZero() {
		req.addAuditAttrs(slog.Time("until", filter.To))
	}
	if len(filter.Shards) > 0 {
		req.addAuditAttrs(slog.Any("shards", takeFirst(filter.Shards, job.MaxShards)))
	}
}
