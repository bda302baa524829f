package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/job"
)

const day = 24 * time.Hour

// formatRelativeTime formats t as "in 5m" or "2h10m ago".
func formatRelativeTime(t, now time.Time) string {
	switch d := t.Sub(now); {
	case t.IsZero():
		return ""
	case d.Abs() < time.Second:
		return "now"
	case d.Abs() > 1000*day: // a Duration overflows at 292 years
		return "in " + t.Format("2006")
	case d > 0:
		return "in " + formatDuration(d.Round(time.Second))
	default:
		return formatDuration(-d.Round(time.Second)) + " ago"
	}
}

func formatTimeWithAge(t, now time.Time) string {
	return includeIf(!t.IsZero(), fmt.Sprintf("%s (%s)", formatLocalTime(t), formatRelativeTime(t, now)))
}

// formatDuration formats d in its two largest units.
func formatDuration(d time.Duration) string {
	formatUnits := func(large, small time.Duration, largeName, smallName string) string {
		if remainder := d % large / small; remainder > 0 {
			return fmt.Sprintf("%d%s%d%s", d/large, largeName, remainder, smallName)
		}
		return fmt.Sprintf("%d%s", d/large, largeName)
	}
	switch {
	case d >= day:
		return formatUnits(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return formatUnits(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return formatUnits(time.Minute, time.Second, "m", "s")
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return fmt.Sprintf("%dms", d.Milliseconds())
}

func formatNonZero[T comparable](value T) string {
	var zero T
	return includeIf(value != zero, fmt.Sprint(value))
}

func formatKeyValues(values map[string]string) string {
	formatPair := func(key string) string { return key + "=" + values[key] }
	return joinNonEmpty(mapToStrings(slices.Sorted(maps.Keys(values)), formatPair)...)
}

func includeIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func joinNonEmpty(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func formatShards(shards []int) string {
	return strings.Join(mapToStrings(shards, job.FormatShard), ",")
}

// formatShardRanges abbreviates four or more consecutive shards, as in "0-15,20". shards must be sorted.
func formatShardRanges(shards []int) string {
	var parts []string
	for len(shards) > 0 {
		count := 1
		for shards[0] >= 0 && count < len(shards) && shards[count] == shards[0]+count {
			count++
		}
		if count >= 4 {
			parts = append(parts, fmt.Sprintf("%d-%d", shards[0], shards[count-1]))
		} else {
			parts = append(parts, formatShards(shards[:count]))
		}
		shards = shards[count:]
	}
	return strings.Join(parts, ",")
}

func formatLocalTime(t time.Time) string {
	return inputparse.FormatTime(t.Local().Truncate(time.Second))
}

func mapToStrings[T any](items []T, format func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return texts
}
