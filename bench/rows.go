package main

import (
	"cmp"
	"fmt"
	"strings"
)

// row is one row of a table. Its cells include their headings, so that it can be printed alone.
type row []cell

type cell struct{ heading, text string }

func newNumberCell(heading, format string, value float64, isMeasured bool) cell {
	if !isMeasured {
		return cell{heading, ""}
	}
	return cell{heading, fmt.Sprintf(format, value)}
}

// newOptionalCell treats a zero value as not measured.
func newOptionalCell(heading, format string, value float64) cell {
	return newNumberCell(heading, format, value, value > 0)
}

func (r row) String() string {
	var parts []string
	for _, c := range r[1:] {
		if c.text != "" {
			parts = append(parts, c.heading+" "+c.text)
		}
	}
	return r[0].text + ": " + strings.Join(parts, ", ")
}

func (m Measurement) formatState() string {
	switch {
	case m.Failure != "":
		return "failed: " + m.Failure
	case !m.isSustained():
		return "behind"
	case m.Repeats > 0:
		return fmt.Sprintf("sustained, with %d repeats", m.Repeats)
	}
	return "sustained"
}

func (m Measurement) toRow() row {
	succeeded := m.Failure == ""
	isShardcron, usesEtcd := succeeded && m.System == systemShardcron, succeeded && m.Etcd.DatabaseBytes > 0
	newLatenessCell := func(heading string, ms, quantile float64) cell {
		if m.startedRatio() < quantile {
			return newNumberCell(heading, "over %.0f", toMilliseconds(gracePeriod), succeeded)
		}
		return newNumberCell(heading, "%.1f", ms, succeeded)
	}
	return row{
		{"workload (jobs × shards)", m.formatLabel()},
		{"due/s", formatCount(m.rate())},
		newNumberCell("started", "%.2f%%", 100*m.startedRatio(), succeeded),
		newLatenessCell("p50 ms", m.P50Ms, 0.5), newLatenessCell("p99 ms", m.P99Ms, 0.99), newLatenessCell("max ms", m.MaxMs, 1),
		newNumberCell("MB a node", "%.0f", max(m.EarlyMemoryMB, m.MemoryMB), m.MemoryMB > 0),
		newNumberCell("nodes' cores", "%.2f", m.NodeCores, succeeded),
		newNumberCell("etcd's cores", "%.2f", m.EtcdCores, usesEtcd),
		newNumberCell("etcd requests/start", "%.4f", m.perStart(m.Etcd.Requests), usesEtcd && m.Started > 0),
		newNumberCell("etcd bytes in/start", "%.0f", m.perStart(m.Etcd.BytesIn), usesEtcd && m.Started > 0),
		newNumberCell("durable ms", "%.0f", m.DurableMs, isShardcron),
		newNumberCell("leases lost", "%.0f", float64(m.LeasesLost), isShardcron),
		{"result", m.formatState()},
	}
}

func (m Measurement) toFeatureRow() row {
	hasObserver := m.Feature == featureTelemetry || m.Feature == featureHistory
	cells := append(m.toRow(), cell{"measured event", cmp.Or(measuredEvents[m.Feature], "start")},
		newNumberCell("events dropped", "%.0f", float64(m.DroppedCount), hasObserver),
		newNumberCell("records buffered", "%.0f", float64(m.BufferedCount), m.Feature == featureHistory))
	return append(cells, m.FailureUsage.toCells()...)
}

func (r ReshardResult) toRow() row {
	done := r.Failure == ""
	return row{
		{"workload (jobs × shards)", r.formatLabel()},
		newNumberCell("seconds until all new shards have run", "%.2f", r.Seconds, done),
		newNumberCell("etcd requests", "%.0f", r.Etcd.Requests, done),
		newNumberCell("etcd MB in", "%.2f", r.Etcd.BytesIn/1e6, done),
		{"failure", r.Failure},
	}
}

func (r LifecycleResult) toRow() row {
	return row{
		{"jobs", formatCount(r.Jobs)},
		newOptionalCell("cold start s", "%.2f", r.ColdStartSeconds),
		newOptionalCell("MB a node", "%.0f", r.MemoryMB),
		newOptionalCell("takeover s", "%.2f", r.TakeoverSeconds),
		newOptionalCell("idle MB a node", "%.0f", r.IdleMemoryMB),
		newNumberCell("idle % of a core", "%.2f", 100*r.IdleCores, r.IdleMemoryMB > 0),
		{"failure", r.Failure},
	}
}

func (g GrowthResult) toRows() (rows []row) {
	for _, p := range g.listPhases() {
		done, failure := p.cost.Seconds > 0, ""
		if !done {
			failure = g.Failure
		}
		rows = append(rows, row{
			{"size", g.formatLabel()}, {"event", p.name},
			newNumberCell("seconds", "%.2f", p.cost.Seconds, done),
			newNumberCell("MB, all nodes", "%.0f", p.cost.MemoryMB, done),
			newNumberCell("etcd requests", "%.0f", p.cost.Etcd.Requests, done),
			newNumberCell("etcd MB in", "%.1f", p.cost.Etcd.BytesIn/1e6, done),
			newNumberCell("etcd MB out", "%.1f", p.cost.Etcd.BytesOut/1e6, done),
			{"failure", failure},
		})
		if !done {
			break
		}
	}
	return rows
}

func (s *SoakResult) toRows() (rows []row) {
	for q := range 4 {
		peak := s.getQuarterPeaks(q)
		rows = append(rows, row{
			{"quarter", fmt.Sprint(q + 1)}, newOptionalCell("peak MB a node", "%.0f", peak.NodeMB),
			newOptionalCell("peak MB of etcd", "%.0f", peak.EtcdMB),
			newOptionalCell("peak MB of the database", "%.0f", peak.DatabaseMB),
		})
	}
	return rows
}
