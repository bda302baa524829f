package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/schedule"
)

const maxFireTimeCount = 10_000

type nextResult struct {
	Description string      `json:"description"`
	TimeZone    string      `json:"time_zone"`
	Next        []time.Time `json:"next"`
	Notes       []string    `json:"notes,omitempty"`
}

func (a *app) newNextCommand() *cobra.Command {
	var (
		zone  zoneValue
		after string
		limit int
	)
	cmd := &cobra.Command{
		Use:   "next EXPR",
		Short: "Explain a cron expression and list its next fire times",
		Long:  "Explain a crontab or Quartz expression and list its next fire times. It needs no etcd.",
		Example: `  shardcron next "0 5 * * * ?"
  shardcron next "30 9 * * MON-FRI" --time-zone Asia/Shanghai --count 10`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New(`put the expression in quotes, as in: shardcron next "0 5 * * * ?"`)
			}
			return expectArgs(1, 1)(cmd, args)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if err := validateCount("--count", limit, maxFireTimeCount); err != nil {
				return err
			}
			// Parse gives clearer errors; Compile resolves the zone of a CRON_TZ= prefix.
			if _, err := schedule.Parse(args[0], zone.location); err != nil {
				return err
			}
			now := time.Now()
			compiled, err := schedule.Compile(schedule.Spec{Cron: args[0], TimeZone: zone.name}, now, "")
			if err != nil {
				return err
			}
			at, err := inputparse.ParseTime(after, now.In(compiled.Zone()), false)
			if err != nil {
				return newUsageError("--after %q %w", after, err)
			}
			result := nextResult{Description: compiled.Describe(), TimeZone: compiled.Zone().String(), Next: []time.Time{}}
			result.Notes = schedule.ListNotes(args[0])
			for at = compiled.Next(at); !at.IsZero() && len(result.Next) < limit; at = compiled.Next(at) {
				result.Next = append(result.Next, at)
			}
			return a.printResult(result, func() { a.printFireTimes(result, limit, now) })
		},
	}
	cmd.Flags().Var(&zone, "time-zone", "the zone of the expression, such as Asia/Shanghai (default UTC, as for a job)")
	cmd.Flags().StringVar(&after, "after", "now", "list the times after this `time`")
	cmd.Flags().IntVarP(&limit, "count", "c", 5, "the number of fire times to list")
	return cmd
}

func (a *app) printFireTimes(result nextResult, limit int, now time.Time) {
	a.stdout.printLinef("%s", result.Description)
	a.stdout.printBlankLine()
	t := newTable("FIRE TIME", "WHEN", "LOCAL TIME")
	formatWithWeekday := func(at time.Time) string { return at.Format("Mon ") + inputparse.FormatTime(at) }
	isOtherZone := slices.ContainsFunc(result.Next, func(at time.Time) bool { return formatWithWeekday(at.Local()) != formatWithWeekday(at) })
	for _, at := range result.Next {
		t.addRow(formatWithWeekday(at), formatRelativeTime(at, now), includeIf(isOtherZone, formatWithWeekday(at.Local())))
	}
	a.stdout.printTable(t)
	if len(result.Next) < limit {
		a.stdout.printLinef("It never fires again.")
	}
	for _, note := range result.Notes {
		a.stderr.printLinef("note: %s", note)
	}
}
