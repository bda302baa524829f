package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// evaluateFailedTasks keeps one Failing condition for as long as a queue has a failed task. A busy queue has one now and then,
// and each would otherwise be a new alert.
func (t *tracker) evaluateFailedTasks(now time.Time, s *subject, j *shardcron.JobStatus, newFailureCount int64,
	describeLastFailure func(*shardcron.JobStatus) string,
) {
	isSuppressed := j.State == shardcron.StateDeleting || j.State == shardcron.StatePaused && s.Conditions[Failing] != nil
	if isSuppressed || j.Unresolved == 0 && newFailureCount <= 0 {
		return
	}
	t.raiseAlert(now, s, Failing, func() string {
		if j.Unresolved == 0 {
			return textfmt.FormatCount(newFailureCount, "failed task") + ", since retried, replaced or cancelled"
		}
		return fmt.Sprintf("%s (`shardcron tasks list %s --state failed`)%s",
			textfmt.FormatCount(j.Unresolved, "failed task"), textfmt.QuoteShellArg(j.Name), describeLastFailure(j))
	})
}

func (p *poller) describeFailedTask(ctx context.Context, queue string) string {
	page, _ := p.cluster.ListTasks(ctx, queue, shardcron.ListTasksOptions{State: shardcron.TaskFailed, Limit: 1}) // on error, the alert omits the reason
	if len(page.Tasks) == 0 || page.Tasks[0].Failure == nil {
		return ""
	}
	return fmt.Sprintf(", such as %q: %s", page.Tasks[0].ID, page.Tasks[0].Failure.Reason)
}
