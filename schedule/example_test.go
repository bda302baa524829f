package schedule_test

import (
	"fmt"
	"time"

	"github.com/shardcron/shardcron/schedule"
)

func ExampleParse() {
	cron, err := schedule.Parse("0 15 10 ? * FRIL", time.UTC)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cron.Describe())
	fmt.Println(cron.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)))
	// Output:
	// At 10:15 on the last Friday of the month (UTC)
	// 2027-01-29 10:15:00 +0000 UTC
}

func ExampleCompile() {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	table, err := schedule.Compile(schedule.Spec{
		Cron:     "@daily",
		TimeZone: "Asia/Shanghai",
		Exclude:  schedule.Calendar{Weekdays: []string{"sat", "sun"}},
		Spread:   time.Minute,
	}, now, "settle")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(table.Describe())
	fmt.Println(table.Between(now, now.AddDate(0, 0, 14)))
	// Output:
	// At 00:00 every day, except on Saturday and Sunday (Asia/Shanghai), starting 29 seconds and 6 milliseconds later
	// 10 2027-01-15 00:00:00 +0800 CST
}
