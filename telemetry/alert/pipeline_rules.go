package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// pipelineTopic is the subject of the one [Blocked] alert, which covers all jobs: one failure may block hundreds.
const pipelineTopic = "pipelines"

// evaluateUpstream waits for Config.Grace, since a deploy may register a job before its upstream.
func (t *tracker) evaluateUpstream(now time.Time, s *subject, j *shardcron.JobStatus) {
	if j.State != shardcron.StateNoUpstream {
		s.noUpstreamSince = time.Time{}
	} else if s.noUpstreamSince = cmp.Or(s.noUpstreamSince, now); now.Sub(s.noUpstreamSince) >= t.config.Grace {
		t.raiseAlert(now, s, NoUpstream, func() string { return j.Summary })
	}
}

// evaluateBlocked announces the jobs with blocked ticks whenever a further one has any, and otherwise every Config.Repeat.
func (t *tracker) evaluateBlocked(now time.Time, jobs []shardcron.JobStatus) {
	var newNames, knownNames []string
	for i := range jobs {
		j, s := &jobs[i], t.subjects[subjectKey{Job: jobs[i].Name}]
		isBlocked := j.Blocked > 0 && j.State != shardcron.StateDeleting || s.IsBlocked && j.State == shardcron.StateDamaged
		if isBlocked && s.IsBlocked {
			knownNames = append(knownNames, j.Name)
		} else if isBlocked {
			newNames = append(newNames, j.Name)
		}
		if isBlocked != s.IsBlocked {
			s.IsBlocked = isBlocked
			t.markDirty(s)
		}
	}
	key, names := subjectKey{Topic: pipelineTopic}, slices.Concat(newNames, knownNames)
	if len(names) == 0 {
		if s := t.subjects[key]; s != nil {
			t.recordHealthy(now, s)
		}
		return
	}
	s := t.ensureSubject(key)
	if len(newNames) > 0 {
		delete(s.Conditions, Blocked)
	}
	t.raiseAlert(now, s, Blocked, func() string {
		return fmt.Sprintf("an upstream job blocks ticks of %s (%s); `shardcron why` on one names the repair",
			textfmt.FormatCount(len(names), "job"), textfmt.Truncate(strings.Join(names, ", "), 250, "…"))
	})
}
