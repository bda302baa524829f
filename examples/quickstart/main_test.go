package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunDemo_ShowsShardMove(t *testing.T) {
	var out strings.Builder
	require.NoError(t, runDemo(t.Context(), &out), "%s", &out)
	before, after, _ := strings.Cut(out.String(), "node-b shuts down")
	for _, expected := range []string{"Beijing on", "Shanghai on", "Guangzhou on", "on node-a", "on node-b", "on node-c"} {
		require.Contains(t, before, expected)
	}
	require.Contains(t, after, "moved from node-b to")
}
