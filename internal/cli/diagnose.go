package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/internal/util/textfmt"
	"github.com/shardcron/shardcron/sharding/status"
)

func (a *app) newWhyCommand() *cobra.Command {
	return a.newJobCommand(&cobra.Command{
		Use:     "why JOB",
		Short:   "Explain why a job is or is not running, and suggest a fix",
		Long:    "Explain why a job is or is not running, and suggest a fix. The exit code is 4\nif there is a fault.",
		Example: "  shardcron why settle",
	}, func(ctx context.Context, client *shardcron.Client, args []string) error {
		explanation, err := client.Why(ctx, args[0])
		if err != nil {
			return err
		}
		if !a.jsonOutput {
			addSuggestedCommands(explanation)
		}
		return a.printFindings(explanation, explanation.Findings, explanation.Job+": "+explanation.Summary)
	})
}

// addSuggestedCommands appends each suggested command to the advice of the first finding that it applies to.
func addSuggestedCommands(explanation *shardcron.Explanation) {
	isSuggested := map[string]bool{}
	for i, f := range explanation.Findings {
		if command := suggestCommand(f, textfmt.QuoteShellArg(explanation.Job)); command != "" && !isSuggested[command] {
			isSuggested[command] = true
			explanation.Findings[i].Advice = strings.TrimSpace(f.Advice + " See: shardcron " + command)
		}
	}
}

// suggestCommand returns the subcommand that helps to act on finding f, or "".
func suggestCommand(f shardcron.Finding, name string) string {
	if f.Severity == status.Fine {
		return ""
	}
	return map[string]string{
		"failures": "failures " + name, "runs": "ticks " + name, "deadline": "ticks " + name, "stuck": "running " + name,
		"pause": "resume --help", "nodes": "nodes", "cutover": "running " + name,
	}[f.Topic]
}

func (a *app) newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check etcd, the nodes' clocks and the jobs",
		Long: `Check etcd's health, space and compaction, the nodes and their clocks, and list
unhealthy jobs. The exit code is 4 if there is a fault; warnings leave it 0.`,
		Example: "  shardcron doctor --endpoints etcd-1:2379,etcd-2:2379,etcd-3:2379",
		RunE: a.withQuery((*shardcron.Client).Doctor, func(diagnosis *shardcron.Checkup) error {
			return a.printFindings(diagnosis, diagnosis.Findings, fmt.Sprintf("Namespace %q at %s", a.cluster.namespace, a.cluster.endpoints))
		}),
	}
}

// printFindings returns an exitUnhealthy error if any finding is a fault.
func (a *app) printFindings(result any, findings []shardcron.Finding, heading string) error {
	const margin = len("warning") + columnPadding
	err := a.printResult(result, func() {
		a.stdout.printLinef("%s", heading)
		a.stdout.printBlankLine()
		for _, f := range findings {
			label := string(f.Severity)
			lines := a.stdout.wrapText(escapeControls(f.Text), margin)
			if f.Advice != "" {
				lines = append(lines, a.stdout.wrapText("→ "+escapeControls(f.Advice), margin)...)
			}
			a.stdout.writeRaw(a.stdout.applyStyle(getStateStyle(label), label) + strings.Repeat(" ", margin-len(label)) +
				strings.Join(lines, "\n"+strings.Repeat(" ", margin)) + "\n")
		}
	})
	faults := slices.DeleteFunc(slices.Clone(findings), func(f shardcron.Finding) bool { return f.Severity != status.Fault })
	if err == nil && len(faults) > 0 {
		return newExitError(exitUnhealthy, "found %s", textfmt.FormatCount(len(faults), "fault"))
	}
	return err
}

func (a *app) newSpaceCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "space",
		Short:   "Show etcd's storage usage",
		Example: "  shardcron space --json",
		RunE: a.withQuery((*shardcron.Client).Space, func(space shardcron.EtcdSpace) error {
			formatSize := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
			t := newTable()
			size, quota := formatSize(space.Size), "not reported by this etcd"
			if space.Quota > 0 {
				size, quota = fmt.Sprintf("%s (%d%% of the quota)", size, 100*space.Size/space.Quota), formatSize(space.Quota)
			}
			t.addField("Size", size)
			t.addField("In use", formatSize(space.InUse))
			t.addField("Quota", quota)
			t.addField("Revision", fmt.Sprint(space.Revision))
			return a.printResult(space, func() { a.stdout.printTable(t) })
		}),
	}
}
