package job_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestValidate_NamesFieldValueAndRule(t *testing.T) {
	newDailyTriggers := func(names ...string) (triggers []job.Trigger) {
		for _, name := range names {
			triggers = append(triggers, job.Trigger{Name: name, Cron: "@daily"})
		}
		return triggers
	}
	for expected, j := range map[string]job.Job{
		`Name "": is required`:                  {},
		`Name " j": must not start or end`:      {Name: " j"},
		`Name "a\nb": must not contain control`: {Name: "a\nb"},
		`is 201 bytes long; the limit is 200`:   {Name: strings.Repeat("n", 201)},
		`Cron "0 61 * * * ?"`:                   {Name: "j", Cron: "0 61 * * * ?"},
		`TimeZone "Mars/Olympus"`:               {Name: "j", Cron: "@daily", TimeZone: "Mars/Olympus"},
		`Shards "-1": must be from 1 to 1024`:   {Name: "j", Shards: -1},
		`Shards "1025": must be from 1`:         {Name: "j", Shards: 1025},
		`job "j": ShardParams "0=a,3=b": shard 3 does not exist (Shards is 3, so 0 to 2)`: {Name: "j", Shards: 3, ShardParams: "0=a,3=b"},
		`shard 0 is given twice`:             {Name: "j", Shards: 2, ShardParams: "0=a,0=b"},
		`"Beijing" is not a shard number`:    {Name: "j", ShardParams: "Beijing"},
		`"0=a，1=b": entries must be separ`:   {Name: "j", Shards: 2, ShardParams: "0=a，1=b"},
		`"0=a; 1=b": entries must be separ`:  {Name: "j", Shards: 2, ShardParams: "0=a; 1=b"},
		`Param "\xff": must be valid UTF-8`:  {Name: "j", Param: "\xff"},
		`may take 65536 bytes`:               {Name: "j", Param: strings.Repeat("p", 64<<10)},
		`Timeout "-1s": must not be negativ`: {Name: "j", Timeout: -time.Second},
		`Misfire "7"`:                        {Name: "j", Misfire: 7},
		`cannot depend on itself`:            {Name: "j", DependsOn: "j"},
		`Triggers[0].Name "default": is use`: {Name: "j", Cron: "@daily", Triggers: newDailyTriggers("default")},
		`Triggers[1].Name "": is required`:   {Name: "j", Triggers: newDailyTriggers("a", "")},
		`Triggers[0].Every "1ms"`:            {Name: "j", Triggers: []job.Trigger{{Name: "t", Every: time.Millisecond}}},
		`Triggers[0].At`:                     {Name: "j", Triggers: []job.Trigger{{Name: "t", At: time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC)}}},
		`Triggers[0].End`:                    {Name: "j", Triggers: []job.Trigger{{Name: "t", Cron: "@daily", End: time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC)}}},
		`Shards × triggers may be 2048`:      {Name: "j", Shards: 1000, Triggers: newDailyTriggers("a", "b", "c")},
	} {
		err := j.Validate()
		require.ErrorAs(t, err, new(*job.FieldError))
		require.ErrorContains(t, err, expected)
	}
}

func TestValidate_ReportsAllErrors(t *testing.T) {
	j := job.Job{Cron: "nonsense", ShardParams: "5=x", Timeout: -1}
	err := j.Validate()
	require.Error(t, err)
	require.Equal(t, 4, strings.Count(err.Error(), `job "": `), err)
}

func TestParams_ParsesShardParams(t *testing.T) {
	for text, expected := range map[string][]string{
		"0=Beijing,1=Shanghai,2=Guangzhou": {"Beijing", "Shanghai", "Guangzhou"},
		" 0 = New York ,\r\n2=a=b , ":      {"New York", "", "a=b"},
		"1=北京，朝阳":                          {"", "北京，朝阳", ""},
		" ":                                nil,
	} {
		j := job.Job{Name: "j", Shards: 3, ShardParams: text}
		require.NoError(t, j.Validate())
		require.Equal(t, expected, j.Params(), text)
	}
}

func FuzzShardParams(f *testing.F) {
	f.Add("0=a, 1=b,", 2)
	f.Add("0=a，1=b", 3)
	f.Fuzz(func(t *testing.T, text string, shards int) {
		j := job.Job{Name: "j", Shards: shards, ShardParams: text}
		if j.Validate() != nil {
			return
		}
		for _, param := range j.Params() {
			require.Contains(t, text, param)
			require.NotContains(t, param, ",")
			require.Equal(t, strings.TrimSpace(param), param)
		}
	})
}

func TestRetryWait_DoublesUpToMaxBackoff(t *testing.T) {
	for attempt, expected := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1 << 30: time.Minute} {
		require.Equal(t, expected, job.Retry{}.Wait(attempt), "attempt %d", attempt)
	}
}

func TestFormatShardParams_RoundTripsAnyText(t *testing.T) {
	expected := []string{`{"a":1,"b":2}`, "", " 1=x, 2=y ", "北京，1=上海\n<\\>", "[", "null"}
	j := job.Job{Name: "j", Shards: len(expected), ShardParams: job.FormatShardParams(expected...)}
	require.NoError(t, j.Validate())
	require.Equal(t, expected, j.Params())
}

func TestValidate_RejectsInvalidShardParamList(t *testing.T) {
	const syntaxRule = "must be a JSON array of strings"
	for text, expected := range map[string]string{
		`["a"]`: "(it has 1, and Shards is 2)", `["a","b","c"]`: "(it has 3, and Shards is 2)", job.FormatShardParams(): "(it has 0,",
		`["a",null]`: syntaxRule, `["a",1]`: syntaxRule, `[a,b]`: syntaxRule, `["a","b"] x`: syntaxRule, `["a","\ud800"]`: syntaxRule,
		job.FormatShardParams("a", "\xff"): "must be valid UTF-8",
		`0={"a":1,"b":2}`:                  "for parameters with commas, use a list",
	} {
		j := job.Job{Name: "j", Shards: 2, ShardParams: text}
		require.ErrorContains(t, j.Validate(), expected, text)
	}
}
