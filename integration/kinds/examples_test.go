//go:build unix

package kinds

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestExamples_PrintExpectedOutput(t *testing.T) {
	expectedPatterns := map[string][]string{
		"dataflow":      {`shard 0 sent 100 invoices, up to number 1000`, `shard 1 sent 100 invoices, up to number 999`},
		"script-http":   {`settle succeeded: settled Beijing`, `(?s)settled Shanghai.*notify succeeded: got POST with the key notify/`},
		"hooks":         {`(?s)^ledger opened\n(settling \w+\n){3}.*shard 2 succeeded\nledger closed\n`, `(?s)(settling \w+\n){3}.*report sent`},
		"pipeline":      {`(?s)orders failed\nusage succeeded\ninvoices blocked\n  repair: shardcron rerun orders \S+ --failed\nreport blocked\n.*report: invoiced 4000 cents\n$`},
		"fan-out":       {`(?s)^found 5 files\n(shard \d: \d+ words\n){3}total: 15 words\n$`},
		"delayed-tasks": {`^order-1 is placed: enqueued\norder-1 is paid: cancelled\norder-2 is placed.*\norder-2 is due.*\norder-2 expired on attempt 2: restocked 3 chairs\n$`},
		"fencing":       {`(?s)first owner writes under fence \d+: committed.*second owner writes under fence \d+: committed.*late under fence \d+: rejected`},
	}
	binDirectory := t.TempDir()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binDirectory)
	for name := range expectedPatterns {
		build.Args = append(build.Args, "../../examples/"+name)
	}
	buildOutput, err := build.CombinedOutput()
	require.NoError(t, err, "%s", buildOutput)
	for name, patterns := range expectedPatterns {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
			defer cancel()
			example := exec.CommandContext(ctx, filepath.Join(binDirectory, name))
			example.Stderr = testutil.NewLogBuffer(t, "standard error")
			output, err := example.Output()
			require.NoError(t, err, "%s", output)
			for _, pattern := range patterns {
				require.Regexp(t, pattern, string(output))
			}
		})
	}
}
