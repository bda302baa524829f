package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // containers often have no zoneinfo

	"github.com/shardcron/shardcron/internal/util/textfmt"
)

var (
	offsetPattern = regexp.MustCompile(`^(?i:GMT|UTC)([+-])(0?\d|1[0-8])(?::?([0-5]\d))?$`)
	// The capital letters exclude other files of the zoneinfo directory, such as "localtime".
	ianaNamePattern = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)

	// zoneCache maps valid names to *time.Location, since each load reads a file.
	zoneCache sync.Map
)

// LoadZone finds a zone by its IANA name, such as "Asia/Shanghai", or by its offset east of Greenwich, such as
// "GMT+08:00". The empty name is UTC. "Local" is rejected, because it can differ between nodes.
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(normalizeText(name))
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if cached, ok := zoneCache.Load(name); ok {
		return cached.(*time.Location), nil
	}
	zone, err := readZone(name)
	if err != nil {
		return nil, err
	}
	zoneCache.Store(name, zone)
	return zone, nil
}

func readZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "Local") {
		return nil, fmt.Errorf("time zone %q can differ from node to node; name one, such as Asia/Shanghai", name)
	}
	if match := offsetPattern.FindStringSubmatch(name); match != nil {
		sign := match[1]
		hours, _ := strconv.Atoi(match[2])
		minutes, _ := strconv.Atoi(match[3]) // absent is 0
		offset := (hours*60 + minutes) * 60
		if sign == "-" {
			offset = -offset
		}
		return time.FixedZone(fmt.Sprintf("GMT%s%02d:%02d", sign, hours, minutes), offset), nil
	}
	if ianaNamePattern.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %q; use an IANA name such as Asia/Shanghai, or an offset such as GMT+08:00", textfmt.Abbreviate(name))
}

// zonePeriod is a zone's offset in seconds, and the Unix second at which it ends. It has no start, because
// ZoneBounds returns a wrong one just after a zone changes its rules.
type zonePeriod struct{ offset, end int64 }

func findZonePeriod(zone *time.Location, second int64) zonePeriod {
	period := zonePeriod{end: infinity}
	if zone == time.UTC {
		return period
	}
	t := time.Unix(second, 0).In(zone)
	_, offset := t.Zone()
	period.offset = int64(offset)
	if _, end := t.ZoneBounds(); !end.IsZero() {
		period.end = end.Unix()
	}
	// Past a zone's table of changes, ZoneBounds ends a leap year a day early.
	if period.end <= second {
		period.end = (floorDiv(second, secondsPerDay) + 1) * secondsPerDay
	}
	return period
}
