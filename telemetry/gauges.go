package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
)

// metricWriter sends metrics whose values are computed at each scrape.
type metricWriter chan<- prometheus.Metric

func (out metricWriter) writeGauge(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
}

func (out metricWriter) writeLabeledGauge(name, help string, value float64, label, labelValue string) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{label}, nil), prometheus.GaugeValue, value, labelValue)
}

func (out metricWriter) writeCounter(name, help string, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, value)
}

func boolToFloat(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (out metricWriter) writeNodeStatus(s shardcron.Status) {
	out.writeCounter("shardcron_events_dropped_total", "Events dropped because listeners were too slow.", float64(s.EventsDropped))
	out.writeGauge("shardcron_ready", "1 if the node has joined, holds a valid lease and is not draining.", boolToFloat(s.Ready))
	out.writeGauge("shardcron_leader", "1 if the node is the leader.", boolToFloat(s.Leader))
	out.writeGauge("shardcron_standby", "1 if the node is on standby.", boolToFloat(s.Standby))
	out.writeGauge("shardcron_shards_owned", "Shards and hooks that the node owns.", float64(s.Shards))
	out.writeGauge("shardcron_runs_in_flight", "Runs in flight on the node.", float64(s.Running))
	out.writeGauge("shardcron_runs_stuck", "Stuck runs on the node, including those of shards that it has lost.", float64(s.Stuck))
	out.writeGauge("shardcron_lease_left_seconds", "Remaining validity of the node's lease.", s.LeaseLeft.Seconds())
	out.writeGauge("shardcron_writer_lag_seconds", "Age of the node's oldest outcome that is not in etcd yet.", s.WriterLag.Seconds())
	out.writeGauge("shardcron_clock_offset_seconds", "How far the machine's clock is ahead of the cluster's, once beyond MaxClockSkew.",
		s.ClockOffset.Seconds())
}

// HistoryMetrics returns a collector of recorder's [history.Stats].
func HistoryMetrics(recorder *history.Recorder) prometheus.Collector {
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		out, stats := metricWriter(metrics), recorder.Stats()
		out.writeCounter("shardcron_history_dropped_total", "Records and events missing from the node's history.", float64(stats.Dropped))
		out.writeGauge("shardcron_history_buffered", "Records not yet written to the database.", float64(stats.Buffered))
		out.writeGauge("shardcron_history_up", "0 if the last write to the database failed.", boolToFloat(stats.Err == nil))
	})
}
