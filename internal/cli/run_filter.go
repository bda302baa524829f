package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
)

// runFilterFlags select runs by time range, trigger and shard.
type runFilterFlags struct {
	from, to string
	zone     zoneValue
	trigger  string
	shards   []int
}

func (f *runFilterFlags) addRangeFlags(cmd *cobra.Command, defaultEnd string) {
	cmd.Flags().StringVar(&f.from, "from", "", "the `time` at which the range starts")
	cmd.Flags().StringVar(&f.to, "to", "", "the `time` at which it ends (default "+defaultEnd+")")
	cmd.Flags().Var(&f.zone, "time-zone", "the zone of a time that has no offset")
}

func (f *runFilterFlags) addFlags(cmd *cobra.Command, defaultEnd string) {
	f.addRangeFlags(cmd, defaultEnd)
	cmd.Flags().StringVar(&f.trigger, "trigger", "", "only the ticks of the trigger with this `name`")
	cmd.Flags().Var((*shardListValue)(&f.shards), "shard", "only these `shards`, such as 0,2; \"after\" is the after hook")
}

// parseFilter returns the filter for args, which holds an optional job and then an optional tick name or run key.
func (f *runFilterFlags) parseFilter(ctx context.Context, client *shardcron.Client, args []string) (filter shardcron.RunFilter, err error) {
	filter = shardcron.RunFilter{Trigger: f.trigger, Shards: f.shards}
	hasRange := f.from != "" || f.to != ""
	switch {
	case slices.Contains(args, ""): // an unset shell variable must not select every run
		return filter, newUsageError("an argument is empty")
	case len(args) > 1 && (hasRange || f.trigger != ""):
		return filter, newUsageError("TICK or KEY cannot be combined with --from, --to or --trigger")
	case len(args) > 1:
		filter.Tick = args[1]
	}
	parser := newTimeParser(time.Local, f.zone)
	if hasRange && len(args) > 0 {
		if parser, err = loadTimeParser(ctx, client, findScheduledUpstream(ctx, client, args[0]), f.trigger, f.zone); err != nil {
			return filter, err
		}
	}
	if filter.From, err = parser.parseFlag("--from", f.from, false); err != nil {
		return filter, err
	}
	filter.To, err = parser.parseFlag("--to", f.to, true)
	return filter, err
}

func isFiltered(filter shardcron.RunFilter) bool {
	return filter.Trigger != "" || filter.Tick != "" || !filter.From.IsZero() || !filter.To.IsZero() || len(filter.Shards) > 0
}
