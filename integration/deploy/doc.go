// Package deploy tests the files in deploy/: the command as PID 1, the containers' arguments and probes, the systemd unit, and the
// rules and the dashboard on a real Prometheus. A test is skipped if its program is not installed.
//
// To add a panel, add it to deploy/grafana/dashboard.json, and to testdata/jobs.yaml whatever gives its query data. To add an
// alert, add it to deploy/prometheus/rules.yml, and a case to rules_test.yml.
package deploy
