package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardcron/shardcron/job"
)

// FormatTimeline returns one line for each observation and timestamped write of a job, or of all jobs if name is empty.
func (h *History) FormatTimeline(name string) string {
	type line struct {
		at           time.Time
		source, text string
	}
	var lines []line
	runs := map[callKey]*job.Run{}
	for _, o := range h.sortObservations() {
		key := callKey{o.Process, o.CallID}
		if o.Kind == Started {
			runs[key] = o.Run
		}
		if o.Event != nil && o.Event.Kind == job.RunFinished && o.Event.Outcome == job.Succeeded {
			continue // the end of its call has a line
		}
		if jobName, text := o.formatLine(runs[key]); name == "" || jobName == "" || jobName == name {
			lines = append(lines, line{o.At, o.Process, text})
		}
	}
	for _, w := range h.Records.Writes {
		if !w.At.IsZero() && w.isRelevantToJob(name) {
			lines = append(lines, line{w.At, fmt.Sprint("etcd ", w.Revision), w.Key + " " + cmp.Or(w.Value, "deleted")})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%s %-9s %s\n", formatTime(l.at), l.source, strings.TrimSpace(l.text))
	}
	// Abbreviate UUIDs, and show Unix milliseconds as times.
	uuid := regexp.MustCompile(`([0-9a-f]{4})[0-9a-f]{4}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	return regexp.MustCompile(`\b\d{12,13}\b`).ReplaceAllStringFunc(uuid.ReplaceAllString(text.String(), "$1"), func(number string) string {
		millis, _ := strconv.ParseInt(number, 10, 64) // the pattern matches only digits
		return formatTime(time.UnixMilli(millis))
	})
}

func (w *Write) isRelevantToJob(name string) bool {
	if _, _, found := parseKey(w.Key, writersDir, clocksDir, manifestsDir); found {
		return false
	}
	return name == "" || w.Key == leaderKey || strings.HasPrefix(w.Key, nodesDir) || slices.Contains(strings.Split(w.Key, "/"), name)
}

// formatLine returns the observation's job name, if it has one, and its timeline text.
func (o *Observation) formatLine(run *job.Run) (name, text string) {
	switch e := o.Event; {
	case o.Kind == Started:
		return run.Job, "starts " + formatRun(run)
	case o.Kind == CheckpointSaved || o.Kind == CheckpointLoaded:
		return o.Run.Job, fmt.Sprintf("%s %q in %s", o.Kind, o.Text, o.Run.Key)
	case o.Kind == ResultsRead:
		return o.Run.Job, fmt.Sprintf("reads %s of %s in %s", formatResults(o.Results), o.Text, o.Run.Key)
	case run != nil:
		return run.Job, fmt.Sprintf("%s %s %s", cmp.Or(string(o.Outcome), string(o.Kind)), run.Key, o.Text)
	case e == nil && o.Until.IsZero():
		return "", fmt.Sprintf("** %s: %s", o.Kind, o.Text)
	case e == nil:
		return "", fmt.Sprintf("** %s until %s: %s", o.Kind, formatTime(o.Until), o.Text)
	case e.Kind == job.TicksPassed:
		return e.Run.Job, fmt.Sprintf("counts %d as %s from %s through %s %s", e.Count, e.Outcome, e.Run.Key, formatTime(e.Through), e.Reason)
	case e.Kind == job.ShardMoved:
		return e.Run.Job, fmt.Sprintf("moves %s/%s from %q to %q, fence %d: %s",
			e.Run.Job, job.FormatShard(e.Run.Shard), e.From, e.To, e.Run.Fence, e.Reason)
	default:
		return e.Run.Job, strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Run.Key, e.From, e.Outcome, e.Reason)), " ")
	}
}

func formatRun(run *job.Run) string {
	text := fmt.Sprintf("%s of %d %q, fence %d, attempt %d", run.Key, run.Shards, run.Param, run.Fence, run.Attempt)
	if run.Cause != job.CauseSchedule {
		text += ", " + string(run.Cause)
	}
	if run.Missed > 0 {
		text += fmt.Sprintf(", %d missed", run.Missed)
	}
	if run.Recovered {
		text += ", recovered"
	}
	return text
}

func formatTime(t time.Time) string {
	if t.Equal(maxTime()) {
		return "the end"
	}
	return t.UTC().Format("15:04:05.000")
}
