package inputparse

import (
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func loadZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	require.NoError(t, err)
	return zone
}

func TestParseTime_FormatsAndErrors(t *testing.T) {
	now := time.Date(2027, 3, 29, 0, 30, 0, 0, loadZone(t, "Europe/Paris")) // the day after daylight saving started
	for text, expected := range map[string]string{
		"now":                          "2027-03-28T22:30:00Z",
		"2027-03-01":                   "2027-02-28T23:00:00Z",
		" 2027/3/1   9:30 ":            "2027-03-01T08:30:00Z",
		"2027-03-01T09:30:00.25Z":      "2027-03-01T09:30:00.25Z",
		"2027-03-01 09:30:00 UTC":      "2027-03-01T09:30:00Z",
		"2027-03-01 09:30 +0800":       "2027-03-01T01:30:00Z",
		"2027-03-01T09:30:00-05:00":    "2027-03-01T14:30:00Z",
		"Yesterday":                    "2027-03-27T23:00:00Z",
		"yesterday 22:00":              "2027-03-28T20:00:00Z",
		"today 09:00 UTC":              "2027-03-28T09:00:00Z",
		"tomorrow":                     "2027-03-29T22:00:00Z",
		"1d12h ago":                    "2027-03-27T10:30:00Z",
		"2 hours ago":                  "2027-03-28T20:30:00Z",
		"in 90m":                       "2027-03-29T00:00:00Z",
		"2027-10-31 02:30 +01:00":      "2027-10-31T01:30:00Z",
		"2027-10-31 02:30":             `happens twice in Europe/Paris; write "2027-10-31 02:30:00 +02:00" or "2027-10-31 02:30:00 +01:00"`,
		"2027-03-28 02:30":             "does not exist in Europe/Paris",
		"2027-02-30":                   "is not a valid date",
		"2027-03-01 24:30":             "is not a valid date",
		"2027-03-01 09:30 +99:00":      "has an invalid UTC offset",
		"03/01/2027":                   "could have the day or the month first",
		"09:30":                        "could be on any day",
		"2h":                           "could be past or future",
		"in 2h ago":                    "is not a time",
		"1M ago":                       "is not a time",
		"-2h":                          "is not a time",
		"2027-03-01 09:30 CST":         "is not a time",
		"99999999999999999999999d ago": "is not a time",
		"":                             "is not a time",
	} {
		instant, err := ParseTime(text, now, false)
		actual := instant.UTC().Format(time.RFC3339Nano)
		if err != nil {
			actual = err.Error()
		}
		require.Regexp(t, "^"+regexp.QuoteMeta(expected), actual, text)
	}
}

func TestParseTime_SkippedMidnight(t *testing.T) {
	now := time.Date(2018, 11, 4, 12, 0, 0, 0, loadZone(t, "America/Sao_Paulo"))
	start, _ := ParseTime("2018-11-04", now, false)
	end, _ := ParseTime("2018-11-03", now, true)
	require.Equal(t, "2018-11-03 23:59:59.999 -03:00", FormatTime(end))
	require.Equal(t, "2018-11-04 01:00:00 -02:00", FormatTime(start))
}

func TestFormatTime_RoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zones := []*time.Location{time.UTC, loadZone(t, "Europe/London"), loadZone(t, "Asia/Kathmandu"), loadZone(t, "America/St_Johns")}
	for range 2000 {
		instant := time.UnixMilli(1e12 + random.Int64N(2e12)).In(zones[random.IntN(len(zones))])
		actual, err := ParseTime(FormatTime(instant), time.Now().In(zones[random.IntN(len(zones))]), true)
		require.NoError(t, err, FormatTime(instant))
		require.WithinDuration(t, instant, actual, 0)
	}
}

func TestParseFixedTime_RejectsRelativeAndAmbiguousTimes(t *testing.T) {
	for text, expected := range map[string]string{
		"tomorrow 09:00":   "must be a time such as",
		"in 2h":            "must be a time such as",
		"2027-11-07 01:30": "happens twice in America/New_York",
	} {
		_, err := ParseFixedTime(text, loadZone(t, "America/New_York"), false)
		require.Error(t, err, text)
		require.Regexp(t, "^"+regexp.QuoteMeta(expected), err.Error(), text)
	}
}
