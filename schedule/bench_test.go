package schedule_test

import (
	"testing"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/shardcron/shardcron/schedule"
)

// runNextBenchmark varies the argument of next over a year, so that no single result dominates.
func runNextBenchmark(b *testing.B, next func(time.Time) time.Time) {
	var times [1024]time.Time
	for i := range times {
		times[i] = mustParseTime(storedTime).Add(time.Duration(i) * 30_797 * time.Second)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		next(times[i%len(times)])
	}
}

func newRobfigParser() robfig.Parser {
	return robfig.NewParser(robfig.SecondOptional | robfig.Minute | robfig.Hour | robfig.Dom | robfig.Month | robfig.Dow | robfig.Descriptor)
}

// BenchmarkTestData cycles through the conformance cases that both libraries get right.
func BenchmarkTestData(b *testing.B) {
	var shardcronSchedules, robfigSchedules []robfig.Schedule
	var times []time.Time
	for _, c := range loadConformanceCases(b) {
		if len(c.Next) == 0 {
			continue
		}
		reference, err := newRobfigParser().Parse("CRON_TZ=" + c.Zone + " " + c.Expr)
		if err == nil && reference.Next(c.After).Equal(c.Next[0]) {
			shardcronSchedules = append(shardcronSchedules, mustParse(b, c.Expr, c.Zone))
			robfigSchedules = append(robfigSchedules, reference)
			times = append(times, c.After)
		}
	}
	newBenchmark := func(schedules []robfig.Schedule) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % len(times) {
				schedules[i].Next(times[i])
			}
		}
	}
	b.Run("shardcron", newBenchmark(shardcronSchedules))
	b.Run("robfig", newBenchmark(robfigSchedules))
}

func BenchmarkNext(b *testing.B) {
	for _, zoneName := range []string{"UTC", "Asia/Shanghai", "America/New_York"} {
		for _, c := range []struct{ name, expr string }{
			{"second", "* * * * * ?"},
			{"workdaySeconds", "* * * ? * MON-FRI"},
			{"minute", "* * * * *"},
			{"every", "@every 5s"},
			{"5min", "*/5 * * * *"},
			{"workdays", "0 30 9 ? * MON-FRI"},
			{"yearly", "0 0 1 1 *"},
			{"L", "0 0 12 L * ?"},
			{"LW", "0 0 12 LW * ?"},
			{"fifthFriday", "0 0 12 ? * FRI#5"},
		} {
			expr := "CRON_TZ=" + zoneName + " " + c.expr
			b.Run(zoneName+"/"+c.name+"/shardcron", func(b *testing.B) { runNextBenchmark(b, mustParse(b, expr, "").Next) })
			if reference, err := newRobfigParser().Parse(expr); err == nil {
				b.Run(zoneName+"/"+c.name+"/robfig", func(b *testing.B) { runNextBenchmark(b, reference.Next) })
			}
		}
	}
}

func runSpecBenchmarks(b *testing.B, run func(*testing.B, schedule.Spec)) {
	office := schedule.Calendar{Dates: []string{"2027-10-01"}, Weekdays: []string{"sat", "sun"}, Windows: []string{"22:00-06:00"}}
	oddSeconds := schedule.Calendar{Crons: []string{"1/2 * * * * ?"}}
	for _, c := range []struct {
		name string
		spec schedule.Spec
	}{
		{"cron", schedule.Spec{Cron: "* * * * * ?"}},
		{"interval", schedule.Spec{Every: time.Second}},
		{"cron+office", schedule.Spec{Cron: "* * * * * ?", Exclude: office}},
		{"interval+office", schedule.Spec{Every: time.Second, Exclude: office}},
		{"cron+oddSeconds", schedule.Spec{Cron: "* * * * * ?", Exclude: oddSeconds}},
		{"1001ms+oddSeconds", schedule.Spec{Every: 1001 * time.Millisecond, Exclude: oddSeconds}},
	} {
		c.spec.TimeZone = "America/New_York"
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, c.spec)
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	runSpecBenchmarks(b, func(b *testing.B, spec schedule.Spec) {
		for b.Loop() {
			if _, err := schedule.Compile(spec, time.Time{}, "settle"); err != nil {
				b.Fatal(err) // require would add its own cost to each iteration
			}
		}
	})
}

// BenchmarkTick measures a node's calls for each tick that is on time.
func BenchmarkTick(b *testing.B) {
	runSpecBenchmarks(b, func(b *testing.B, spec schedule.Spec) {
		table, at := mustCompile(b, spec), mustParseTime(storedTime)
		for b.Loop() {
			_, at = table.Between(at, table.Next(at))
		}
	})
}

func BenchmarkMissedYear(b *testing.B) {
	runSpecBenchmarks(b, func(b *testing.B, spec schedule.Spec) {
		table, after := mustCompile(b, spec), mustParseTime(storedTime)
		for b.Loop() {
			table.Between(after, after.AddDate(1, 0, 0))
		}
	})
}

func BenchmarkAllExcluded(b *testing.B) {
	for _, spec := range newAllExcludedSpecs() {
		b.Run("", func(b *testing.B) { runNextBenchmark(b, mustCompile(b, spec).Next) })
	}
}
