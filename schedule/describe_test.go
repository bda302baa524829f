package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

func TestCron_Describe(t *testing.T) {
	for expr, expected := range map[string]string{
		"* * * * * ?":             "Every second",
		"0/5 * * * * ?":           "Every 5 seconds",
		"30 * * * * ?":            "At second 30 of every minute",
		"0/10 0-4 * * * ?":        "Every 10 seconds of minutes 0 to 4 of every hour",
		"*/7 * * * *":             "At minutes 0 to 56 in steps of 7 of every hour",
		"0 5 * * * ?":             "At minute 5 of every hour",
		"@hourly":                 "Every hour",
		"0 */2 * * *":             "Every 2 hours",
		"*/15 9-17 * * 1-5":       "Every 15 minutes from 09:00 to 17:59 on Monday to Friday",
		"0 0 22-4/2 * * ?":        "At 00:00, 02:00, 04:00 and 22:00 every day",
		"@yearly":                 "At 00:00 on day 1 of January",
		"0 9 13 7 5":              "At 09:00 on day 13 of the month and also on Friday, all in July",
		"0 9 1-31 * 5":            "At 09:00 every day",
		"0 0 9 ? NOV-FEB 1,7":     "At 09:00 on Saturday and Sunday in January, February, November and December",
		"15 0 9 ? * 6#3 2030":     "At 09:00:15 on the third Friday of the month in 2030",
		"0 0 9 ? 3 SUNL":          "At 09:00 on the last Sunday of March",
		"0 0 9 15W,L-1,LW * ?":    "At 09:00 on the weekday nearest day 15, the second-to-last day and the last weekday of the month",
		"0 0 9 L-21W * ? 2030/50": "At 09:00 on the weekday nearest the 22nd-to-last day of the month in 2030, 2080, 2130 and 2180",
	} {
		require.Equal(t, expected+" (UTC)", mustParse(t, expr, "").Describe(), expr)
	}
}

func TestTimetable_Describe(t *testing.T) {
	for expected, spec := range map[string]schedule.Spec{
		"Every hour":                              {Every: time.Hour},
		"Every 1 hour and 30 minutes":             {Cron: "@every 90m"},
		"Once at 2027-01-01 08:00:00 (GMT+08:00)": {At: mustParseTime(storedTime), TimeZone: "GMT+8"},
		"Every 7 days, from 2027-01-07 00:00:00, until 2027-01-21 00:00:00 (UTC)": {Every: 168 * time.Hour, Count: 3},
		"Every minute, except on Sunday; on 2027-10-01; on 25 December each year; from 22:00 to 06:00; " +
			"every second on the last day of the month (UTC)": {Cron: "* * * * *", Exclude: schedule.Calendar{
			Dates: []string{"2027-10-01"}, Yearly: []string{"12-25"}, Weekdays: []string{"sun"},
			Windows: []string{"22:00-06:00"}, Crons: []string{"* * * L * ?"},
		}},
	} {
		require.Equal(t, expected, mustCompile(t, spec).Describe())
	}
}
