package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/cli/importer"
)

func BenchmarkImport_10000Jobs(b *testing.B) {
	const jobCount = 10_000
	const quartzJob = `<job><name>job-%[1]d</name><job-class>com.example.Job%[1]d</job-class></job>
<trigger><cron><name>daily</name><job-name>job-%[1]d</job-name><cron-expression>0 5 3 * * ?</cron-expression></cron></trigger>
`
	for _, c := range []struct {
		name, header, jobFormat, footer string
		asGo                            bool
	}{
		{name: "crontab", jobFormat: "5 3 * * * cd /srv && ./job-%d.sh >> job.log 2>&1 &\n"},
		{name: "elasticjob-yaml", header: "elasticjob:\n  jobs:\n", jobFormat: `    job-%d:
      elasticJobType: SCRIPT
      cron: 0 5 3 * * ?
      shardingTotalCount: 2
      props:
        script.command.line: /srv/job.sh
`},
		{name: "elasticjob-xml", header: "<beans>", footer: "</beans>",
			jobFormat: `<job:script id="job-%d" cron="0 5 3 * * ?" sharding-total-count="2" script-command-line="/srv/job.sh"/>` + "\n"},
		{name: "quartz-go", header: "<job-scheduling-data><schedule>", jobFormat: quartzJob, footer: "</schedule></job-scheduling-data>", asGo: true},
		{name: "kubernetes", jobFormat: strings.Replace(formatCronJob(dailySchedule, "", trueCommand), "name: a", "name: job-%d", 1) + "---\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			source := []byte(c.header)
			for i := range jobCount {
				source = fmt.Appendf(source, c.jobFormat, i)
			}
			source = append(source, c.footer...)
			for b.Loop() {
				result, err := importer.Import("f", source, importer.Options{AsGo: c.asGo})
				require.NoError(b, err)
				require.Equal(b, jobCount, result.JobCount)
			}
		})
	}
}
