package cli

import (
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestApplyToOverride_LeavesOtherRetrySettingsToTheCode(t *testing.T) {
	declared, override := job.Job{Retry: job.Retry{Max: 1, Backoff: time.Second}}, job.Override{}
	applyFlag := func(flag string) {
		var flags settingsFlags
		cmd := &cobra.Command{}
		flags.addOverrideFlags(cmd)
		require.NoError(t, cmd.ParseFlags([]string{flag}))
		override = flags.applyToOverride(override, override.Apply(declared))
	}
	applyFlag("--retries=5")
	require.Equal(t, job.Retry{Max: 5, Backoff: time.Second}, *override.Retry, "what a release without RetryInherits reads")
	declared.Retry.Backoff = time.Minute
	require.Equal(t, job.Retry{Max: 5, Backoff: time.Minute}, override.Apply(declared).Retry)
	applyFlag("--backoff=2s")
	declared.Retry.MaxBackoff = time.Hour
	require.Equal(t, job.Retry{Max: 5, Backoff: 2 * time.Second, MaxBackoff: time.Hour}, override.Apply(declared).Retry)
}
