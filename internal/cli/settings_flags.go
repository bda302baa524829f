package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/job"
)

// settingsFlags edit a job's settings. An unset flag leaves its setting unchanged.
type settingsFlags struct {
	flagSet   *pflag.FlagSet
	values    job.Job
	clearData bool
}

func (f *settingsFlags) addOverrideFlags(cmd *cobra.Command) {
	f.flagSet = newFlagSet()
	j := &f.values
	f.flagSet.StringVar(&j.Cron, "cron", "", "the crontab or Quartz `expression`; \"\" for none")
	f.flagSet.StringVar(&j.TimeZone, "time-zone", "", "the job's `zone`, such as Asia/Shanghai")
	f.flagSet.IntVar(&j.Shards, "shards", 0, "the number of shards")
	f.flagSet.StringVar(&j.ShardParams, "shard-params", "", "a parameter for each shard, as a `list` such as 0=Beijing,1=Shanghai or, with commas, [\"a,b\",\"c\"]")
	f.flagSet.StringVar(&j.Param, "param", "", "`text` for every run")
	addKeyValueFlag(f.flagSet, &j.Data, "data", "data for every run, merged into the job's data")
	f.flagSet.BoolVar(&f.clearData, "clear-data", false, "remove the job's existing data first")
	f.flagSet.TextVar(&j.Misfire, "misfire", j.Misfire, "the `policy` for late ticks: coalesce, all or skip")
	addDurationFlag(f.flagSet, &j.Timeout, "timeout", 0, "cancel an attempt that lasts longer; 0 for no limit")
	f.flagSet.IntVar(&j.Retry.Max, "retries", 0, "the maximum number of retries of a failed run")
	addDurationFlag(f.flagSet, &j.Retry.Backoff, "backoff", 0, "the delay before the first retry")
	f.flagSet.IntVar(&j.MaxConcurrent, "max-concurrent", 0, "how many shards run at once on each node; 0 for all")
	f.flagSet.StringVar(&j.Strategy, "strategy", "", "the `name` of the shard placement strategy")
	f.attachFlags(cmd)
	registerValueCompletion(cmd, "misfire", "coalesce", "all", "skip")
}

func (f *settingsFlags) addStoredJobFlags(cmd *cobra.Command) {
	f.addOverrideFlags(cmd)
	j := &f.values
	f.flagSet.StringVar(&j.Handler, "handler", "", "the `name` of a handler that nodes offer")
	f.flagSet.StringVar(&j.Description, "description", "", "`text` for operators")
	f.flagSet.StringVar(&j.Group, "group", "", "the job's `group`")
	f.flagSet.StringVar(&j.DependsOn, "depends-on", "", "run after each successful tick of this `job`")
	f.flagSet.StringArrayVar(&j.WaitFor, "wait-for", nil, "a further `job` that each of those ticks waits for; repeat it for more; \"\" for none")
	f.flagSet.StringVar(&j.Pool.Name, "pool", "", "the `name` of a pool, which limits runs across jobs and nodes; \"\" for none")
	f.flagSet.IntVar(&j.Pool.Limit, "pool-limit", 0, "the number of runs that the pool allows at once")
	f.flagSet.BoolVar(&j.Broadcast, "broadcast", false, "run each tick once on every eligible node; =false turns it off")
	f.flagSet.TextVar(&j.Delivery, "delivery", j.Delivery, "the `guarantee` when a node dies: at-least-once or at-most-once")
	addDurationFlag(f.flagSet, &j.Spread, "spread", 0, "delay every start by a fixed amount below this")
	addDurationFlag(f.flagSet, &j.TTLAfterFinished, "ttl-after-finished", 0, "delete the job this long after its last tick, unless a run is unresolved; 0 keeps it")
	addDurationFlag(f.flagSet, &j.Deadline, "deadline", 0, "alert if a tick is not complete this long after its scheduled time; 0 for none")
	f.flagSet.Func("takeover-delay", "how long a run outlasts an etcd outage: a `duration`, off, or 0 to grow with the run", func(text string) (err error) {
		j.TakeoverDelay, err = inputparse.ParseDurationOrOff(text, job.NoTakeoverDelay)
		return err
	})
	f.flagSet.BoolVar(&j.ResolveOnSuccess, "resolve-on-success", false, "a shard's success resolves its earlier failures; =false turns it off")
	addKeyValueFlag(f.flagSet, &j.Selector, "selector", "a label that a node must have, replacing the current selector")
	f.attachFlags(cmd)
	registerValueCompletion(cmd, "delivery", "at-least-once", "at-most-once")
}

func (f *settingsFlags) attachFlags(cmd *cobra.Command) {
	f.flagSet.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{clearableAnnotation: {}} })
	cmd.Flags().AddFlagSet(f.flagSet)
}

func (f *settingsFlags) hasChanges() (changed bool) {
	f.flagSet.VisitAll(func(flag *pflag.Flag) { changed = changed || flag.Changed })
	return changed
}

func (f *settingsFlags) assignIfSet[T any](flag string, target *T, value T) {
	if f.flagSet.Changed(flag) {
		*target = value
	}
}

// applyToOverride returns o with the flags applied. current is the job's effective definition.
func (f *settingsFlags) applyToOverride(o shardcron.Override, current job.Job) shardcron.Override {
	j := &f.values
	f.assignIfSet("cron", &o.Cron, &j.Cron)
	f.assignIfSet("time-zone", &o.TimeZone, &j.TimeZone)
	f.assignIfSet("shards", &o.Shards, &j.Shards)
	f.assignIfSet("shard-params", &o.ShardParams, &j.ShardParams)
	f.assignIfSet("param", &o.Param, &j.Param)
	f.assignIfSet("misfire", &o.Misfire, &j.Misfire)
	f.assignIfSet("timeout", &o.Timeout, &j.Timeout)
	f.assignIfSet("max-concurrent", &o.MaxConcurrent, &j.MaxConcurrent)
	f.assignIfSet("strategy", &o.Strategy, &j.Strategy)
	if retry := current.Retry; f.flagSet.Changed("retries") || f.flagSet.Changed("backoff") {
		if o.Retry == nil {
			o.RetryInherits = job.RetryFields{Max: true, Backoff: true, MaxBackoff: true}
		}
		f.assignIfSet("retries", &o.RetryInherits.Max, false)
		f.assignIfSet("backoff", &o.RetryInherits.Backoff, false)
		f.assignIfSet("retries", &retry.Max, j.Retry.Max)
		f.assignIfSet("backoff", &retry.Backoff, j.Retry.Backoff)
		o.Retry = &retry
	}
	if f.clearData || len(j.Data) > 0 {
		data := map[string]string{}
		if !f.clearData {
			maps.Copy(data, current.Data)
		}
		maps.Copy(data, j.Data)
		o.Data = &data
	}
	return o
}

func (f *settingsFlags) applyToJob(j job.Job) job.Job {
	o := f.applyToOverride(shardcron.Override{}, j)
	j = o.Apply(j)
	f.assignIfSet("handler", &j.Handler, f.values.Handler)
	f.assignIfSet("description", &j.Description, f.values.Description)
	f.assignIfSet("group", &j.Group, f.values.Group)
	f.assignIfSet("depends-on", &j.DependsOn, f.values.DependsOn)
	f.assignIfSet("wait-for", &j.WaitFor, f.values.WaitFor)
	if slices.Equal(j.WaitFor, []string{""}) {
		j.WaitFor = nil
	}
	if f.assignIfSet("pool", &j.Pool.Name, f.values.Pool.Name); j.Pool.Name == "" {
		j.Pool.Limit = 0
	}
	f.assignIfSet("pool-limit", &j.Pool.Limit, f.values.Pool.Limit)
	f.assignIfSet("broadcast", &j.Broadcast, f.values.Broadcast)
	f.assignIfSet("delivery", &j.Delivery, f.values.Delivery)
	f.assignIfSet("spread", &j.Spread, f.values.Spread)
	f.assignIfSet("ttl-after-finished", &j.TTLAfterFinished, f.values.TTLAfterFinished)
	f.assignIfSet("deadline", &j.Deadline, f.values.Deadline)
	f.assignIfSet("takeover-delay", &j.TakeoverDelay, f.values.TakeoverDelay)
	f.assignIfSet("resolve-on-success", &j.ResolveOnSuccess, f.values.ResolveOnSuccess)
	f.assignIfSet("selector", &j.Selector, f.values.Selector)
	return j
}

// validate rejects values that the library would silently replace with a default.
func (f *settingsFlags) validate() error {
	if f.flagSet.Changed("shards") && f.values.Shards < 1 {
		return newUsageError("--shards must be at least 1; to stop a job, pause it")
	}
	if f.flagSet.Changed("pool-limit") && f.values.Pool.Limit < 1 {
		return newUsageError("--pool-limit must be at least 1, got %d; to leave the pool, pass --pool \"\"", f.values.Pool.Limit)
	}
	if err := job.CheckStrategy(f.values.Strategy); err != nil {
		return newUsageError("%w", err)
	}
	return nil
}
