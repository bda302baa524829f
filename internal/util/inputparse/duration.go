package inputparse

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	errInvalidDuration  = errors.New("must be a duration with a unit, such as 500ms, 90s, 1h30m or 7d")
	durationPartPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-zA-Z]+) *`)
)

// ParseDuration parses Go's duration syntax, extended with days, weeks and full unit names.
func ParseDuration(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	var total time.Duration
	for {
		match := durationPartPattern.FindStringSubmatch(text)
		if match == nil {
			return 0, errInvalidDuration
		}
		unit, multiplier := parseDurationUnit(match[2])
		part, err := time.ParseDuration(match[1] + unit)
		if err != nil || unit == "" || int64(part) > int64(math.MaxInt64-total)/multiplier {
			return 0, errInvalidDuration
		}
		total += time.Duration(int64(part) * multiplier)
		text = text[len(match[0]):]
		if text == "" {
			return total, nil
		}
	}
}

// parseDurationUnit returns name as a multiple of a time.ParseDuration unit, or "" if it is unknown. "M" is rejected because
// it may mean months.
func parseDurationUnit(name string) (unit string, multiplier int64) {
	if name == "M" {
		return "", 1
	}
	switch strings.ToLower(name) {
	case "ns", "us":
		return name, 1
	case "ms", "millisecond", "milliseconds":
		return "ms", 1
	case "s", "sec", "secs", "second", "seconds":
		return "s", 1
	case "m", "min", "mins", "minute", "minutes":
		return "m", 1
	case "h", "hr", "hrs", "hour", "hours":
		return "h", 1
	case "d", "day", "days":
		return "h", 24
	case "w", "week", "weeks":
		return "h", 7 * 24
	}
	return "", 1
}

// ParseDurationOrOff is [ParseDuration], and returns off for the word "off".
func ParseDurationOrOff(text string, off time.Duration) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "off") {
		return off, nil
	}
	return ParseDuration(text)
}
