package cli

import (
	"context"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// timeParser parses time flags that refer to a job. A time without an offset must denote the same instant in all
// zones, since "09:30" may mean the job's zone or the local one.
type timeParser struct {
	now   time.Time
	zones []*time.Location
}

// newTimeParser uses flagZone if it is set, and otherwise jobZone and the local zone.
func newTimeParser(jobZone *time.Location, flagZone zoneValue) timeParser {
	now := time.Now().Truncate(time.Second)
	if flagZone.location != nil {
		return timeParser{now, []*time.Location{flagZone.location}}
	}
	return timeParser{now, []*time.Location{jobZone, time.Local}}
}

// loadTimeParser returns the parser for a trigger of the job name. trigger may be empty if the job has only one.
func loadTimeParser(ctx context.Context, client *shardcron.Client, name, trigger string, flagZone zoneValue) (timeParser, error) {
	detail, err := client.Describe(ctx, name)
	if err != nil {
		return timeParser{}, err
	}
	triggers := detail.Definition.AllTriggers()
	t, found := job.FindTrigger(triggers, trigger)
	if !found && len(triggers) == 1 {
		t, found = triggers[0], true
	}
	if !found {
		zone, err := schedule.LoadZone(detail.Definition.TimeZone)
		return newTimeParser(zone, flagZone), err
	}
	compiled, err := schedule.Compile(t.Spec(), time.Now(), name) // the expression may have a CRON_TZ= prefix
	if err != nil {
		return timeParser{}, err
	}
	return newTimeParser(compiled.Zone(), flagZone), nil
}

// findScheduledUpstream follows DependsOn from the job name, and returns the first job that has triggers.
func findScheduledUpstream(ctx context.Context, client *shardcron.Client, name string) string {
	visited := map[string]bool{}
	for current := name; current != "" && !visited[current]; {
		visited[current] = true
		detail, err := client.Describe(ctx, current)
		if err != nil {
			break // the request that follows reports the error
		}
		if len(detail.Triggers) > 0 {
			return current
		}
		current = detail.Definition.DependsOn
	}
	return name
}

// parseFlag returns the zero time for empty text.
func (p timeParser) parseFlag(flag, text string, isEndOfDay bool) (time.Time, error) {
	var first time.Time
	if text == "" {
		return first, nil
	}
	for _, zone := range p.zones {
		t, err := inputparse.ParseTime(text, p.now.In(zone), isEndOfDay)
		switch {
		case err != nil:
			return t, newUsageError("%s %q %w", flag, text, err)
		case first.IsZero():
			first = t
		case !t.Equal(first):
			return t, newUsageError("%s %q is ambiguous between the job's zone (%s) and the local zone (%s); add an offset, or --time-zone %s",
				flag, text, inputparse.FormatTime(first), inputparse.FormatTime(t), textfmt.QuoteShellArg(p.zones[0].String()))
		}
	}
	return first, nil
}

// parsePastTime parses a flag that refers to the past, so a bare duration such as "2h" means 2h ago. Empty text gives the zero time.
func parsePastTime(flag, text string, now time.Time, isEndOfDay bool) (time.Time, error) {
	if age, err := inputparse.ParseDuration(text); text != "" && err == nil {
		return now.Add(-age), nil
	}
	return timeParser{now, []*time.Location{now.Location()}}.parseFlag(flag, text, isEndOfDay)
}
