package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
)

// durationValue is a duration flag that also takes days and weeks.
type durationValue time.Duration

func addDurationFlag(flags *pflag.FlagSet, target *time.Duration, name string, defaultValue time.Duration, usage string) {
	*target = defaultValue
	flags.Var((*durationValue)(target), name, usage)
}

func (v *durationValue) Type() string { return "duration" }

func (v *durationValue) String() string {
	if *v == 0 {
		return "0" // pflag omits this default from the help
	}
	return formatDuration(time.Duration(*v))
}

func (v *durationValue) Set(text string) error {
	d, err := inputparse.ParseDuration(text)
	*v = durationValue(d)
	return err
}

// keyValueMap is a repeatable KEY=VALUE flag. Unlike pflag's StringToString, it does not interpret commas and quotes.
type keyValueMap map[string]string

func addKeyValueFlag(flags *pflag.FlagSet, target *map[string]string, name, usage string) {
	flags.Var((*keyValueMap)(target), name, usage+"; repeat it for more")
}

func (v *keyValueMap) Type() string   { return "key=value" }
func (v *keyValueMap) String() string { return formatKeyValues(*v) }

func (v *keyValueMap) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("expected KEY=VALUE")
	}
	if _, isDuplicate := (*v)[key]; isDuplicate {
		return fmt.Errorf("duplicate key %q", key)
	}
	if *v == nil {
		*v = keyValueMap{}
	}
	(*v)[key] = value
	return nil
}

// zoneValue is a time zone flag. location is nil until it is set.
type zoneValue struct {
	name     string
	location *time.Location
}

func (v *zoneValue) Type() string   { return "zone" }
func (v *zoneValue) String() string { return v.name }

func (v *zoneValue) Set(name string) (err error) {
	v.name = name
	v.location, err = schedule.LoadZone(name)
	return err
}

// shardValue is a flag for a shard index or a hook name. index is nil until it is set.
type shardValue struct{ index *int }

func (v *shardValue) Type() string { return "shard" }

func (v *shardValue) String() string {
	if v.index == nil {
		return ""
	}
	return job.FormatShard(*v.index)
}

func (v *shardValue) Set(text string) error {
	if v.index != nil {
		return errors.New("expected only one shard")
	}
	index, isHook := map[string]int{"before": job.BeforeHook, "after": job.AfterHook}[text]
	if !isHook {
		var err error
		if index, err = strconv.Atoi(text); err != nil || index < 0 {
			return errors.New("expected a shard index, starting at 0")
		}
	}
	v.index = &index
	return nil
}

// shardListValue is a flag for shard indexes, ranges such as 4-7 and the after hook, repeated or separated by commas.
type shardListValue []int

func (v *shardListValue) Type() string   { return "shards" }
func (v *shardListValue) String() string { return formatShards(*v) }

func (v *shardListValue) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		firstText, lastText, isRange := strings.Cut(item, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.Atoi(firstText)
		last, lastErr := strconv.Atoi(lastText)
		switch {
		case item == job.FormatShard(job.AfterHook):
			*v = append(*v, job.AfterHook)
		case firstErr != nil || lastErr != nil || last < first || last-first >= job.MaxShards:
			return errors.New(`expected shard indexes, such as 0,2 or 4-7; "describe" lists them with their parameters`)
		default:
			for offset := range last - first + 1 {
				*v = append(*v, first+offset)
			}
		}
	}
	return nil
}
