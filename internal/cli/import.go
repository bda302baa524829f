package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/cli/importer"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

func (a *app) newImportCommand() *cobra.Command {
	formats := importer.ListFormats()
	var (
		format, output string
		zone           zoneValue
		options        importer.Options
	)
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert another scheduler's configuration to a jobs file or Go",
		Long: `Convert another scheduler's configuration to a jobs file or, with --go, to a Go
package with a handler to implement for each Java class. FILE may be - for standard
input. Its format is detected, or given with --format:

  crontab         a user's crontab
  system-crontab  /etc/crontab or a file of /etc/cron.d, with a user on each line
  elasticjob      ElasticJob's YAML, Spring Boot's YAML or properties, or Spring's XML
  quartz          quartz_jobs.xml
  kubernetes      CronJobs, in YAML or JSON

Settings that are omitted or behave differently are listed on standard error. If a
job, trigger or line is left out, the file is still written and the exit code is 1.`,
		Example: `  crontab -l | shardcron import - --time-zone Europe/Paris > jobs.yaml
  shardcron import application.yml --profile prod --time-zone Asia/Shanghai --output jobs.yaml
  shardcron import quartz_jobs.xml --go --output jobs/jobs.go
  kubectl get cronjobs -o yaml | shardcron import - > jobs.yaml`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := validateChoice("--format", format, formats); format != "" && err != nil {
				return err
			}
			name, text, err := a.readInput(args[0], jobsfile.MaxBytes)
			if err != nil {
				return err
			}
			options.Format, options.TimeZone = importer.Format(format), zone.name
			if args[0] != "-" {
				options.Dir = os.DirFS(filepath.Dir(args[0]))
			}
			result, err := importer.Import(name, text, options)
			if err != nil {
				return err
			}
			return a.writeImportResult(result, output)
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "one of the formats above (default: detected from the file)")
	cmd.Flags().StringSliceVar(&options.Profiles, "profile", nil, "the Spring `profiles` to apply, such as prod,eu (default: spring.profiles.active)")
	cmd.Flags().StringArrayVar(&options.PropertyFiles, "properties", nil, "a `file` with values for the placeholders of Spring's XML; may be repeated")
	cmd.Flags().BoolVar(&options.AsGo, "go", false, "write Go source instead of a jobs file")
	cmd.Flags().Var(&zone, "time-zone", "the zone of the machine that the file comes from")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a new `file` instead of standard output")
	registerValueCompletion(cmd, "format", formats...)
	return cmd
}

func (a *app) writeImportResult(result *importer.Result, output string) error {
	text := cmp.Or(result.Go, result.YAML)
	if output != "" {
		if err := writeNewFile(output, []byte(text)); err != nil {
			return err
		}
	}
	result.Profiles = emptyIfNil(result.Profiles)
	result.Notes = emptyIfNil(result.Notes)
	err := a.printResult(result, func() {
		switch {
		case output != "":
		case a.stdout.width > 0:
			a.stdout.printBlock("", text)
		default:
			a.stdout.writeRaw(text) // a file or pipe gets the bytes unescaped
		}
		for _, note := range result.Notes {
			a.stderr.printLinef("%s", note)
		}
		source := string(result.Format)
		if len(result.Profiles) > 0 {
			source += ", " + textfmt.Pluralize(len(result.Profiles), "profile") + " " + strings.Join(result.Profiles, ",")
		}
		a.stderr.printLinef("Imported %s (%s), with %s.", textfmt.FormatCount(result.JobCount, "job"), source,
			textfmt.FormatCount(len(result.Notes), "note"))
	})
	var leftOut []string
	if result.SkippedCount > 0 {
		leftOut = append(leftOut, textfmt.FormatCount(result.SkippedCount, "job"))
	}
	if result.OmittedCount > 0 {
		leftOut = append(leftOut, textfmt.FormatCount(result.OmittedCount, "other item"))
	}
	if err == nil && len(leftOut) > 0 {
		return fmt.Errorf("%s could not be converted; see the notes", strings.Join(leftOut, " and "))
	}
	return err
}
