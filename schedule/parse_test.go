package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/schedule"
)

func TestParse_EquivalentExpressions(t *testing.T) {
	for _, expressions := range [][]string{
		{"0 0,30 9 * * ?", " 0\t0,30  9 * * ?\r\n", "０　0，30　9 ＊ * ？", "\ufeff0\u00a00/30 9 ? * *\u200b", "0 */30 9 * * *"},
		{"0 0 9 ? * 2-6", "0 0 9 * * mon-fri", "0 0 9 ? * Monday-Friday *"},
		{"0 0 9 ? * 2,4,6", "0 0 9 ? * MON-FRI/2"},
		{"0 0 9 ? * 1,3,5,7", "0 0 9 * * */2"},
		{"0 0 9 ? * 6#3", "0 0 9 * * fri#3"},
		{"0 40 5 * * ?", "0 40 5 * * 1-7", "0 40 5 * * 1,2,3,4,5,6,7"},
		{"0 0 9 ? * 7", "0 0 9 ? * l"},
		{"0 0 22,0,2,4 L * ?", "0 0 22-4/2 L * *"},
		{"0 9 * * 0,5,6", "0 9 * * 5-7", "0 9 * * fri-sun"},
		{"0 9 * * 0,1", "0 9 * * 7-1"},
		{"0 0 * * 0", "@weekly", "@WEEKLY", "*/60 0 * * 7"},
		{"CRON_TZ=Asia/Tokyo 0 9 * * *", "TZ=Asia/Tokyo\t0 9 * * *"},
	} {
		expected := mustParse(t, expressions[0], "")
		for _, expr := range expressions[1:] {
			require.Equal(t, expected, mustParse(t, expr, ""), expr)
		}
	}
}

func TestParse_ErrorNamesCause(t *testing.T) {
	for _, c := range []struct{ expr, expected string }{
		{"", "has no fields"},
		{"TZ=UTC", "has no fields"},
		{"CRON_TZ= 0 9 * * *", "needs a zone"},
		{"CRON_TZ=Mars/Olympus 0 9 * * *", `unknown time zone "Mars/Olympus"`},
		{"0 0 12", "but has 3"},
		{"0 0/5 * * *？", `a space is missing in "*?": write "* ?"`},
		{"0 0 12 ?* MON", `write "? *"`},
		{"0 0 12 ** ?", `write "* *"`},
		{"0 0, 30 9 * *", "a comma needs a value on each side"},
		{"0 0,,30 9 * * ?", `minute field "0,,30"`},
		{"0 0/5 * * ?", "Quartz with a field missing"},
		{"0 0 L * *", "need Quartz's six fields"},
		{"0 0 12 * * 1", "Sunday (write SUN) in Quartz but Monday (write MON) in robfig"},
		{"0 0 12 * * 1-5", "(write SUN-THU) in Quartz but Monday to Friday (write MON-FRI)"},
		{"0 0 12 * * 0", "an error in Quartz but Sunday (write SUN)"},
		{"0 0 12 * * 7", "Saturday (write SAT) in Quartz"},
		{"0 0 12 * * 6#3", "(write FRI#3) in Quartz but the third Saturday of the month (write SAT#3)"},
		{"0 0 12 * * 6L", "(write FRIL)"},
		{"0 0 12 * * 9", "9 is outside 1 to 7"},
		{"0 0 12 15 * MON", "write ? in one of them"},
		{"0 0 12 ? * ?", "both ?"},
		{"0 0 12 * * * 2030", "needs ?"},
		{"0 0 */2 * MON", "both in one cron and either in another"},
		{"0 0 ? * * ?", `hour field "?": ? stands alone`},
		{"0 0/60 * * * ?", `minute field "0/60": the step must be at most 59`},
		{"*/0 * * * * ?", `second field "*/0"`},
		{"0 0 99 * * ?", `hour field "99": 99 is outside 0 to 23`},
		{"0 5x * * * ?", `minute field "5X"`},
		{"0 +5 * * * ?", `minute field "+5"`},
		{"0 *-5 * * * ?", `minute field "*-5"`},
		{"0 1-2-3 * * * ?", "one - between"},
		{"0 0 0 ? * MONKEY", `day-of-week field "MONKEY"`},
		{"0 0 0 ? * 2,6#3", "single weekday"},
		{"0 0 0 ? * 6L,2", "single weekday"},
		{"0 0 0 ? * 6#3,2#1", "# takes one number"},
		{"0 0 0 1-5W * ?", "W follows a single day"},
		{"0 0 0 L-31 * ?", "at most 30"},
		{"0 0 0 * * ? 2039-2022", `year field "2039-2022": the range runs backwards`},
		{"0 0 12 * * 1-7/2", "in Quartz but"},
		{"45 3 ? * fri *", `AWS's form (minute first, year last); add the seconds: write "0 45 3 ? * FRI *"`},
		{"cron(0/10 8 L * ? 2031)", `write "0 0/10 8 L * ? 2031"`},
		{"rate(2 hours)", "AWS's form of an interval"},
		{"H/15 * * * *", "Jenkins"},
		{"0 H(0-7) * * THU", "Jenkins"},
		{"0~30 4 * * *", "random value"},
		{"@reboot", "none of @yearly"},
		{"@daily 5", "nothing may follow"},
		{"@every 1d", "168h"},
		{"@every -5s", "at least 10ms"},
		{"@every 10500us", "whole number of milliseconds"},
		{strings.Repeat("1,", 1<<20) + "1 * * * *", "the limit is 2048"},
	} {
		cron, err := schedule.Parse(c.expr, nil)
		require.ErrorContains(t, err, c.expected, "%.40q", c.expr)
		require.LessOrEqual(t, len(err.Error()), 400, "%.40q", c.expr)
		require.Nil(t, cron)
	}
}

func TestListNotes_NamesOtherMeaning(t *testing.T) {
	for expr, expected := range map[string]string{
		"0 5 8 ? * 2-6": `day-of-week field "2-6" is Monday to Friday (write MON-FRI), as in Quartz; ` +
			"Spring reads these numbers as Tuesday to Saturday (write TUE-SAT)",
		"TZ=UTC 0 5 8 ? * 6l 2031": "(write FRIL), as in Quartz",
		"0 1,23-3/2 * * *":         `hour range "23-3/2" wraps around here, but cronie never fires`,
		"0 0 * nov-feb *":          `month range "nov-feb"`,
		"0 0 * * 6-1":              `day-of-week range "6-1"`,
	} {
		actual := schedule.ListNotes(expr)
		require.Len(t, actual, 1, expr)
		require.Contains(t, actual[0], expected)
	}
	for _, expr := range []string{
		"0 5 8 ? * MON-FRI", "0 5 8 ? * 1-7", "0 5 8 ? * FRI#3", "0 5 22-2 1 * ?", "0 0 * * 5-0", "0 0 * * 5-7", "0 0 * * 7",
		"*/5 0-23 * * 1-5", "@daily", "@every 1h", "0 0 0 ? * 9", "",
	} {
		require.Empty(t, schedule.ListNotes(expr), expr)
	}
}

func TestLoadZone(t *testing.T) {
	for name, expected := range map[string]time.Duration{
		"": 0, "utc": 0, "GMT": 0, "Asia/Shanghai\r\n": 8 * time.Hour, "GMT+08:00": 8 * time.Hour, "GMT＋8": 8 * time.Hour,
		"UTC+0545": 345 * time.Minute, "GMT-00:30": -30 * time.Minute, "Etc/GMT+5": -5 * time.Hour,
	} {
		_, actual := time.Unix(1.8e9, 0).In(mustLoadZone(t, name)).Zone()
		require.Equal(t, int(expected.Seconds()), actual, name)
	}
	for _, name := range []string{"Local", "localtime", "posixrules", "Asia", "Asia/Beijing", "asia/shanghai", "CST", "GMT+19", "GMT+8:60", "../UTC"} {
		_, err := schedule.LoadZone(name)
		require.ErrorContains(t, err, name)
	}
}

func FuzzParse(f *testing.F) {
	for i, c := range loadConformanceCases(f) {
		if i%8 == 0 {
			f.Add(c.Expr, int64(1.8e12))
		}
	}
	f.Add("CRON_TZ=Australia/Lord_Howe @every 1h", int64(-1))
	f.Add("0 0 12 * * 6#3", int64(0))
	newYork := mustLoadZone(f, "America/New_York")
	f.Fuzz(func(t *testing.T, expr string, ms int64) {
		cron, err := schedule.Parse(expr, newYork)
		if err != nil {
			return
		}
		after := time.UnixMilli(ms)
		next := cron.Next(after)
		require.NotEmpty(t, cron.Describe())
		require.NotContains(t, schedule.ListNotes(expr), "")
		if !next.IsZero() {
			require.True(t, next.After(after), "Next(%v) = %v", after, next)
			requireSameInstant(t, next, cron.Next(next.Add(-1)))
		}
	})
}
