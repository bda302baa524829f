package format

import (
	"context"
	"time"

	"github.com/shardcron/shardcron"
)

const (
	// tickCount is the number of ticks of most jobs. They are a second apart, and in the past when the sample is loaded.
	tickCount   = 5
	inFarFuture = "0 0 0 1 1 ? 2099"
)

func newMainTierLabels() map[string]string { return map[string]string{"tier": "main"} }

func newTickTriggers(start time.Time, count int) []shardcron.Trigger {
	return []shardcron.Trigger{{Name: "tick", Every: time.Second, Start: start, Count: count}}
}

// listDeclaredJobs returns the jobs of the sample's build. Their fields must match the stored digests.
func listDeclaredJobs(start time.Time) []shardcron.Job {
	farFuture := time.Date(2099, 6, 1, 0, 0, 0, 0, time.UTC)
	calendar := shardcron.Calendar{
		Dates: []string{"2099-12-24"}, Yearly: []string{"12-25"}, Weekdays: []string{"sun"},
		Windows: []string{"22:00-23:00"}, Crons: []string{"* 3 * * *"},
	}
	newTickJob := func(name string, shardCount int, selector map[string]string) shardcron.Job {
		triggers := newTickTriggers(start, tickCount)
		return shardcron.Job{Name: name, Shards: shardCount, Triggers: triggers, Misfire: shardcron.MisfireAll, Selector: selector}
	}
	mainTier := newMainTierLabels()
	plain, hooked, retrying := newTickJob("plain", 2, mainTier), newTickJob("hooked", 2, mainTier), newTickJob("retrying", 1, mainTier)
	plain.Description = "Ünïcode & <markup>"
	plain.Group = "books"
	plain.Cron = inFarFuture
	plain.TimeZone = "Asia/Shanghai"
	plain.Exclude = calendar
	plain.ShardParams = "0=north,1=south"
	plain.Param = "ledger"
	plain.Data = map[string]string{"currency": "CNY"}
	plain.Strategy = shardcron.RoundRobin
	plain.Spread = time.Millisecond
	plain.MisfireThreshold = time.Minute
	plain.MaxRecoveries = 5
	plain.Timeout = time.Hour
	plain.MaxConcurrent = 8
	plain.Triggers = append(plain.Triggers, shardcron.Trigger{Name: "once", At: farFuture},
		shardcron.Trigger{
			Name: "june", Cron: "0 12 * * *", TimeZone: "Europe/Paris", Start: farFuture, End: farFuture.AddDate(0, 1, 0),
			Exclude: calendar, Data: map[string]string{"month": "6"},
		})
	hooked.Before = func(context.Context, shardcron.Run) error { return nil }
	hooked.After = func(context.Context, shardcron.Run, []shardcron.Result) error { return nil }
	retrying.Retry = shardcron.Retry{Max: 1, Backoff: 15 * time.Second, MaxBackoff: time.Minute}
	once, coalesced, resharded := newTickJob("once", 2, mainTier), newTickJob("folded", 1, mainTier), newTickJob("resplit", 3, nil)
	once.Delivery = shardcron.AtMostOnce
	coalesced.Misfire = shardcron.MisfireCoalesce
	resharded.Misfire = shardcron.MisfireCoalesce
	return []shardcron.Job{
		plain, hooked, retrying, once, coalesced, resharded,
		newTickJob("recalled", 2, mainTier), newTickJob("cut", 2, mainTier), newTickJob("paused", 2, mainTier),
		newTickJob("recovered", 3, nil),
		{Name: "abandoned", Shards: 3, Triggers: newTickTriggers(start, 1), Delivery: shardcron.AtMostOnce},
		{Name: "dependent", DependsOn: "hooked", Selector: mainTier},
		{Name: "overridden", Selector: mainTier},
		{Name: "troubled", Strategy: "unheard-of", Selector: mainTier},
		{Name: "handler", Handler: "stored"},
	}
}

// listStoredJobs returns the jobs that were created through the Client.
func listStoredJobs(start time.Time) []shardcron.Job {
	mainTier := newMainTierLabels()
	return []shardcron.Job{
		{Name: "retired", Handler: "stored", Triggers: newTickTriggers(start, tickCount), Misfire: shardcron.MisfireAll, Selector: mainTier},
		{Name: "asked/50%", Handler: "stored", Shards: 2, Selector: mainTier},
		{Name: "deleted", Handler: "stored", Selector: mainTier},
	}
}

func newFullOverride() shardcron.Override {
	return shardcron.Override{
		Cron: new(inFarFuture), TimeZone: new("UTC"), Triggers: &[]shardcron.Trigger{{Name: "more", Cron: inFarFuture}},
		Shards: new(2), ShardParams: new("1=b"), Param: new("p"), Data: &map[string]string{"k": "v"},
		Misfire: new(shardcron.MisfireSkip), Timeout: new(time.Minute), Retry: &shardcron.Retry{Max: 2},
		MaxConcurrent: new(1), Strategy: new(shardcron.Odevity),
	}
}
