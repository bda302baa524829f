package cli

import (
	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// formatJobAlerts lists what needs attention whatever the job's state.
func formatJobAlerts(j *shardcron.JobStatus) string {
	return joinNonEmpty(includeIf(j.Unresolved > 0, formatUnresolvedCount(j.Unresolved)),
		includeIf(j.Stuck > 0, textfmt.FormatCount(j.Stuck, "stuck run")), includeIf(j.PastDeadline, "a tick past its deadline"))
}

func suggestInspection(j *shardcron.JobStatus) string {
	if j.Unresolved > 0 && j.Stuck == 0 {
		return "shardcron failures " + textfmt.QuoteShellArg(j.Name)
	}
	return "shardcron why " + textfmt.QuoteShellArg(j.Name)
}

// hasFormat1Dependents reports whether the job's after hook starts its dependents, as it does until the format is upgraded.
func hasFormat1Dependents(d *shardcron.JobDetail) bool { return d.Format == 1 && len(d.Dependents) > 0 }
