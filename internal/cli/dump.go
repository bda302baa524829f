package cli

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// maxDumpBytes is etcd's default quota.
const maxDumpBytes = 2 << 30

func (a *app) newDumpCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Write the namespace as JSON",
		Long: `Write the namespace as JSON, at one revision: jobs, overrides, pauses, each shard's
progress, checkpoints and pending requests. Nodes may be running.`,
		Example: "  shardcron dump --namespace billing --output billing.json",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, _ []string) error {
			var dump bytes.Buffer
			summary, err := client.Dump(ctx, jsonEscaper{&dump})
			if err != nil {
				return err
			}
			if output == "" {
				a.stdout.writeRaw(dump.String())
				a.stderr.printLinef("Dumped %s.", formatDumpSummary(summary))
				return nil
			}
			if err := writeNewFile(output, dump.Bytes()); err != nil {
				return err
			}
			return a.printChange(summary, "Dumped %s to %s.", formatDumpSummary(summary), output)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a new `file` instead of standard output")
	return cmd
}

func (a *app) newRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Write a dump into an empty namespace",
		Long: `Write a dump into a namespace that is empty and has no node. FILE may be - for standard
input. What the shards may have run since the dump is run again, marked as recovered.
If it is interrupted, run it again with the same dump.`,
		Example: "  shardcron restore billing.json --endpoints new-etcd:2379 --namespace billing",
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, args []string) error {
			_, dump, err := a.readTextInput(args[0], maxDumpBytes)
			if err != nil {
				return err
			}
			summary, err := client.Restore(ctx, bytes.NewReader(dump))
			if err != nil {
				return err
			}
			return a.printChange(summary, "Restored %s, as of %s, into namespace %q.",
				formatDumpSummary(summary), formatLocalTime(summary.Time), a.cluster.namespace)
		}),
	}
}

func formatDumpSummary(s shardcron.DumpSummary) string {
	return fmt.Sprintf("%s, %s and %s of namespace %q", textfmt.FormatCount(s.Jobs, "job"), textfmt.FormatCount(s.Requests, "request"),
		textfmt.FormatCount(s.Checkpoints, "checkpoint"), s.Namespace)
}
