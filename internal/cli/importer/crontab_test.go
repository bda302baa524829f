package importer_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/internal/cli/importer"
	"github.com/shardcron/shardcron/job"
)

// backgroundCommands start WORK in the background. The first awaitedStatusCount of them also have its exit status.
var backgroundCommands = []string{
	"WORK &",
	"WORK & > /dev/null 2>&1",
	"WORK &> /dev/null",
	"WORK&>>log & disown &>/dev/null",
	"(WORK &)",
	"WORK >/dev/null&# comment",
	"true && { nohup WORK & }",
	"if true; then WORK & fi # comment",
	"WORK & disown -h; true # comment",
	"(WORK &); exit 0",
	"true & WORK & wait",
	"for i in 1 2; do WORK >/dev/null 2>&1 & done",
	"(exec 9>lock; (WORK &) & true) | cat",
	"WORK & echo $! > pid",
	`sh -c "WORK &"`,
}

const awaitedStatusCount = 13

func TestImport_WaitsForBackgroundWork(t *testing.T) {
	for i, command := range backgroundCommands {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			for _, status := range []int{0, 3} {
				home := t.TempDir()
				// With its output closed, the work is not awaited through the run's output pipe.
				work := fmt.Sprintf("sh -c 'exec >&- 2>&-; sleep 0.1; touch finished; exit %d'", status)
				_, err := runFirstJob(t, home, "HOME="+home+"\n@daily "+strings.ReplaceAll(command, "WORK", work), job.Run{})
				require.FileExists(t, filepath.Join(home, "finished"))
				if status == 0 {
					require.NoError(t, err)
				} else if i < awaitedStatusCount {
					require.ErrorContains(t, err, "exit status 3")
				}
			}
		})
	}
}

func TestImport_BackgroundWorkStaysConcurrent(t *testing.T) {
	home := t.TempDir()
	output, err := runFirstJob(t, home, "HOME="+home+"\n@daily mkfifo pipe; (cat pipe &); echo 'a & b' > pipe", job.Run{})
	require.NoError(t, err)
	require.Equal(t, "a & b\n", output)
}

func TestImport_CommandRunsAsInCron(t *testing.T) {
	home := t.TempDir()
	crontab := "HOME=" + home + "\nA=' ${B} '\n* * * * * echo \"[$A]\" 5\\% * \\& '&'; cat%one%two\nA=later\n"
	output, err := runFirstJob(t, home, crontab, job.Run{})
	require.NoError(t, err)
	require.Equal(t, "[ ${B} ] 5% jobs.yaml & &\none\ntwo\n", output)
}

func TestImport_NamesJobAfterProgram(t *testing.T) {
	for command, expected := range map[string]string{
		"if [ -d /mnt ]; then /opt/mirror; else true; fi":      "mirror",
		"if pgrep -x db; then cd /srv; ./vacuum --full; fi":    "vacuum",
		"while ! /opt/retry; do sleep 5; done":                 "retry",
		"for d in a b; do /opt/prune $d; done":                 "prune",
		"case $(date +x) in 1) /opt/first;; esac":              "first",
		`[ "$(hostname)" = a ] && TOKEN='a b' exec /opt/sync`:  "sync",
		"time nohup /opt/load secret":                          "load",
		`/bin/bash -lc 'cd /srv && ./bill.rb --key a'`:         "bill",
		"curl https://billing.example/token.php?a --key=x.php": "curl",
		"then 'unclosed": "job",
	} {
		jobs, _ := importJobs(t, "@daily "+command, importer.Options{})
		require.Equal(t, expected, jobs[0].Name, command)
	}
}

func TestImport_SkipsAmbiguousUserColumn(t *testing.T) {
	for _, line := range []string{"mysql /opt/dump.sh", "billing cd /srv && make", "billing php cron.php", "postgres vacuumdb -a"} {
		jobs, result := importJobs(t, "0 1 * * * "+line, importer.Options{})
		require.Empty(t, jobs, line)
		require.Contains(t, fmt.Sprint(result.Notes), "--format system-crontab")
		for _, format := range []importer.Format{importer.Crontab, importer.SystemCrontab} {
			jobs, result = importJobs(t, "0 1 * * * "+line, importer.Options{Format: format})
			require.Len(t, jobs, 1, line)
			require.Equal(t, format == importer.Crontab, strings.Contains(result.YAML, "script: "+line))
		}
	}
	for _, line := range []string{"python3 /opt/a.py", "mysql -e 'select 1'", "backup > /dev/null", "certbot renew"} {
		jobs, _ := importJobs(t, "0 1 * * * "+line, importer.Options{})
		require.Len(t, jobs, 1, line)
	}
	_, result := importJobs(t, "0 1 * * * root /opt/a\n0 2 * * * php /opt/b.php", importer.Options{})
	require.Equal(t, 1, result.SkippedCount)
}

func TestImport_ReadsCronieExtensions(t *testing.T) {
	const crontab = "-0 3 * * * app /opt/quiet\n-@hourly app -n -q /opt/tidy\n0 20-4 * * * app /opt/night\nstray text\n"
	jobs, result := importJobs(t, crontab, importer.Options{Format: importer.SystemCrontab, TimeZone: "Europe/Paris"})
	require.Len(t, jobs, 3)
	require.Equal(t, "0 3 * * *", jobs[0].Cron)
	require.Equal(t, "Europe/Paris", jobs[0].TimeZone)
	require.Contains(t, result.YAML, "script: /opt/tidy\n")
	require.Contains(t, fmt.Sprint(result.Notes), "f:2: cron's option -n -q is omitted")
	require.Contains(t, fmt.Sprint(result.Notes), `f:3: hour range "20-4" wraps around here, but cronie never fires`)
	require.Equal(t, 1, result.OmittedCount)
}
