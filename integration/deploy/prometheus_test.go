//go:build linux

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// dashboardVariables stands in for Grafana's substitution.
var dashboardVariables = strings.NewReplacer("$cluster", "billing", "$job_name", ".*", "$__rate_interval", "1m")

// faultOnlyMetrics have no series in a healthy cluster.
var faultOnlyMetrics = []string{"shardcron_cluster_warnings"}

var labelValuesPattern = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// listDashboardQueries returns the PromQL of every panel and variable.
func listDashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal(readDeployFile(t, "grafana/dashboard.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.Equal(t, panel.Type == "row", len(panel.Targets) == 0, "panel %q needs a query", panel.Title)
		for _, target := range panel.Targets {
			require.Contains(t, target.Expr, `job="$cluster"`, "panel %q", panel.Title)
			queries = append(queries, dashboardVariables.Replace(target.Expr))
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValuesPattern.ReplaceAllString(dashboardVariables.Replace(variable.Query), `count by ($2) ($1)`))
		}
	}
	return queries
}

// startPrometheus scrapes targets as the job "billing", and returns its address.
func startPrometheus(t *testing.T, targets ...string) string {
	directory := t.TempDir()
	configPath := filepath.Join(directory, "prometheus.yml")
	config := fmt.Sprintf("scrape_configs: [{job_name: billing, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]", strings.Join(targets, "', '"))
	require.NoError(t, os.WriteFile(configPath, []byte(config), 0o600))
	prometheus := startProcess(t, newToolCommand(t, "prometheus",
		"--config.file", configPath, "--storage.tsdb.path", directory, "--web.listen-address=127.0.0.1:0"))
	prometheus.waitForLog("Server is ready")
	return prometheus.waitForLog(`"Listening on".* address=([\d.:]+)`)
}

// hasData reports whether query has a result that is a number. A quantile of no observations is NaN.
func hasData(t *testing.T, address, query string) bool {
	status, body := getURL(t, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query))
	require.Equal(t, http.StatusOK, status, "%s: %s", query, body)
	type sample struct{ Value [2]any }
	var response struct{ Data struct{ Result []sample } }
	require.NoError(t, json.Unmarshal(body, &response))
	return slices.ContainsFunc(response.Data.Result, func(s sample) bool { return s.Value[1] != "NaN" })
}

func TestPrometheus_HasDataForDashboardAndRules(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	var targets []string
	for range 2 {
		_, address := startContainer(t, "agent", etcd, "--file=testdata/jobs.yaml", "--history", filepath.Join(t.TempDir(), "history.db"))
		targets = append(targets, address)
	}
	_, consoleAddress := startContainer(t, "console", etcd, "--listen=127.0.0.1:0")
	address := startPrometheus(t, append(targets, consoleAddress)...)

	queries := listDashboardQueries(t)
	for _, metric := range regexp.MustCompile(`shardcron_\w+`).FindAllString(string(readDeployFile(t, "prometheus/rules.yml")), -1) {
		if !slices.Contains(faultOnlyMetrics, metric) {
			queries = append(queries, metric)
		}
	}
	for _, query := range queries {
		testutil.WaitUntil(t, "data for "+query, func() bool { return hasData(t, address, query) })
	}
}

func TestRules_FireEachAlert(t *testing.T) {
	t.Parallel()
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllSubmatch(readDeployFile(t, "prometheus/rules.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		isTested, err := regexp.Match(fmt.Sprintf(`alertname="%s", alertstate="firing".*exp_samples`, alert[1]), readDeployFile(t, "prometheus/rules_test.yml"))
		require.NoError(t, err)
		require.True(t, isTested, "rules_test.yml has no case that fires %s", alert[1])
	}
	output, err := newToolCommand(t, "promtool", "test", "rules", deployDirectory+"prometheus/rules_test.yml").CombinedOutput()
	require.NoError(t, err, "%s", output)
}
