package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Results is everything that one run measured.
type Results struct {
	Command      string
	StartTime    time.Time `json:"Began"`
	Seconds      float64
	Machine      Machine
	Targets      []TargetResult   `json:"Verdicts"`
	Measurements []Measurement    `json:"Points"`
	Reshards     []ReshardResult  `json:",omitempty"`
	Lifecycle    *LifecycleResult `json:"Fleet,omitempty"`
	Growth       []GrowthResult   `json:",omitempty"`
	Stored       []StoredResult   `json:",omitempty"`
	Tasks        []TaskFigure     `json:",omitempty"`
	Soak         *SoakResult      `json:",omitempty"`
}

func (r *Results) findMeasurement(workload Workload) (Measurement, bool) {
	if index := slices.IndexFunc(r.Measurements, func(m Measurement) bool { return m.Workload == workload }); index >= 0 {
		return r.Measurements[index], true
	}
	return Measurement{}, false
}

// listPlainMeasurements returns those of system with empty handlers and default delivery, by ascending rate.
func (r *Results) listPlainMeasurements(system System) []Measurement {
	measurements := slices.DeleteFunc(slices.Clone(r.Measurements), func(m Measurement) bool {
		return m.System != system || m.Feature != "" || m.AtMostOnce
	})
	slices.SortStableFunc(measurements, func(a, b Measurement) int { return a.rate() - b.rate() })
	return measurements
}

// findRateLimits returns the highest rate that system sustained, and the lowest above it that failed. Either is
// 0 if there is none.
func (r *Results) findRateLimits(system System) (sustainedRate, failedRate int) {
	for _, m := range r.listPlainMeasurements(system) {
		if m.isSustained() {
			sustainedRate, failedRate = m.rate(), 0
		} else if failedRate == 0 && m.rate() > sustainedRate {
			failedRate = m.rate()
		}
	}
	return sustainedRate, failedRate
}

func (r *Results) writeFiles(dir string) error {
	r.Seconds, r.Targets = time.Since(r.StartTime).Seconds(), r.evaluateTargets()
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.renderMarkdown()), 0o644),
		os.WriteFile(filepath.Join(dir, "results.svg"), []byte(r.renderChart()), 0o644),
	)
}

func (r *Results) renderMarkdown() string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Benchmark results\n\n`%s` on %s, in %.0f s.\n\n%s.\n",
		r.Command, r.StartTime.UTC().Format(time.DateOnly), r.Seconds, r.Machine)

	var results, workloads, features, reshards, growth, stored []row
	for _, target := range r.Targets {
		if target.Outcome != notMeasured {
			results = append(results, row{{"target", target.Target}, {"result", string(target.Outcome)}, {"details", target.Details}})
		}
	}
	measurements := slices.Clone(r.Measurements)
	slices.SortStableFunc(measurements, func(a, b Measurement) int {
		return slices.Index(listAllSystems(), a.System) - slices.Index(listAllSystems(), b.System)
	})
	for _, m := range measurements {
		if m.Feature == "" || m.Feature == featureOverload {
			workloads = append(workloads, m.toRow())
		} else {
			features = append(features, m.toFeatureRow())
		}
	}
	for _, reshard := range r.Reshards {
		reshards = append(reshards, reshard.toRow())
	}
	for _, g := range r.Growth {
		growth = append(growth, g.toRows()...)
	}
	for _, result := range r.Stored {
		stored = append(stored, result.toRow())
	}

	writeTable(&page, "Systems", r.buildSystemRows())
	writeTable(&page, "Targets", results)
	if unmeasuredCount := len(r.Targets) - len(results); unmeasuredCount > 0 {
		fmt.Fprintf(&page, "\nThis run did not measure %d of the %d targets.\n", unmeasuredCount, len(r.Targets))
	}
	writeTable(&page, "Workloads", workloads)
	if r.Lifecycle != nil {
		writeTable(&page, "Cold start, takeover and idle", []row{r.Lifecycle.toRow()})
	}
	writeTable(&page, "Growth", growth)
	writeTable(&page, "Idle stored jobs", stored)
	var tasks []row
	for _, figure := range r.Tasks {
		tasks = append(tasks, figure.toRow())
	}
	writeTable(&page, "Task queues", tasks)
	writeTable(&page, "Features", features)
	writeTable(&page, "Doubling the shards", reshards)
	if r.Soak != nil {
		writeTable(&page, fmt.Sprintf("Soak of %d s", r.Soak.Measurement.Seconds), []row{r.Soak.Measurement.toRow()})
		writeTable(&page, "Sizes during the soak", r.Soak.toRows())
	}
	return page.String()
}

// buildSystemRows uses the p99 of one-shard jobs, because the peers have no shards.
func (r *Results) buildSystemRows() (rows []row) {
	for _, system := range listAllSystems() {
		if len(r.listPlainMeasurements(system)) == 0 {
			continue
		}
		systemRow := row{{"system", string(system)}, {"highest sustained starts/s", r.formatMaxRate(system)}}
		for _, rate := range []int{1000, 10_000} {
			m, measured := r.findMeasurement(Workload{System: system, Jobs: rate, Shards: 1})
			c := newNumberCell("p99 at "+formatCount(rate)+" jobs", "%.1f ms", m.P99Ms, measured)
			if measured && !m.isSustained() {
				c.text = m.formatState()
			}
			systemRow = append(systemRow, c)
		}
		rows = append(rows, systemRow)
	}
	return rows
}

func (r *Results) formatMaxRate(system System) string {
	switch sustained, failed := r.findRateLimits(system); {
	case failed == 0:
		return formatCount(sustained) + " or more"
	case sustained == 0:
		return "under " + formatCount(failed)
	default:
		return fmt.Sprintf("%s (not %s)", formatCount(sustained), formatCount(failed))
	}
}

// writeTable omits columns that are empty in every row.
func writeTable(page *strings.Builder, title string, rows []row) {
	if len(rows) == 0 {
		return
	}
	escape := strings.NewReplacer("|", `\|`, "\n", "; ")
	lines := make([]string, len(rows)+2)
	for column, first := range rows[0] {
		if !slices.ContainsFunc(rows, func(r row) bool { return r[column].text != "" }) {
			continue
		}
		lines[0] += "| " + first.heading + " "
		lines[1] += "|---"
		for i, r := range rows {
			lines[i+2] += "| " + escape.Replace(r[column].text) + " "
		}
	}
	fmt.Fprintf(page, "\n## %s\n\n%s|\n", title, strings.Join(lines, "|\n"))
}
