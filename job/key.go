package job

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// FormatTickName returns the middle part of the Key of a trigger's tick.
func FormatTickName(trigger string, at Millis) string {
	name := time.UnixMilli(at).UTC().Format("2006-01-02T15:04:05.999Z")
	if trigger == DefaultTrigger {
		return name
	}
	escaped := url.QueryEscape(trigger)
	if rest, found := strings.CutPrefix(escaped, DependentPrefix); found { // it would look like a dependency's tick
		escaped = strings.ReplaceAll(DependentPrefix, "-", "%2D") + rest
	}
	return escaped + "@" + name
}

// ParseTickName is the inverse of [FormatTickName].
func ParseTickName(tick string) (trigger string, at time.Time, ok bool) {
	escaped, timestamp, hasTrigger := strings.Cut(tick, "@")
	if !hasTrigger {
		escaped, timestamp = DefaultTrigger, tick
	}
	trigger, err := url.QueryUnescape(escaped)
	if err == nil {
		at, err = time.Parse(time.RFC3339, timestamp)
	}
	return trigger, at, err == nil && CheckName(trigger, MaxTriggerNameBytes) == nil
}

// DependentPrefix begins the name of a tick that a dependency produced.
const DependentPrefix = "after-"

// FormatDependentTickName returns the name that a tick has in its job's direct and transitive dependents.
func FormatDependentTickName(tick string) string {
	return DependentPrefix + strings.TrimPrefix(tick, DependentPrefix)
}

// FormatKey returns the [Run.Key] of one shard or hook of a tick.
func FormatKey(job, tick string, shard int) string {
	return url.PathEscape(job) + "/" + tick + "/" + FormatShard(shard)
}

// ParseKey is the inverse of [FormatKey], for a shard of the named job.
func ParseKey(job, key string) (tick string, shard int, ok bool) {
	rest, hasPrefix := strings.CutPrefix(key, url.PathEscape(job)+"/")
	tick, shardText, _ := strings.CutLast(rest, "/")
	shard, err := strconv.Atoi(shardText)
	if !hasPrefix || tick == "" || err != nil || shard < 0 {
		return "", 0, false
	}
	return tick, shard, true
}

// ParseKeyOrHookKey is like [ParseKey], and also accepts the key of a hook.
func ParseKeyOrHookKey(job, key string) (tick string, shard int, ok bool) {
	rest, shardText, _ := strings.CutLast(key, "/")
	shard, isShard := ParseShard(shardText)
	tick, _, isKey := ParseKey(job, rest+"/0")
	return tick, shard, isShard && isKey
}

// FormatShard returns a shard's number, or "before" or "after" for a hook.
func FormatShard(shard int) string {
	switch shard {
	case BeforeHook:
		return "before"
	case AfterHook:
		return "after"
	}
	return strconv.Itoa(shard)
}

// ParseShard is the inverse of [FormatShard], for shards below [MaxShards].
func ParseShard(text string) (shard int, ok bool) {
	for _, hook := range []int{BeforeHook, AfterHook} {
		if text == FormatShard(hook) {
			return hook, true
		}
	}
	shard, err := strconv.Atoi(text)
	return shard, err == nil && shard >= 0 && shard < MaxShards
}
