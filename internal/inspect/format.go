package inspect

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/sharding/status"
)

// maxListedItems is how many items a message lists before it counts the rest.
const maxListedItems = 5

func formatList(items []string) string {
	if len(items) > maxListedItems {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListedItems], ", "), len(items)-maxListedItems)
	}
	return strings.Join(items, ", ")
}

func formatShards(shards []int) string {
	names := make([]string, len(shards))
	for i, shard := range shards {
		names[i] = job.FormatShard(shard)
	}
	switch {
	case len(shards) > 1 && shards[0] < 0:
		return formatShards(shards[:1]) + " and " + formatShards(shards[1:])
	case len(shards) != 1:
		return "shards " + formatList(names)
	case shards[0] < 0:
		return "the " + names[0] + " hook"
	default:
		return "shard " + names[0]
	}
}

func formatDuration(d time.Duration) string { return d.Round(time.Second).String() }
func formatTime(t time.Time) string         { return t.UTC().Format(time.RFC3339) }

// toTime converts a stored timestamp. It returns the zero time for 0 and [state.Never].
func toTime(timestamp job.Millis) time.Time {
	if timestamp == 0 || timestamp == state.Never {
		return time.Time{}
	}
	return time.UnixMilli(timestamp).UTC()
}

func formatSchedule(definition *state.Definition) string {
	var parts []string
	for _, trigger := range definition.AllTriggers() {
		switch {
		case trigger.Cron != "" && trigger.TimeZone != "":
			parts = append(parts, trigger.Cron+" ("+trigger.TimeZone+")")
		case trigger.Cron != "":
			parts = append(parts, trigger.Cron)
		case trigger.Every != 0:
			parts = append(parts, "every "+trigger.Every.String())
		default:
			parts = append(parts, "at "+formatTime(trigger.At))
		}
	}
	if definition.DependsOn != "" {
		parts = append(parts, "after "+strings.Join(definition.ListUpstreams(), ", "))
	}
	return strings.Join(parts, "; ")
}

// listDifferences compares the fields that a [job.Override] can change.
func listDifferences(declared, overridden job.Job) (differences []status.Difference) {
	type field struct{ name, value string }
	formatFields := func(j job.Job) []field {
		return []field{
			{"cron", j.Cron}, {"time_zone", j.TimeZone}, {"triggers", formatJSON(j.Triggers)},
			{"shards", fmt.Sprint(j.ShardCount())}, {"shard_params", j.ShardParams}, {"param", j.Param},
			{"data", formatJSON(j.Data)}, {"misfire", j.Misfire.String()}, {"timeout", j.Timeout.String()},
			{"retry", formatJSON(j.Retry)}, {"max_concurrent", fmt.Sprint(j.MaxConcurrent)}, {"strategy", j.Strategy},
		}
	}
	after := formatFields(overridden)
	for i, before := range formatFields(declared) {
		if before != after[i] {
			differences = append(differences, status.Difference{Field: before.name, Declared: before.value, Override: after[i].value})
		}
	}
	return differences
}

// formatJSON returns "" for a nil or empty value.
func formatJSON[T any](value T) string {
	data, _ := json.Marshal(value) // value was decoded from JSON
	if text := string(data); text != "null" && text != "[]" && text != "{}" {
		return text
	}
	return ""
}

// formatCommand is formatCommandLine in backquotes.
func formatCommand(verb, operand string, args ...string) string {
	return "`" + formatCommandLine(verb, operand, args...) + "`"
}

// formatCommandLine returns a shardcron command line, quoted for a POSIX shell. operand is a job or a node.
func formatCommandLine(verb, operand string, args ...string) string {
	words := slices.Concat([]string{"shardcron", verb, operand}, args)
	if strings.HasPrefix(operand, "-") && len(args) > 0 && strings.HasPrefix(args[0], "--") {
		words = slices.Concat(words[:2], args, []string{"--", operand})
	} else if strings.HasPrefix(operand, "-") {
		words = slices.Insert(words, 2, "--")
	}
	for i, word := range words {
		words[i] = textfmt.QuoteShellArg(word)
	}
	return strings.Join(words, " ")
}
