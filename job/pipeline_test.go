package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckDependencyCycle_FollowsBothFields(t *testing.T) {
	upstreams := map[string]string{"a": "root b", "b": "c", "c": "root a", "tail": "a", "child": "root"}
	listUpstreams := func(name string) []string { return strings.Fields(upstreams[name]) }
	require.EqualError(t, CheckDependencyCycle("a", listUpstreams), `job "a": WaitFor "b": forms a cycle: a → b → c → a`)
	require.EqualError(t, CheckDependencyCycle("b", listUpstreams), `job "b": DependsOn "c": forms a cycle: b → c → a → b`)
	require.NoError(t, CheckDependencyCycle("tail", listUpstreams))

	ordered, isOnCycle := SortByDependency([]string{"tail", "child", "a", "b", "c", "root"}, listUpstreams)
	require.Equal(t, []string{"root", "c", "b", "a", "tail", "child"}, ordered)
	require.Equal(t, map[string]bool{"c": true}, isOnCycle)
}

func TestValidate_RejectsPipelineSettings(t *testing.T) {
	for expected, j := range map[string]Job{
		`WaitFor "u": requires DependsOn`:             {WaitFor: []string{"u"}},
		`WaitFor "j": a job cannot wait for itself`:   {DependsOn: "p", WaitFor: []string{"j"}},
		`WaitFor "p": is named twice`:                 {DependsOn: "p", WaitFor: []string{"p"}},
		`Pool.Limit "0": must be at least 1`:          {Pool: Pool{Name: "db"}},
		`Pool.Name "": is required`:                   {Pool: Pool{Limit: 1}},
		`Shards "4": cannot be used with Broadcast`:   {Broadcast: true, Shards: 4},
		`Strategy "x": cannot be used with Broadcast`: {Broadcast: true, Strategy: "x"},
	} {
		j.Name = "j"
		require.ErrorContains(t, j.Validate(), expected)
	}
}
